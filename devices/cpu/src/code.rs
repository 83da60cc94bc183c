//! The code loader. Images are position-independent and import nothing, so loading is a copy.

use crate::pages::{Pages, READ_WRITE};
use crate::symbols::{self, DebuggerSymbol};
use nix::sys::mman::ProtFlags;
use zeolite_abi::{CpuCode, CpuEntry, KernelCode, MachineCode};
use zeolite_hal::{Error, Result};

pub struct Code {
    /// All that the compiler said, less the image.
    pub facts: CpuCode,
    pub entry: CpuEntry,
    pub max_group_size: u32,
    /// No more of the stack is used.
    pub stack_bound: usize,
    _symbol: DebuggerSymbol,
    _pages: Pages,
}

impl Code {
    pub fn load(code: &KernelCode, name: &str, perf_map: bool) -> Result<Self> {
        let MachineCode::Cpu(cpu) = &code.machine else {
            return Err(Error::Code(format!("the code of {name} is for another device")));
        };
        let len = cpu.image.len();
        if cpu.entry as usize >= len || cpu.lanes == 0 {
            return Err(Error::Code(format!("the code of {name} is malformed")));
        }
        let mut pages = Pages::map(len, READ_WRITE)?;
        // SAFETY: the pages are fresh, writable and long enough.
        unsafe { pages.start().copy_from_nonoverlapping(cpu.image.as_ptr(), len) };
        pages.protect(0..len, ProtFlags::PROT_READ | ProtFlags::PROT_EXEC).map_err(|error| {
            Error::Code(format!(
                "the system refuses to make the code of {name} executable: {error}"
            ))
        })?;
        let span = pages.start() as u64..pages.start() as u64 + len as u64;
        if perf_map {
            symbols::tell_perf(name, &span);
        }
        let entry = pages.start().wrapping_add(cpu.entry as usize);
        Ok(Self {
            facts: CpuCode { image: Vec::new(), ..*cpu },
            // SAFETY: the compiler puts a function of this type at `entry`.
            entry: unsafe { std::mem::transmute::<*mut u8, CpuEntry>(entry) },
            max_group_size: code.max_group_size,
            // Private memory is in the arena, so the stack holds only spills, and an instruction
            // that spills 64 bytes is at least 7 long.
            stack_bound: 10 * len,
            _symbol: DebuggerSymbol::register(name, &span),
            _pages: pages,
        })
    }
}
