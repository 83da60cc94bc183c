//! Control flow. Each channel is active, or parked until the thread reaches its address.
//!
//! Only branch instructions wake channels, so code that relies on falling into a parked channel's
//! address, or jumps past a join, leaves it parked and is caught at the end of the thread.

use super::{Lanes, Thread, ThreadStart, all_lanes, lanes_of};
use crate::Result;
use gen_isa::*;

pub struct Flow {
    pub ip: u32,
    pub active: u32,
    pub parked: u32,
    resume: Lanes<u32>,
    /// The channels in the current call that have not returned.
    call_mask: u32,
    dispatched: u32,
    goto_takes: bool,
    /// It meets [`Erratum::UnmaskedWithoutChannels`] wherever that can happen.
    runs_without_channels: bool,
}

impl Flow {
    pub fn new(start: &ThreadStart) -> Self {
        let ThreadStart { channels, platform, runs_without_channels, .. } = *start;
        Self {
            ip: 0,
            active: channels,
            parked: 0,
            resume: [0; 32],
            call_mask: channels,
            dispatched: channels,
            goto_takes: platform.goto_takes,
            runs_without_channels: runs_without_channels
                && platform.has_erratum(Erratum::UnmaskedWithoutChannels),
        }
    }

    /// The thread runs code that all its channels have skipped.
    pub fn is_idle(&self) -> bool {
        self.active == 0
    }

    /// A kernel may give itself more channels, or fewer, by writing `sr0.2`.
    pub fn set_dispatch_mask(&mut self, mask: u32) {
        let added = mask & !std::mem::replace(&mut self.dispatched, mask);
        self.active = self.active & mask | added;
        self.call_mask = self.call_mask & mask | added;
        self.parked &= mask;
    }

    fn park(&mut self, channels: u32, until: u32) {
        self.active &= !channels;
        self.parked |= channels;
        lanes_of(channels).for_each(|channel| self.resume[channel] = until);
    }

    fn wake(&mut self, at: u32) {
        let due = lanes_of(self.parked).filter(|&channel| self.resume[channel] == at);
        let due: u32 = due.map(|channel| 1 << channel).sum();
        self.active |= due;
        self.parked &= !due;
    }

    /// Runs the branch at `ip`; `self.ip` is already past it.
    pub fn branch(&mut self, branch: &Branch, ip: u32, channels: Channels, chosen: u32) {
        let (jip, uip) = (ip.wrapping_add_signed(branch.jip), ip.wrapping_add_signed(branch.uip));
        let next = self.ip;
        // One channel decides for all: compilers use this for branches that they know are uniform.
        let (range, chosen) = match channels.count {
            1 => (u32::MAX, (chosen & 1).wrapping_neg()),
            _ => (all_lanes(channels) << channels.first, chosen << channels.first),
        };
        // Channels that are parked show that an enclosing branch has diverged.
        let is_nested = self.parked != 0;
        let is_join = matches!(branch.op, BranchOp::Endif | BranchOp::Join);
        if is_join || branch.op == BranchOp::While {
            self.wake(ip);
        }
        let (taking, others) = (self.active & range & chosen, self.active & range & !chosen);
        match branch.op {
            BranchOp::While => return self.repeat(taking, others, jip, true),
            BranchOp::Goto if branch.branch_control => {
                return self.repeat(taking, others, uip, false);
            }
            BranchOp::If => self.park(others, jip),
            BranchOp::Goto => self.park(if self.goto_takes { taking } else { others }, uip),
            BranchOp::Else => {
                self.park(taking | others, jip);
                self.wake(next);
            }
            // The UIP names the loop's `while`, which is never compacted.
            BranchOp::Break => self.park(taking, uip + 16),
            BranchOp::Continue => self.park(taking, uip),
            BranchOp::Endif | BranchOp::Join => {}
        }
        let falls_through = self.runs_without_channels && is_nested && !is_join;
        if self.active & range == 0 && !falls_through {
            self.ip = jip;
            if branch.op == BranchOp::If {
                self.wake(jip);
            }
        }
    }

    /// A backward branch. After a `goto`, only a `join` wakes the channels that left earlier.
    fn repeat(&mut self, staying: u32, leaving: u32, start: u32, wakes: bool) {
        if staying != 0 {
            self.park(leaving, self.ip);
            self.ip = start;
        } else if wakes {
            self.wake(self.ip);
        }
    }
}

impl Thread {
    pub(super) fn jump(
        &mut self,
        jump: &Jump,
        ip: u32,
        channels: Channels,
        lanes: u32,
    ) -> Result<()> {
        let mut words = [0; 2];
        let flow = &mut self.flow;
        let taking = match channels.count {
            1 if lanes != 0 => flow.active,
            _ => (lanes << channels.first) & flow.active,
        };
        if jump.op == JumpOp::Return {
            let Source::Register { place, .. } = jump.origin else {
                return Err(crate::Fault::new("ret takes a register"));
            };
            self.registers.read(Source::new(place, Jump::LINK_REGION, Type::UD), 3, &mut words)?;
            flow.park(taking, words[0] as u32);
            flow.call_mask &= !taking;
            if flow.call_mask == 0 {
                (flow.ip, flow.call_mask) = (words[0] as u32, words[1] as u32);
                flow.wake(flow.ip);
            }
            return Ok(());
        }
        self.registers.read(jump.target, 1, &mut words[..1])?;
        let target = words[0] as u32;
        if jump.op == JumpOp::Jmpi {
            if lanes != 0 {
                let origin = self.platform.jump_origin(flow.ip.wrapping_sub(ip) as usize);
                flow.ip = ip.wrapping_add(origin as u32).wrapping_add(target);
            }
        } else if taking != 0 {
            (words[0], words[1]) = (flow.ip.into(), flow.call_mask.into());
            self.registers.write(Destination::new(jump.link.place, Type::UD), 3, &words)?;
            flow.park(flow.active & !taking, flow.ip);
            flow.call_mask = taking;
            flow.ip = if jump.op == JumpOp::Call { ip.wrapping_add(target) } else { target };
        }
        if self.platform.is_fused && !flow.is_idle() && (jump.op == JumpOp::Jmpi || taking != 0) {
            self.jumps.insert((ip, flow.ip));
        }
        Ok(())
    }
}
