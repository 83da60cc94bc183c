//! Barriers and fences. The back end knows only some, and aborts unless their arguments are
//! literals. An argument that is not known at the call gets its strongest value.

use super::body::{Body, Value};
use super::builtin::mangle;
use super::{Builtin, Remedy};

/// The storage bits of SPIR-V's memory semantics.
pub(super) const LOCAL_MEMORY: u32 = 0x100;
pub(super) const GLOBAL_MEMORY: u32 = 0x200;
const IMAGE_MEMORY: u32 = 0x800;

/// Numbered as in SPIR-V.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    AllDevices = 0,
    Device = 1,
    WorkGroup = 2,
    SubGroup = 3,
    WorkItem = 4,
}

impl Scope {
    pub fn from_source(memory_scope: Option<u32>) -> Self {
        match memory_scope {
            Some(0) => Self::WorkItem,
            Some(1) => Self::WorkGroup,
            Some(2) => Self::Device,
            Some(4) => Self::SubGroup,
            _ => Self::AllDevices,
        }
    }
}

/// Numbered as the order bits of SPIR-V's memory semantics.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Relaxed = 0,
    Acquire = 2,
    Release = 4,
    AcquireRelease = 8,
    Sequential = 16,
}

impl Order {
    pub fn from_source(memory_order: Option<u32>) -> Self {
        match memory_order {
            Some(0) => Self::Relaxed,
            Some(2) => Self::Acquire,
            Some(3) => Self::Release,
            Some(4) => Self::AcquireRelease,
            _ => Self::Sequential,
        }
    }

    pub fn semantics(self, storage: u32) -> Value {
        Value::int(if self == Self::Relaxed || storage == 0 { 0 } else { self as u32 | storage })
    }
}

pub(super) fn remedy(builtin: &Builtin) -> Option<Remedy> {
    let define: fn(&mut Body) = match (builtin.name, builtin.parameters.len()) {
        ("barrier" | "work_group_barrier", 1 | 2) => |body| barrier(body, Scope::WorkGroup),
        ("sub_group_barrier", 1 | 2) => |body| barrier(body, Scope::SubGroup),
        ("mem_fence", 1) => |body| legacy_fence(body, Order::AcquireRelease),
        ("read_mem_fence", 1) => |body| legacy_fence(body, Order::Acquire),
        ("write_mem_fence", 1) => |body| legacy_fence(body, Order::Release),
        ("atomic_work_item_fence", 3) => |body| {
            let order = Order::from_source(body.constants[1]);
            fence(body, order, Scope::from_source(body.constants[2]));
        },
        _ => return None,
    };
    Some(Remedy::Specialize(0, define))
}

/// The memories that the first argument's `CLK_*_MEM_FENCE` flags name.
fn storage(body: &Body) -> u32 {
    let flags = body.constants[0].unwrap_or(u32::MAX);
    let memories = [LOCAL_MEMORY, GLOBAL_MEMORY, IMAGE_MEMORY].into_iter().enumerate();
    memories.filter(|(bit, _)| flags >> bit & 1 != 0).map(|(_, memory)| memory).sum()
}

fn barrier(body: &mut Body, execution: Scope) {
    let memory = body.constants.get(1).map_or(execution, |&scope| Scope::from_source(scope));
    let semantics = Order::AcquireRelease.semantics(storage(body));
    let arguments = [Value::int(execution as u32), Value::int(memory as u32), semantics];
    let void = body.call("void", &mangle("__spirv_ControlBarrier", "iii"), &arguments);
    body.ret(void);
}

/// OpenCL 1 programs publish data to other groups with these, so a global one has device scope.
fn legacy_fence(body: &mut Body, order: Order) {
    let global = storage(body) & GLOBAL_MEMORY != 0;
    fence(body, order, if global { Scope::Device } else { Scope::WorkGroup });
}

fn fence(body: &mut Body, order: Order, scope: Scope) {
    let arguments = [Value::int(scope as u32), order.semantics(storage(body))];
    let void = body.call("void", &mangle("__spirv_MemoryBarrier", "ii"), &arguments);
    body.ret(void);
}
