//! Rewrites a kernel into the subset of the IR that instruction selection knows.
//!
//! Every pointer's value is a 64-bit address that is good in any space: private memory has a
//! window of GPU addresses, and local memory one that only marks its pointers. Most accesses then
//! need just the low 32 bits of their address, which [`offsets`] computes on their own.

mod arithmetic;
mod atomics;
mod division;
mod frames;
mod integer_division;
mod launch;
mod offsets;
mod pairs;
mod qwords;
mod soft_doubles;

use crate::{Error, root};
use gen_isa::{AluOp, Platform, Surface};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use zeolite_abi::*;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_passes::{self as passes, OptimizedKernel, PassConfig, expand_each};

/// Never mapped. Its size is 4 GiB, like that of [`GEN_PRIVATE_WINDOW`].
const LOCAL_WINDOW: u64 = GEN_PRIVATE_WINDOW + (1 << 32);

/// Where a parameter of the entry block comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Launch(GenInput),
    /// A dword of `r0`.
    Header(u8),
    /// See [`Program::scratch`](crate::machine::Program::scratch).
    Scratch,
    /// A dword of [`GenThreadInput::SubGroup`].
    SubGroup(u8),
}

/// What an access reaches: `displacement` bytes past its first operand, which is an `I32` unless
/// the surface is flat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub surface: Surface,
    pub displacement: i64,
}

/// The only builtins left in `f` are `LocalId` and `SubGroupLocalId`, both as `I16`.
pub struct Lowered {
    pub f: Function,
    /// The parameters that callers pass. The others are `inputs`.
    pub params: Vec<Value>,
    pub inputs: FxHashMap<Value, Input>,
    pub addresses: FxHashMap<Value, Address>,
}

pub struct LoweredKernel {
    pub platform: &'static Platform,
    pub functions: PrimaryMap<Func, Lowered>,
    pub surfaces: Vec<GenSurface>,
    pub local_bytes: u32,
    /// Per work-item.
    pub private_bytes: u64,
}

/// Makes one parameter for each input and type.
#[derive(Default)]
struct Inputs(FxHashMap<(Input, Type), Value>);

impl Inputs {
    fn get(&mut self, f: &mut Function, input: Input, ty: Type) -> Value {
        *self.0.entry((input, ty)).or_insert_with(|| f.add_param(f.entry(), ty))
    }

    fn launch(&mut self, f: &mut Function, input: GenInput, ty: Type) -> Value {
        self.get(f, Input::Launch(input), ty)
    }
}

/// `lanes` matters only to a kernel that sees sub-groups.
pub fn lower(
    platform: &'static Platform,
    module: &Module,
    signature: &Signature,
    mut kernel: OptimizedKernel,
    config: &PassConfig,
    lanes: u32,
) -> Result<LoweredKernel, Error> {
    let body = kernel.body_mut();
    let is_native = match (platform.has_qword_logic, platform.has_doubles) {
        (true, _) => is_plain_reduction,
        (false, true) => is_dword_or_double_reduction,
        (false, false) => is_dword_reduction,
    };
    passes::lower_sub_group_collectives_unless(body, lanes, is_native);
    let waits = passes::find_waits(body);
    passes::suspend_waits(body, &waits);
    let mut local = launch::LocalMemory::of(module, body)?;
    let mut routines = soft_doubles::Routines::after(&kernel);
    // The kernel comes last, when it is known whether any function needs the lock.
    for (func, FuncData { body: f, .. }) in kernel.functions.iter_mut().rev() {
        return_in_channels(f);
        split_generic_accesses(f);
        atomics::expand(platform, f, &mut local);
        if func == root() {
            atomics::open_lock(f, &local);
        }
        split_unaligned_accesses(f);
        expand_operations(platform, f, &mut routines);
    }
    routines.append(&mut kernel, |f, routines| expand_operations(platform, f, routines));
    let results: PrimaryMap<Func, _> =
        kernel.functions.values().map(|data| data.body.results.clone()).collect();

    let frames = frames::Frames::of(&kernel);
    let variables = module.variables().zip(0..).collect();
    let (mut functions, mut surfaces) = (PrimaryMap::new(), Vec::new());
    for (func, FuncData { body: mut f, .. }) in kernel.functions {
        let mut inputs = Inputs::default();
        let pointers = match func == root() {
            true => launch::bind_arguments(&mut f, signature, local.bytes()),
            false => Vec::new(),
        };
        let mut params = f.params().to_vec();
        let private = launch::prepend(&mut f, |b| frames.base(b, &mut inputs));
        let slots = (private, &frames.offsets[func]);
        launch::place_variables(&mut f, slots, &variables, &local, &mut inputs);
        launch::expand_builtins(&mut f, config, lanes, &mut inputs);
        let roots = if config.extent_limit.is_some() { &pointers[..] } else { &[] };
        let mut addresses = offsets::narrow(platform, &mut f, roots, &mut inputs, &mut surfaces);
        passes::eliminate_dead_code(&mut f);
        if !platform.has_qwords {
            pairs::split(&mut f, &mut params, &mut addresses, &results);
            passes::eliminate_dead_code(&mut f);
        } else if !platform.has_qword_logic {
            qwords::expand_extrema(&mut f);
            qwords::compare_by_halves(&mut f);
        }

        split_twin_edges(&mut f);
        passes::canonicalize_loops(&mut f);
        let inputs = inputs.0.into_iter().map(|((input, _), value)| (value, input)).collect();
        functions.push(Lowered { f, params, inputs, addresses });
    }
    let (local_bytes, private_bytes) = (local.bytes(), frames.bytes());
    Ok(LoweredKernel { platform, functions, surfaces, local_bytes, private_bytes })
}

