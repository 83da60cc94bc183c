//! The command streamer.

use crate::engine::{self, EngineProgress, QueuedBatch};
use crate::memory::GpuAddressSpace;
use crate::part::Part;
use crate::state::{PipelineState, address, qword};
use crate::{Fault, Result, bits, blitter, ensure, walker};
use Command::*;
use kmd_abi::EngineClass;
use kmd_abi::i915::TIMESTAMP_REGISTER;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};
use zeolite_process::lock;

const CONTEXT_TIMESTAMP_REGISTER: u32 = 0x23A8;
const PREDICATE_REGISTER: u32 = 0x23BC;
/// Sixteen 64-bit registers, for `MI_MATH`.
const GENERAL_REGISTERS: u32 = 0x2600;
/// The bits of `PIPE_CONTROL` that Linux says only the render engine may be sent.
const FLAGS_OF_3D: u32 = 0x120A_3013;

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
    MI_SET_PREDICATE = 0x0080,
    MI_USER_INTERRUPT = 0x0100,
    MI_ARB_CHECK = 0x0280,
    MI_MEM_FENCE = 0x0480,
    MI_BATCH_BUFFER_END = 0x0500,
    MI_MATH = 0x0D00,
    MI_SEMAPHORE_WAIT = 0x0E00,
    MI_STORE_DATA_IMM = 0x1000,
    MI_LOAD_REGISTER_IMM = 0x1100,
    MI_STORE_REGISTER_MEM = 0x1200,
    MI_FLUSH_DW = 0x1300,
    MI_LOAD_REGISTER_MEM = 0x1480,
    MI_LOAD_REGISTER_REG = 0x1500,
    MI_ATOMIC = 0x1780,
    MI_BATCH_BUFFER_START = 0x1880,
    XY_BLOCK_COPY_BLT = 0x5040,
    XY_FAST_COLOR_BLT = 0x5100,
    MEM_COPY = 0x5680,
    MEM_SET = 0x56C0,
    STATE_PREFETCH = 0x6003,
    STATE_BASE_ADDRESS = 0x6101,
    STATE_SIP = 0x6102,
    GPGPU_CSR_BASE_ADDRESS = 0x6104,
    STATE_COMPUTE_MODE = 0x6105,
    STATE_SYSTEM_MEM_FENCE_ADDRESS = 0x6109,
    STATE_CONTEXT_DATA_BASE_ADDRESS = 0x610B,
    PIPELINE_SELECT = 0x6904,
    MEDIA_VFE_STATE = 0x7000,
    MEDIA_INTERFACE_DESCRIPTOR_LOAD = 0x7002,
    MEDIA_STATE_FLUSH = 0x7004,
    GPGPU_WALKER = 0x7105,
    CFE_STATE = 0x7200,
    COMPUTE_WALKER = 0x7208,
    BINDING_TABLE_POOL_ALLOC = 0x7919,
    PIPE_CONTROL = 0x7A00,
}

/// The commands of every part, with their lengths in dwords.
const COMMON_COMMANDS: &[(Command, RangeInclusive<usize>)] = &[
    (MI_NOOP, 1..=1),
    (MI_USER_INTERRUPT, 1..=1),
    (MI_ARB_CHECK, 1..=1),
    (MI_BATCH_BUFFER_END, 1..=1),
    (MI_MATH, 2..=65),
    (MI_STORE_DATA_IMM, 4..=5),
    (MI_LOAD_REGISTER_IMM, 3..=129),
    (MI_STORE_REGISTER_MEM, 4..=4),
    (MI_FLUSH_DW, 4..=5),
    (MI_ATOMIC, 3..=11),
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
        let code = header >> 16 & [0xFF80, 0xFFFF, 0xFFC0, 0xFFFF][header as usize >> 29 & 3];
        let length = if code < 0x0800 || code == 0x6904 { 1 } else { (header as usize & 0xFF) + 2 };
        let mut known = part.commands.iter().chain(COMMON_COMMANDS);
        let found = Self::from_code(code).and_then(|command| known.find(|one| one.0 == command));
        let (command, lengths) =
            found.ok_or_else(|| Fault(format!("unknown command {header:#010x}")))?;
        ensure!(lengths.contains(&length), "{command:?} cannot have {length} dwords");
        Ok((*command, length))
    }

    fn runs_on(self, header: u32, engine: EngineClass) -> bool {
        match (self, header >> 29) {
            (STATE_SYSTEM_MEM_FENCE_ADDRESS, _) => true,
            (MI_FLUSH_DW, _) | (_, 2) => engine == EngineClass::Copy,
            (_, 3) => engine != EngineClass::Copy,
            _ => true,
        }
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
    engine: EngineClass,
    job: &'a QueuedBatch,
    progress: &'a EngineProgress,
    memory: Arc<GpuAddressSpace>,
    watchdog: Watchdog,
    /// The next command; `None` once the batch has ended.
    next: Option<u64>,
    /// Where a second-level batch returns to.
    caller: Option<u64>,
    /// `MI_SET_PREDICATE` has turned commands off.
    is_skipping: bool,
}

