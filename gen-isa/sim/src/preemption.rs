//! The kernel driver resets a context that does not give way in time, and a desktop asks it to many
//! times a second. The time here is the least that the part could take, so hardware fails sooner.

use crate::part::Part;
use crate::state::PipelineState;
use crate::{Result, bits, ensure};
use std::time::Duration;

/// Bits 2 and 1 choose the granularity.
const CONTROL_REGISTER: u32 = 0x2580;
/// A unit starts at most one instruction in a cycle, and at most every other one of one thread.
const CYCLES_PER_THREAD_INSTRUCTION: u64 = 2;

/// Between what a context can be switched out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Granularity {
    Instruction,
    Group,
    Command,
}

/// Follows one walker.
pub struct Preemption {
    part: &'static Part,
    granularity: Granularity,
    timeout: Duration,
    instructions: u64,
}

impl Preemption {
    /// Some parts leave it to each launch whether it may be stopped `within_threads`.
    pub fn new(state: &PipelineState, within_threads: bool) -> Result<Self> {
        let granularity = match state.registers.get(&CONTROL_REGISTER).map(|&at| bits(at, 2, 1)) {
            _ if within_threads => Granularity::Instruction,
            None => state.part.preemption,
            Some(0) => Granularity::Instruction,
            Some(1) => Granularity::Group,
            Some(_) => Granularity::Command,
        };
        ensure!(
            granularity != Granularity::Instruction || state.has_system_routine,
            "preemption within a thread needs a system routine"
        );
        let timeout = zeolite_settings::get().sim_preempt_timeout;
        Ok(Self { part: state.part, granularity, timeout, instructions: 0 })
    }

    /// Takes the instructions that each thread of a group has run.
    pub fn count_group(&mut self, threads: impl Iterator<Item = u64> + Clone) -> Result<()> {
        self.instructions += threads.clone().sum::<u64>();
        let of_group = threads.max().unwrap_or(0) * CYCLES_PER_THREAD_INSTRUCTION;
        let of_walker = self.instructions / u64::from(self.part.execution_units());
        let (what, cycles) = match self.granularity {
            Granularity::Instruction => return Ok(()),
            Granularity::Group => ("group", of_group),
            Granularity::Command => ("walker", of_group.max(of_walker)),
        };
        ensure!(
            cycles as f64 / self.part.hertz <= self.timeout.as_secs_f64(),
            "a {what} cannot be preempted for over {:?}, so the kernel driver resets the GPU",
            self.timeout
        );
        Ok(())
    }

    pub fn instructions(&self) -> u64 {
        self.instructions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A walker of a thousand groups that each take at least a hundredth of a second.
    fn survives(control: Option<u32>) -> bool {
        let mut state = PipelineState::new(Part::chosen());
        state.registers.extend(control.map(|value| (CONTROL_REGISTER, value)));
        Preemption::new(&state, false).is_ok_and(|mut walker| {
            (0..1000).all(|_| walker.count_group([10_000_000; 8].into_iter()).is_ok())
        })
    }

    #[test]
    fn a_long_walker_must_give_way_between_groups() {
        assert!(survives(Some(0x6_0002)));
        assert!(!survives(Some(0x6_0004)));
        assert!(!survives(Some(0x6_0000)), "there is no system routine");
    }
}