fn expand_operations(platform: &Platform, f: &mut Function, routines: &mut soft_doubles::Routines) {
    division::expand(platform, f);
    arithmetic::expand(platform, f);
    if !platform.has_doubles && soft_doubles::expand(f, routines) {
        arithmetic::expand(platform, f);
    }
    if !platform.has_operation(AluOp::Quotient) {
        integer_division::expand(f);
    }
    passes::eliminate_dead_code(f);
}

/// A callee has the same code for all its calls, so each channel gets a result of its own.
fn return_in_channels(f: &mut Function) {
    for inst in f.values.values_mut() {
        if let Op::Call(_, attributes) = &mut inst.op {
            attributes.uniform = false;
        }
    }
}

/// Whether each step of it is one instruction, on values that fill their dwords.
fn is_plain_reduction(f: &Function, value: Value) -> bool {
    matches!(f.op(value), Op::Collective(_, Scan::Reduce, op) if op != BinOp::Mul)
        && f.ty(value).bytes() >= 4
}

fn is_dword_reduction(f: &Function, value: Value) -> bool {
    is_plain_reduction(f, value) && f.ty(value).bytes() == 4
}

fn is_dword_or_double_reduction(f: &Function, value: Value) -> bool {
    is_plain_reduction(f, value) && f.ty(value) != Type::I64
}

fn is_access(op: Op) -> bool {
    matches!(op, Op::Load(_) | Op::Store(_) | Op::Atomic(..))
}

fn is_aligned_below(op: Op, bytes: u32) -> bool {
    matches!(op, Op::Load(access) | Op::Store(access) if access.align < bytes)
}

/// Flat addresses reach private and global memory, but local memory has its own messages.
fn split_generic_accesses(f: &mut Function) {
    let is_generic = |f: &Function, value| {
        is_access(f.op(value)) && f.ty(f.args(value)[0]) == Type::Ptr(Space::Generic)
    };
    expand_each(f, is_generic, |b, inst| {
        let address = inst.args[0];
        let results: SmallVec<[Type; 1]> =
            Some(inst.ty).filter(|&ty| ty != Type::Void).into_iter().collect();
        let (sides, join) = ([b.f.add_block(&[]), b.f.add_block(&[])], b.f.add_block(&results));
        let is_local = b.inst(Op::InSpace(Space::Local), Type::Bool, &[address]);
        b.branch(is_local, sides[0], sides[1]);
        for (side, space) in sides.into_iter().zip([Space::Local, Space::Global]) {
            b.block = side;
            let mut access = inst.clone();
            access.args[0] = b.cast(CastOp::Space, Type::Ptr(space), address);
            let result = b.append(access);
            b.jump(join, &[result][..results.len()]);
        }
        b.switch_to(join).first().copied()
    });
}

/// Messages move at most four bytes of unknown alignment.
fn split_unaligned_accesses(f: &mut Function) {
    let unaligned = |f: &Function, value| is_aligned_below(f.op(value), 4);
    expand_each(f, unaligned, |b, inst| {
        let stored = inst.args.get(1).copied();
        if stored.map_or(inst.ty, |value| b.ty(value)).bytes() < 8 {
            return Some(b.append(inst.clone()));
        }
        let addresses = [inst.args[0], b.ptr_add_imm(inst.args[0], 4)];
        let Some(stored) = stored else {
            let [low, high] = addresses.map(|address| b.inst(inst.op, Type::I32, &[address]));
            let whole = arithmetic::join(b, low, high);
            return Some(b.cast(CastOp::Bits, inst.ty, whole));
        };
        for (address, half) in addresses.into_iter().zip(arithmetic::halves(b, stored)) {
            b.inst(inst.op, Type::Void, &[address, half]);
        }
        None
    });
}

/// Arguments are copied before a branch, which cannot work if both edges fill the same parameters.
fn split_twin_edges(f: &mut Function) {
    for block in Cfg::new(f).order {
        if matches!(f.blocks[block].terminator.edges(), [a, b] if a.target == b.target) {
            f.split_edge(block, 0);
        }
    }
}
