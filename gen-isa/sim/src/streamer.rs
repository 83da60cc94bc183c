//! The command streamer.

use crate::engine::QueuedBatch;
use crate::memory::GpuAddressSpace;
use crate::part::Part;
use crate::state::{PipelineState, address, qword};
use crate::{Fault, Result, bits, ensure, walker};
use Command::*;
use kmd_abi::i915::TIMESTAMP_REGISTER;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

const CONTEXT_TIMESTAMP_REGISTER: u32 = 0x23A8;
/// Sixteen 64-bit registers, for `MI_MATH`.
const GENERAL_REGISTERS: u32 = 0x2600;

macro_rules! commands {
    ($($name:ident = $code:literal,)*) => {
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Command { $($name,)* }

        impl Command {
            fn from_code(code: u32) -> Option<Self> {
                match code { $($code => Some(Self::$name),)* _ => None }
            }
        }
    };
}

commands! {
    MI_NOOP = 0x0000,
    MI_ARB_CHECK = 0x0280,
    MI_BATCH_BUFFER_END = 0x0500,
    MI_MATH = 0x0D00,
    MI_SEMAPHORE_WAIT = 0x0E00,
    MI_STORE_DATA_IMM = 0x1000,
    MI_LOAD_REGISTER_IMM = 0x1100,
    MI_STORE_REGISTER_MEM = 0x1200,
    MI_LOAD_REGISTER_MEM = 0x1480,
    MI_LOAD_REGISTER_REG = 0x1500,
    MI_BATCH_BUFFER_START = 0x1880,
    STATE_BASE_ADDRESS = 0x6101,
    STATE_SIP = 0x6102,
    GPGPU_CSR_BASE_ADDRESS = 0x6104,
    STATE_COMPUTE_MODE = 0x6105,
    PIPELINE_SELECT = 0x6904,
    MEDIA_VFE_STATE = 0x7000,
    MEDIA_INTERFACE_DESCRIPTOR_LOAD = 0x7002,
    MEDIA_STATE_FLUSH = 0x7004,
    GPGPU_WALKER = 0x7105,
    PIPE_CONTROL = 0x7A00,
}

/// The commands of every part, with their lengths in dwords.
const COMMON_COMMANDS: &[(Command, RangeInclusive<usize>)] = &[
    (MI_NOOP, 1..=1),
    (MI_ARB_CHECK, 1..=1),
    (MI_BATCH_BUFFER_END, 1..=1),
    (MI_MATH, 2..=65),
    (MI_STORE_DATA_IMM, 4..=5),
    (MI_LOAD_REGISTER_IMM, 3..=129),
    (MI_STORE_REGISTER_MEM, 4..=4),
    (MI_LOAD_REGISTER_MEM, 4..=4),
    (MI_LOAD_REGISTER_REG, 3..=3),
    (MI_BATCH_BUFFER_START, 3..=3),
    (STATE_SIP, 3..=3),
    (GPGPU_CSR_BASE_ADDRESS, 3..=3),
    (PIPELINE_SELECT, 1..=1),
    (PIPE_CONTROL, 6..=6),
];

impl Command {
    /// The command that starts with this dword, and its length in dwords.
    fn identify(part: &Part, header: u32) -> Result<(Self, usize)> {
        let code = header >> 16 & if header >> 29 == 0 { 0xFF80 } else { 0xFFFF };
        let length = if code < 0x0800 || code == 0x6904 { 1 } else { (header as usize & 0xFF) + 2 };
        let mut known = part.commands.iter().chain(COMMON_COMMANDS);
        let found = Self::from_code(code).and_then(|command| known.find(|one| one.0 == command));
        let (command, lengths) =
            found.ok_or_else(|| Fault(format!("unknown command {header:#010x}")))?;
        ensure!(lengths.contains(&length), "{command:?} cannot have {length} dwords");
        Ok((*command, length))
    }
}

/// Stops a batch that runs for too long, as the kernel's hang check does.
#[derive(Clone, Copy)]
pub struct Watchdog(Instant);

impl Watchdog {
    pub fn check(self) -> Result<()> {
        let limit = zeolite_settings::get().sim_timeout;
        ensure!(self.0.elapsed() < limit, "the batch hangs: it has run for over {limit:?}");
        Ok(())
    }
}

struct Streamer<'a> {
    state: &'a mut PipelineState,
    memory: &'a GpuAddressSpace,
    watchdog: Watchdog,
    /// The next command; `None` once the batch has ended.
    next: Option<u64>,
    /// Where a second-level batch returns to.
    caller: Option<u64>,
}

pub fn run(state: &mut PipelineState, job: &QueuedBatch) -> Result<()> {
    let watchdog = Watchdog(Instant::now());
    let mut streamer =
        Streamer { state, memory: &job.memory, watchdog, next: Some(job.start), caller: None };
    while let Some(at) = streamer.next {
        streamer.step(at).map_err(|fault| fault.within(format_args!("the command at {at:#x}")))?;
    }
    Ok(())
}

