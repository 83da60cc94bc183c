//! Where a kernel's local variables lie in shared memory.

use crate::Error;
use std::collections::BTreeMap;
use zeolite_abi::{LOCAL_ALIGN, NVIDIA_STATIC_LOCAL_BYTES};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::{Function, Global, Module, Op, Space};

pub struct Locals {
    /// Each variable's offset, were they all in one block.
    pub offsets: BTreeMap<Global, u64>,
    pub bytes: u32,
    pub align: u32,
}

impl Locals {
    pub fn of(f: &Function, module: &Module) -> Result<Self, Error> {
        let cfg = Cfg::new(f);
        let (mut offsets, mut end, mut align) = (BTreeMap::new(), 0u64, LOCAL_ALIGN);
        for value in cfg.operands(f) {
            if let Op::Global(global) = f.op(value)
                && let data = &module.globals[global]
                && data.space == Space::Local
                && !offsets.contains_key(&global)
            {
                let start = end.next_multiple_of(data.align.max(MIN_ALIGN).into());
                offsets.insert(global, start);
                end = start + data.size.min(u32::MAX.into());
                align = align.max(data.align);
            }
        }
        let bytes = u32::try_from(end.next_multiple_of(LOCAL_ALIGN.into()));
        let bytes = bytes.map_err(|_| Error::LocalMemory)?;
        Ok(Self { offsets, bytes, align })
    }

    /// Separate variables tell the compilers that they do not overlap, but CUDA limits their size.
    pub fn are_static(&self) -> bool {
        self.bytes <= NVIDIA_STATIC_LOCAL_BYTES
    }

    /// Where the local arguments start in dynamic shared memory.
    pub fn dynamic_start(&self) -> u32 {
        if self.are_static() { 0 } else { self.bytes }
    }
}

/// Lets neighbouring elements of any variable be read by one instruction.
pub const MIN_ALIGN: u32 = 16;
