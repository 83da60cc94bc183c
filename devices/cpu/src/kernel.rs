//! Loaded code. Images are position-independent and import nothing, so loading is a copy.

use crate::grid::{self, Preference};
use crate::line_tables;
use crate::pages::{AnonymousMapping, READ_WRITE};
use crate::symbols::{self, DebuggerSymbol};
use nix::sys::mman::ProtFlags;
use zeolite_abi::{CpuCode, CpuEntry, CpuTile, KernelCode, LaunchHeader, MachineCode};
use zeolite_hal::{Error, Kernel, Launch, Result, RunTime};

/// Instructions that take about as long as waking another thread.
pub const BRIEF_COST: u64 = 32_768;

#[derive(Clone, Copy)]
pub struct KernelOptions {
    pub threads: usize,
    pub perf_map: bool,
}

pub struct CpuKernel {
    /// All that the compiler said, less the image.
    pub facts: CpuCode,
    pub entry: CpuEntry,
    max_group_size: u32,
    threads: usize,
    /// No more of the stack is used.
    pub stack_bound: usize,
    _symbol: DebuggerSymbol,
    _pages: AnonymousMapping,
}

impl CpuKernel {
    pub fn load(code: &KernelCode, name: &str, options: KernelOptions) -> Result<Self> {
        let MachineCode::Cpu(cpu) = &code.machine else {
            return Err(Error::Code(format!("the code of {name} is for another device")));
        };
        let len = cpu.image.len();
        if cpu.entry as usize >= len || cpu.lanes == 0 {
            return Err(Error::Code(format!("the code of {name} is malformed")));
        }
        let mut pages = AnonymousMapping::map(len, READ_WRITE)?;
        // SAFETY: the pages are fresh, writable and long enough.
        unsafe { pages.start().copy_from_nonoverlapping(cpu.image.as_ptr(), len) };
        pages.protect(0..len, ProtFlags::PROT_READ | ProtFlags::PROT_EXEC).map_err(|error| {
            Error::Code(format!(
                "the system refuses to make the code of {name} executable: {error}"
            ))
        })?;
        let span = pages.start() as u64..pages.start() as u64 + len as u64;
        if options.perf_map {
            symbols::tell_perf(name, &span);
            line_tables::tell_perf(name, span.start, &cpu.image, &cpu.lines);
        }
        let entry = pages.start().wrapping_add(cpu.entry as usize);
        Ok(Self {
            facts: CpuCode { image: Vec::new(), lines: Default::default(), ..*cpu },
            // SAFETY: the compiler puts a function of this type at `entry`.
            entry: unsafe { std::mem::transmute::<*mut u8, CpuEntry>(entry) },
            max_group_size: code.max_group_size,
            threads: options.threads,
            stack_bound: cpu.stack_bytes(),
            _symbol: DebuggerSymbol::register(
                name,
                &span,
                line_tables::dwarf(name, &span, &cpu.lines),
            ),
            _pages: pages,
        })
    }

    /// An upper bound on the instructions of a whole launch whose groups have rows of this length.
    #[inline]
    pub fn cost(&self, header: &LaunchHeader, row: u64) -> Option<u64> {
        /// The loops around the kernel's body.
        const OVERHEAD_PER_VALUE: u64 = 4;
        /// A wider vector takes several registers.
        const LANES_PER_INSTRUCTION: u32 = 16;
        let [width, height, depth] = header.global_size;
        let rows = if row == width { 1 } else { header.group_count[0] };
        let per_value = self.facts.cost_bound?.checked_add(OVERHEAD_PER_VALUE)?;
        let lanes = self.facts.lanes.min(LANES_PER_INSTRUCTION);
        let factors = [row.div_ceil(lanes.into()), rows, height, depth];
        factors.into_iter().try_fold(per_value, u64::checked_mul)
    }
}

impl Kernel for CpuKernel {
    fn plan(&self, launch: &mut Launch) -> Result<RunTime> {
        if launch.cooperative {
            return Ok(RunTime::Measured);
        }
        let (header, regroups) = (&mut launch.header, self.facts.regroupable);
        let row = if regroups { header.global_size[0] } else { header.group_size[0].into() };
        let brief = self.cost(header, row).is_some_and(|cost| cost <= BRIEF_COST);
        if regroups && !(brief && header.group_count == [1; 3]) {
            let (lanes, max_items) = (self.facts.lanes, self.max_group_size);
            let threads = if brief { 0 } else { self.threads };
            let tile = match self.facts.tile {
                CpuTile::Columns if header.global_size[1] < lanes.into() => CpuTile::Block,
                tile => tile,
            };
            *header = grid::recut(header, Preference { lanes, max_items, tile, threads });
        }
        Ok(if brief { RunTime::Brief } else { RunTime::Measured })
    }

    fn max_cooperative_groups(&self, _: [u32; 3], _: u32) -> u32 {
        self.threads as u32
    }
}