pub fn run(
    state: &mut PipelineState,
    engine: EngineClass,
    job: &QueuedBatch,
    progress: &EngineProgress,
) -> Result<()> {
    let (memory, watchdog) = (Arc::default(), Watchdog(Instant::now()));
    let (next, caller, is_skipping) = (Some(job.start), None, false);
    let mut streamer =
        Streamer { state, engine, job, progress, memory, watchdog, next, caller, is_skipping };
    while let Some(at) = streamer.next {
        streamer.step(at).map_err(|fault| fault.within(format_args!("the command at {at:#x}")))?;
    }
    let signalled = job.fence.map_or(Ok(()), |(address, value)| streamer.store(address, 8, value));
    signalled.map_err(|fault| fault.within("the batch's user fence"))
}

impl Streamer<'_> {
    /// A batch with no time limit may wait for ever, but each of its walkers must end.
    fn check_time(&mut self) -> Result<()> {
        self.memory = lock(&self.job.memory).clone();
        if self.job.is_long_running {
            self.watchdog = Watchdog(Instant::now());
        }
        self.watchdog.check()
    }

    fn step(&mut self, at: u64) -> Result<()> {
        self.check_time()?;
        let (command, length) =
            Command::identify(self.state.part, self.memory.dwords::<1>(at)?[0])?;
        let mut bytes = vec![[0; 4]; length];
        self.memory.read(at, bytes.as_flattened_mut())?;
        let dwords: Vec<u32> = bytes.into_iter().map(u32::from_le_bytes).collect();
        let header = dwords[0];
        tracing::debug!("{at:#x}: {command:?} {dwords:08x?}");
        self.next = Some(at + 4 * length as u64);
        ensure!(
            command.runs_on(header, self.engine),
            "the {:?} engine has no {command:?}",
            self.engine
        );
        match command {
            MI_SET_PREDICATE => {
                let holds = self.register(PREDICATE_REGISTER) & 1 != 0;
                self.is_skipping = match bits(header, 5, 0) {
                    0 => false,
                    1 => !holds,
                    2 => holds,
                    _ => return Err(Fault::new("unknown predicate")),
                };
            }
            _ if self.is_skipping => {}
            MI_NOOP | MI_ARB_CHECK | MI_MEM_FENCE | MEDIA_STATE_FLUSH | STATE_PREFETCH => {}
            GPGPU_CSR_BASE_ADDRESS | STATE_SYSTEM_MEM_FENCE_ADDRESS => {}
            MI_USER_INTERRUPT => engine::interrupt(),
            STATE_SIP => self.state.has_system_routine = true,
            STATE_CONTEXT_DATA_BASE_ADDRESS => self.state.has_context_data = true,
            STATE_COMPUTE_MODE => self.state.set_compute_mode(dwords[1]),
            MI_BATCH_BUFFER_END => self.next = self.caller.take(),
            MI_BATCH_BUFFER_START => {
                if bits(header, 22, 22) == 1 {
                    self.caller = self.caller.or(self.next);
                }
                let first_general = [0, 4].map(|half| self.register(GENERAL_REGISTERS + half));
                let is_indirect = bits(header, 18, 18) == 1;
                self.next = Some(address(if is_indirect { &first_general } else { &dwords[1..] }));
            }
            MI_MATH => self.calculate(&dwords[1..])?,
            MI_ATOMIC => self.atomic(&dwords)?,
            MI_SEMAPHORE_WAIT => self.wait_for_semaphore(&dwords)?,
            MI_STORE_DATA_IMM => match bits(header, 21, 21) {
                1 if length == 5 => self.store(address(&dwords[1..]), 8, qword(&dwords[3..]))?,
                _ => self.store(address(&dwords[1..]) & !3, 4, dwords[3].into())?,
            },
            MI_LOAD_REGISTER_IMM => {
                dwords[1..].chunks_exact(2).for_each(|pair| self.set_register(pair[0], pair[1]));
            }
            MI_STORE_REGISTER_MEM => {
                self.store(address(&dwords[2..]), 4, self.register(dwords[1]).into())?;
            }
            MI_LOAD_REGISTER_MEM => {
                let [value] = self.memory.dwords(address(&dwords[2..]))?;
                self.set_register(dwords[1], value);
            }
            MI_LOAD_REGISTER_REG => {
                self.set_register(dwords[2], self.register(dwords[1]));
            }
            STATE_BASE_ADDRESS => self.state.set_base_addresses(&dwords),
            BINDING_TABLE_POOL_ALLOC => self.state.set_binding_table_pool(&dwords),
            PIPELINE_SELECT => self.state.select_pipeline(header),
            MEDIA_VFE_STATE | CFE_STATE => self.state.front_end = Some(dwords[1..].to_vec()),
            MEDIA_INTERFACE_DESCRIPTOR_LOAD => {
                ensure!(dwords[3].is_multiple_of(64), "interface descriptors are not aligned");
                self.state.descriptors = Some((dwords[3], dwords[2] / 32));
            }
            GPGPU_WALKER => walker::gpgpu::run(self.state, &self.memory, &dwords, self.watchdog)?,
            COMPUTE_WALKER => {
                walker::compute::run(self.state, &self.memory, &dwords, self.watchdog)?;
            }
            XY_BLOCK_COPY_BLT => blitter::copy_block(&self.memory, &dwords)?,
            XY_FAST_COLOR_BLT => blitter::fill_block(&self.memory, &dwords)?,
            MEM_COPY => blitter::copy_bytes(&self.memory, &dwords)?,
            MEM_SET => blitter::fill_bytes(&self.memory, &dwords)?,
            MI_FLUSH_DW => {
                let value = qword(&[dwords[3], dwords.get(4).copied().unwrap_or(0)]);
                self.post_sync(header, address(&dwords[1..]) & !7, value)?;
            }
            PIPE_CONTROL => {
                ensure!(
                    self.engine == EngineClass::Render || dwords[1] & FLAGS_OF_3D == 0,
                    "the compute engine has no part of the 3D pipeline to flush or wait for"
                );
                self.post_sync(dwords[1], address(&dwords[2..]), qword(&dwords[4..]))?;
            }
        }
        Ok(())
    }

    /// What follows a flush.
    fn post_sync(&self, flags: u32, address: u64, value: u64) -> Result<()> {
        match bits(flags, 15, 14) {
            0 => {}
            1 => self.store(address, 8, value)?,
            3 => self.store(address, 8, crate::timestamp(self.state.part))?,
            _ => return Err(Fault::new("there is no depth count to write")),
        }
        if bits(flags, 8, 8) == 1 {
            engine::interrupt();
        }
        Ok(())
    }

    fn atomic(&self, command: &[u32]) -> Result<()> {
        let operand = match *command {
            [_, _, _, low, _, high, ..] => qword(&[low, high]),
            _ => qword(&[0, 4].map(|half| self.register(GENERAL_REGISTERS + half))),
        };
        let (kept, added) = match bits(command[0], 12, 8) {
            4 => (0, operand),
            5 => (u64::MAX, 1),
            6 => (u64::MAX, u64::MAX),
            7 => (u64::MAX, operand),
            _ => return Err(Fault::new("unknown atomic operation")),
        };
        let (address, bytes) = (address(&command[1..]) & !3, 4 << bits(command[0], 13, 13));
        self.memory.update(address, bytes, |old| (old & kept).wrapping_add(added)).map(drop)
    }

    /// The host may be polling the word, so it changes at once and after all earlier writes.
    fn store(&self, address: u64, bytes: usize, value: u64) -> Result<()> {
        self.memory.update(address, bytes, |_| value).map(drop)
    }

    /// Each engine has a copy of the render engine's registers. Its own go by those numbers here.
    fn own_register(&self, offset: u32) -> u32 {
        let base = match self.engine {
            EngineClass::Render => return offset,
            EngineClass::Copy => 0x2_2000,
            EngineClass::Compute => 0x1_A000,
        };
        if (base..base + 0x800).contains(&offset) { offset - base + 0x2000 } else { offset }
    }

    fn set_register(&mut self, offset: u32, value: u32) {
        self.state.registers.insert(self.own_register(offset), value);
    }

    fn register(&self, offset: u32) -> u32 {
        let offset = self.own_register(offset);
        match offset & !4 {
            TIMESTAMP_REGISTER | CONTEXT_TIMESTAMP_REGISTER => {
                (crate::timestamp(self.state.part) >> (8 * (offset & 4))) as u32
            }
            _ => self.state.registers.get(&offset).copied().unwrap_or(0),
        }
    }

    fn wait_for_semaphore(&mut self, command: &[u32]) -> Result<()> {
        let tests = [u32::gt, u32::ge, u32::lt, u32::le, u32::eq, u32::ne];
        let test = tests.get(bits(command[0], 14, 12) as usize);
        let test = test.ok_or_else(|| Fault::new("unknown semaphore comparison"))?;
        // A driver may park an idle ring here, so the pauses grow.
        let mut pause = Duration::from_micros(50);
        while !test(&self.memory.dwords::<1>(address(&command[2..]) & !3)?[0], &command[1]) {
            if self.progress.is_banned() {
                self.next = None;
                break;
            }
            std::thread::sleep(pause);
            pause = (2 * pause).min(Duration::from_millis(2));
            self.check_time()?;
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
