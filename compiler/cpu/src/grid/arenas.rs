//! Places variables in a thread's local and private arenas.

use crate::Error;
use crate::frame::BumpLayout;
use crate::mapping::Mapping;
use crate::privatize::PrivatizedAtomics;
use crate::regions::Regions;
use crate::stack::Stack;
use zeolite_abi::{CPU_LOCAL_BYTES, LOCAL_ALIGN};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

pub struct Arenas {
    /// Bytes of static local memory.
    pub local: u32,
    /// Private bytes before the frames: the group's variables, or without barriers the only frame.
    pub fixed: u64,
    /// The size of the frame that each vector of the group has.
    pub per_vector: u64,
    /// Where the stack of called functions starts, at the end of the fixed part.
    pub stack_start: u64,
    /// The variables in use, with the offsets of the local ones.
    globals: Vec<(Global, u64)>,
}

impl Arenas {
    pub(super) fn lay_out(
        module: &Module,
        regions: &Regions,
        mapping: Mapping,
        stack: Stack,
        privatized: Option<PrivatizedAtomics>,
    ) -> Result<Self, Error> {
        let mut globals = EntitySet::new();
        for f in &regions.functions {
            for value in Cfg::new(f).operands(f) {
                if let Op::Global(global) = f.op(value) {
                    globals.insert(global);
                }
            }
        }

        let mut local = BumpLayout::default();
        let place = |global: Global| match &module.globals[global] {
            data if data.space == Space::Local => {
                let table = privatized.filter(|privatized| privatized.table == global);
                (global, local.place(table.map_or(data.size, |it| it.table_bytes), data.align))
            }
            _ => (global, 0),
        };
        let globals = globals.iter().map(place).collect();
        if local.end > CPU_LOCAL_BYTES.into() {
            return Err(Error::LocalMemory(local.end));
        }

        let frame = &regions.frame.extent;
        // Frames a multiple of 1 KiB apart would compete for a few sets of the cache.
        let stagger = u64::from(frame.end > 0 && frame.end.is_multiple_of(1024));
        let (fixed, per_vector) = match regions.functions.len() {
            1 if !mapping.uses_coroutines => (frame.end, 0),
            count => (
                frame.round(8 * (count + regions.shared.len()) as u64),
                frame.round(frame.end.saturating_add(stagger)),
            ),
        };
        let (stack_start, mut fixed) = (stack.extent.round(fixed), fixed);
        if stack.extent.end > 0 {
            fixed = frame.round(stack_start.saturating_add(stack.extent.end));
        }
        let local = (local.end as u32).next_multiple_of(LOCAL_ALIGN);
        Ok(Self { local, fixed, per_vector, stack_start, globals })
    }

    /// Finds the address of each variable that is in use.
    pub(super) fn addresses(
        &self,
        b: &mut Builder,
        module: &Module,
        table: Value,
        local: Value,
    ) -> SecondaryMap<Global, Option<Value>> {
        let mut entries = SecondaryMap::new();
        module.variables().zip(0u64..).for_each(|(global, index)| entries[global] = index);
        let mut addresses = SecondaryMap::new();
        for &(global, offset) in &self.globals {
            addresses[global] = Some(match module.globals[global].space {
                Space::Local => b.ptr_add_imm(local, offset),
                space => {
                    let entry = b.ptr_add_imm(table, 8 * entries[global]);
                    b.load(Type::Ptr(space), entry)
                }
            });
        }
        addresses
    }
}
