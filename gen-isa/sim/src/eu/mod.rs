//! An execution unit's thread.

mod alu;
mod atomic;
mod block_2d;
mod data_ports;
mod flow;
mod format;
mod group;
mod kernel;
mod local_memory;
mod lsc;
mod macros;
mod messages;
mod named_barriers;
mod registers;
mod scoreboard;
mod systolic;
#[cfg(test)]
mod tests;
mod windows;

use crate::cache::DirtyLines;
use crate::memory::GpuAddressSpace;
use crate::state::PipelineState;
use crate::{Fault, Result, ensure};
use gen_isa::*;
use registers::Registers;
use rustc_hash::FxHashSet;
use scoreboard::{InFlight, Usage};

pub use group::synchronize;
pub use kernel::DecodedKernel;
pub use local_memory::LocalMemory;

/// What registers and local memory hold at first, so that a read before any write shows.
const UNWRITTEN: u8 = 0xCD;

/// One value per channel of an instruction.
type Lanes<T = u64> = [T; 32];

/// The positions of the set bits.
fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// A bit for each of an instruction's channels.
fn all_lanes(channels: Channels) -> u32 {
    u32::MAX >> (32 - channels.count)
}

/// What the threads of a group share.
pub struct Group<'a> {
    pub memory: &'a GpuAddressSpace,
    pub state: &'a PipelineState,
    pub binding_table: u32,
    /// Per thread.
    pub scratch_bytes: u64,
    /// `None` if the launch asked for no barrier.
    pub barrier_id: Option<u32>,
    /// Zero unless it asked for several.
    pub named_barriers: u8,
    pub dirty: DirtyLines<'a>,
    pub local: LocalMemory,
}