impl Streamer<'_> {
    fn step(&mut self, at: u64) -> Result<()> {
        self.watchdog.check()?;
        let (command, length) =
            Command::identify(self.state.part, self.memory.dwords::<1>(at)?[0])?;
        let mut bytes = vec![[0; 4]; length];
        self.memory.read(at, bytes.as_flattened_mut())?;
        let dwords: Vec<u32> = bytes.into_iter().map(u32::from_le_bytes).collect();
        let header = dwords[0];
        tracing::debug!("{at:#x}: {command:?} {dwords:08x?}");
        self.next = Some(at + 4 * length as u64);
        match command {
            MI_NOOP | MI_ARB_CHECK | GPGPU_CSR_BASE_ADDRESS | MEDIA_STATE_FLUSH => {}
            STATE_SIP => self.state.has_system_routine = true,
            STATE_COMPUTE_MODE => self.state.compute_mode = Some(dwords[1]),
            MI_BATCH_BUFFER_END => self.next = self.caller.take(),
            MI_BATCH_BUFFER_START => {
                if bits(header, 22, 22) == 1 {
                    self.caller = self.caller.or(self.next);
                }
                self.next = Some(address(&dwords[1..]));
            }
            MI_MATH => self.calculate(&dwords[1..])?,
            MI_SEMAPHORE_WAIT => self.wait_for_semaphore(&dwords)?,
            MI_STORE_DATA_IMM => match bits(header, 21, 21) {
                1 if length == 5 => self.store(address(&dwords[1..]), 8, qword(&dwords[3..]))?,
                _ => self.store(address(&dwords[1..]) & !3, 4, dwords[3].into())?,
            },
            MI_LOAD_REGISTER_IMM => {
                let pairs = dwords[1..].chunks_exact(2);
                self.state.registers.extend(pairs.map(|pair| (pair[0], pair[1])));
            }
            MI_STORE_REGISTER_MEM => {
                self.store(address(&dwords[2..]), 4, self.register(dwords[1]).into())?;
            }
            MI_LOAD_REGISTER_MEM => {
                let [value] = self.memory.dwords(address(&dwords[2..]))?;
                self.state.registers.insert(dwords[1], value);
            }
            MI_LOAD_REGISTER_REG => {
                self.state.registers.insert(dwords[2], self.register(dwords[1]));
            }
            STATE_BASE_ADDRESS => self.state.set_base_addresses(&dwords),
            PIPELINE_SELECT if bits(header, 9, 8) == 3 => {
                self.state.pipeline_is_gpgpu = bits(header, 1, 0) == 2;
            }
            PIPELINE_SELECT => {}
            MEDIA_VFE_STATE => self.state.front_end = dwords[1..].try_into().ok(),
            MEDIA_INTERFACE_DESCRIPTOR_LOAD => {
                ensure!(dwords[3].is_multiple_of(64), "interface descriptors are not aligned");
                self.state.descriptors = Some((dwords[3], dwords[2] / 32));
            }
            GPGPU_WALKER => walker::run(self.state, self.memory, &dwords, self.watchdog)?,
            PIPE_CONTROL => match bits(dwords[1], 15, 14) {
                0 => {}
                1 => self.store(address(&dwords[2..]), 8, qword(&dwords[4..]))?,
                3 => self.store(address(&dwords[2..]), 8, crate::timestamp(self.state.part))?,
                _ => return Err(Fault::new("there is no depth count to write")),
            },
        }
        Ok(())
    }

    /// The host may be polling the word, so it changes at once and after all earlier writes.
    fn store(&self, address: u64, bytes: usize, value: u64) -> Result<()> {
        self.memory.update(address, bytes, |_| value).map(drop)
    }

    fn register(&self, offset: u32) -> u32 {
        match offset & !4 {
            TIMESTAMP_REGISTER | CONTEXT_TIMESTAMP_REGISTER => {
                (crate::timestamp(self.state.part) >> (8 * (offset & 4))) as u32
            }
            _ => self.state.registers.get(&offset).copied().unwrap_or(0),
        }
    }

    fn wait_for_semaphore(&self, command: &[u32]) -> Result<()> {
        let tests = [u32::gt, u32::ge, u32::lt, u32::le, u32::eq, u32::ne];
        let test = tests.get(bits(command[0], 14, 12) as usize);
        let test = test.ok_or_else(|| Fault::new("unknown semaphore comparison"))?;
        while !test(&self.memory.dwords::<1>(address(&command[2..]))?[0], &command[1]) {
            self.watchdog.check()?;
            std::thread::sleep(Duration::from_micros(50));
        }
        Ok(())
    }

    /// Runs a program of the streamer's small ALU.
    fn calculate(&mut self, program: &[u32]) -> Result<()> {
        const FIRST_SOURCE: u32 = 0x20;
        const ACCUMULATOR: u32 = 0x31;
        const ZERO_FLAG: u32 = 0x32;
        const CARRY_FLAG: u32 = 0x33;
        let (mut sources, mut result, mut carry) = ([0_u64; 2], 0_u64, false);
        for &instruction in program {
            let (to, from) = (bits(instruction, 19, 10), bits(instruction, 9, 0));
            let invert = if bits(instruction, 30, 30) == 1 { u64::MAX } else { 0 };
            let general = |number: u32| [0, 4].map(|half| GENERAL_REGISTERS + 8 * number + half);
            let value = match from {
                ACCUMULATOR => result,
                ZERO_FLAG => u64::from(result == 0).wrapping_neg(),
                CARRY_FLAG => u64::from(carry).wrapping_neg(),
                _ => qword(&general(from).map(|offset| self.register(offset))),
            } ^ invert;
            let [a, b] = sources;
            let source = usize::from(to != FIRST_SOURCE);
            match bits(instruction, 29, 20) {
                0x000 => {}
                0x080 => sources[source] = value,
                0x081 => sources[source] = invert,
                0x100 => (result, carry) = a.overflowing_add(b),
                0x101 => (result, carry) = a.overflowing_sub(b),
                0x102 => result = a & b,
                0x103 => result = a | b,
                0x104 => result = a ^ b,
                0x180 => {
                    let halves = [value as u32, (value >> 32) as u32];
                    self.state.registers.extend(general(to).into_iter().zip(halves));
                }
                _ => return Err(Fault(format!("unknown MI_MATH instruction {instruction:#x}"))),
            }
        }
        Ok(())
    }
}