pub struct ThreadStart<'a> {
    pub header: [u32; 8],
    /// What follows the header in the registers.
    pub payload: [&'a [u8]; 2],
    pub channels: u32,
    /// `sr0.0`
    pub id: u32,
    /// `msg0.0`
    pub subslice: u32,
    /// Its number in a scratch surface.
    pub slot: u32,
    /// How many general registers it has.
    pub registers: usize,
    pub platform: &'static Platform,
    /// Half the threads meet the erratum of fused units, so that both ways are tried.
    pub runs_without_channels: bool,
    pub rounding: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ThreadStatus {
    Running,
    /// In `wait`, with no notification.
    Waiting,
    /// Likewise, for one of several barriers.
    AtNamed(u8),
    /// In a `dpasw` of these channels, which needs the registers of the thread it is fused with.
    Sharing(Dpas, u32),
    Ended,
}

pub struct Thread {
    platform: &'static Platform,
    in_flight: Option<InFlight>,
    unfenced: messages::Unfenced,
    slot: u32,
    registers: Registers,
    flow: flow::Flow,
    /// Where the ALU latches its sources.
    sources: Box<[Lanes; 3]>,
    /// The exponents that math macros keep apart from their registers.
    exponents: Box<[Lanes<i32>; 8]>,
    status: ThreadStatus,
    /// Once it has signalled the barrier, how many threads that waits for. `usize::MAX` is all.
    signalled: Option<usize>,
    /// On a fused unit, each jump that moved the shared instruction pointer, and where it led.
    jumps: FxHashSet<(u32, u32)>,
    notified: bool,
    named_signals: Vec<named_barriers::Signal>,
    /// A bit for each named barrier that has opened for it.
    open_barriers: u32,
    executed: u64,
}

impl Thread {
    pub fn new(start: ThreadStart) -> Self {
        Self {
            platform: start.platform,
            in_flight: InFlight::new(start.platform),
            unfenced: Default::default(),
            slot: start.slot,
            registers: Registers::new(&start),
            flow: flow::Flow::new(&start),
            sources: Box::default(),
            exponents: Default::default(),
            status: ThreadStatus::Running,
            signalled: None,
            jumps: Default::default(),
            notified: false,
            named_signals: Vec::new(),
            open_barriers: 0,
            executed: 0,
        }
    }

    pub fn instructions_executed(&self) -> u64 {
        self.executed
    }

    /// Runs until the thread waits or ends, or for `budget` instructions.
    pub fn run(
        &mut self,
        program: &mut DecodedKernel,
        group: &mut Group,
        budget: u32,
    ) -> Result<()> {
        if self.executed == 0 {
            self.flow.ip = program.entry;
        }
        for _ in 0..budget {
            if self.status != ThreadStatus::Running {
                break;
            }
            let offset = self.flow.ip.wrapping_sub(program.entry);
            let (decoded, usage) = (program.fetch(self.flow.ip, self.registers.count, group))
                .map_err(|fault| fault.within(format_args!("the kernel at offset {offset}")))?;
            let instruction = &decoded.instruction;
            let platform = self.platform;
            let text = || platform.show(instruction);
            tracing::trace!("{offset:5} {:08x} {}", self.flow.active, text());
            let checked = self.check_dependencies(offset, instruction, *usage);
            checked.and_then(|()| self.step(instruction, decoded.bytes() as u32, group)).map_err(
                |fault| {
                    fault.within(format_args!("`{}`, at offset {offset} of the kernel", text()))
                },
            )?;
        }
        Ok(())
    }

    fn check_dependencies(
        &mut self,
        offset: u32,
        instruction: &Instruction,
        mut usage: Usage,
    ) -> Result<()> {
        if self.in_flight.is_none() {
            return Ok(());
        }
        let lanes = self.enabled(instruction.channels);
        let footprint = match &instruction.operation {
            Operation::Alu(alu) if usage.is_indirect => {
                Some(self.resolve(instruction, alu, lanes)?)
            }
            Operation::Send(send)
                if send.descriptor.is_none()
                    || matches!(send.extended, Extended::Register { .. }) =>
            {
                Some(self.platform.message_footprint(send, self.registers.descriptor(send)))
            }
            _ => None,
        };
        if let Some(footprint) = footprint {
            usage = Usage::new(self.platform, offset, instruction, &footprint);
        }
        let takes_effect = lanes != 0 && !self.flow.is_idle();
        let in_flight = self.in_flight.as_mut();
        in_flight.map_or(Ok(()), |in_flight| in_flight.issue(instruction, usage, takes_effect))
    }

    /// The footprint, with the registers that indirect operands now lead to.
    fn resolve(&self, instruction: &Instruction, alu: &Alu, lanes: u32) -> Result<Footprint> {
        let mut footprint = self.platform.footprint(instruction);
        for (source, range) in alu.sources().iter().zip(&mut footprint.sources) {
            if let Source::Register { place: place @ Place::Indirect { .. }, region, ty, .. } =
                *source
            {
                *range = self.registers.reach(place, region, ty, lanes);
                let of_all =
                    self.registers.reach(place, region, ty, all_lanes(instruction.channels));
                ensure!(
                    lanes == 0
                        || of_all.end <= self.registers.file_bytes()
                        || !self.platform.has_erratum(Erratum::AddressesOfIdleChannels),
                    "the address of a channel that is off lies outside the register file"
                );
            }
        }
        if let Destination { place: place @ Place::Indirect { .. }, stride, ty } = alu.destination {
            footprint.destination =
                self.registers.reach(place, Region::new(stride, 1, 0), ty, lanes);
        }
        Ok(footprint)
    }

    fn step(&mut self, instruction: &Instruction, bytes: u32, group: &mut Group) -> Result<()> {
        let ip = self.flow.ip;
        self.registers.set_architecture(Arf::InstructionPointer, 0, ip);
        self.registers.set_architecture(Arf::ChannelEnable, 0, self.flow.active);
        self.registers.set_architecture(Arf::Timestamp, 0, self.executed as u32);
        // What the erratum adds says nothing about the code.
        let is_extra =
            self.flow.is_idle() && !matches!(instruction.operation, Operation::Branch(_));
        self.executed += u64::from(!is_extra);
        self.flow.ip = ip.wrapping_add(bytes);
        let (enabled, chosen) = (self.enabled(instruction.channels), self.chosen(instruction));
        match &instruction.operation {
            Operation::Alu(alu) => self.alu(instruction, alu, enabled, chosen)?,
            Operation::Macro(step) => self.macro_step(instruction, step, enabled & chosen),
            Operation::Dpas(dpas) => self.dpas(dpas, enabled & chosen, group)?,
            Operation::Send(send) => self.send(send, instruction, enabled & chosen, group)?,
            Operation::Branch(branch) => self.flow.branch(branch, ip, instruction.channels, chosen),
            Operation::Jump(jump) => self.jump(jump, ip, instruction.channels, enabled & chosen)?,
            Operation::Sync(Synchronize::Barrier(number)) if group.named_barriers > 0 => {
                self.wait_for_named(self.barrier_number(*number)?);
            }
            Operation::Sync(Synchronize::Barrier(_)) => {
                return Err(Fault::new("the group was not given several barriers"));
            }
            Operation::Wait if group.named_barriers > 0 => self.wait_for_named(0),
            Operation::Wait if self.notified => self.notified = false,
            Operation::Wait => self.status = ThreadStatus::Waiting,
            Operation::Sync(_) | Operation::Nop => {}
        }
        if self.flow.ip != ip.wrapping_add(bytes) {
            self.in_flight.iter_mut().for_each(InFlight::jump);
        }
        Ok(())
    }

    /// The instruction's channels that control flow has left on.
    fn enabled(&self, channels: Channels) -> u32 {
        all_lanes(channels)
            & if channels.no_mask { u32::MAX } else { self.flow.active >> channels.first }
    }

    /// The instruction's channels whose predicate holds.
    fn chosen(&self, instruction: &Instruction) -> u32 {
        use PredicateMode::*;
        let Instruction { channels, predicate, flag, .. } = *instruction;
        let Some(predicate) = predicate else { return u32::MAX };
        let own = self.registers.flag(flag);
        let other = || self.registers.flag(Flag(flag.0 ^ 2));
        let grouped = |width: u32, all: bool| {
            let groups = (0..32).step_by(width as usize).map(|low| u32::MAX >> (32 - width) << low);
            groups.filter(|group| if all { own & group == *group } else { own & group != 0 }).sum()
        };
        let holds: u32 = match predicate.mode {
            Own => own,
            Any | All => {
                let all = all_lanes(channels) << channels.first;
                let holds = if predicate.mode == All { own & all == all } else { own & all != 0 };
                u32::from(holds).wrapping_neg()
            }
            AnyVertical => own | other(),
            AllVertical => own & other(),
            mode => grouped(1 << (mode as u32 / 2 - 1), mode as u32 % 2 == 1),
        };
        (if predicate.invert { !holds } else { holds }) >> channels.first
    }
}
