//! Checks that each instruction waits for the unfinished ones that it conflicts with. An instruction
//! counts as unfinished for as long as hardware may leave it so.

use crate::{Fault, Result, ensure};
use gen_isa::*;
use std::collections::VecDeque;
use std::ops::Range;

/// Bytes of registers.
#[derive(Clone, Copy, Default)]
struct Span {
    start: u16,
    end: u16,
    /// The bytes in it that are touched, modulo 32. Operands with a stride may interleave.
    pattern: u32,
}

impl Span {
    fn of(range: &Range<usize>) -> Self {
        // The hardware orders the accesses to `a0`.
        let end = range.end.min(ADDRESS_REGISTER.start) as u16;
        Self { start: range.start as u16, end, pattern: u32::MAX }
    }

    fn restrict(&mut self, place: Place, region: Region, ty: Type, channels: Channels) {
        if let Place::Grf(start) = place {
            let byte = |lane: u8| usize::from(start) + region.element(lane.into()) * ty.bytes();
            let element = |lane| (u32::MAX >> (32 - ty.bytes())) << (byte(lane) % 32);
            self.pattern = (0..channels.count).map(element).fold(0, |all, one| all | one);
        }
    }

    fn overlaps(self, other: Self) -> bool {
        self.start.max(other.start) < self.end.min(other.end) && self.pattern & other.pattern != 0
    }

    /// A bit for each 32 bytes, modulo 64.
    fn summary(self) -> u64 {
        (self.start / 32..self.end.div_ceil(32)).fold(0, |all, at| all | 1 << (at % 64))
    }
}

/// What an instruction does to registers.
#[derive(Clone, Copy)]
pub struct Usage {
    /// Of the instruction, in its kernel.
    offset: u32,
    pipe: Option<Pipe>,
    /// A bit for each in-order pipe in which its distance counts.
    awaited: u8,
    reads: [Span; 3],
    write: Span,
    /// Of the reads and of the write, which rule most conflicts out at once.
    summaries: [u64; 2],
    pub is_indirect: bool,
    touches_control: bool,
}

impl Usage {
    pub fn new(
        platform: &Platform,
        offset: u32,
        instruction: &Instruction,
        footprint: &Footprint,
    ) -> Self {
        let Footprint { sources, destination, is_indirect, touches_control } = footprint;
        let awaited = match instruction.waits.pipes {
            Pipes::Inferred => {
                platform.inferred_pipe(instruction).map_or(0, |pipe| 1 << pipe as u8)
            }
            Pipes::All => !0,
            Pipes::One(pipe) => 1 << pipe as u8,
        };
        let (mut reads, mut write) = (sources.each_ref().map(Span::of), Span::of(destination));
        if let Operation::Alu(alu) = &instruction.operation {
            for (read, source) in reads.iter_mut().zip(alu.sources()) {
                if let Source::Register { place, region, ty, .. } = *source {
                    read.restrict(place, region, ty, instruction.channels);
                }
            }
            let Destination { place, stride, ty } = alu.destination;
            write.restrict(place, Region::new(stride, 1, 0), ty, instruction.channels);
        }
        Self {
            offset,
            pipe: platform.pipe(instruction),
            awaited,
            reads,
            write,
            summaries: [reads.iter().fold(0, |all, read| all | read.summary()), write.summary()],
            is_indirect: *is_indirect,
            touches_control: *touches_control,
        }
    }

    fn reads_result_of(&self, other: &Self) -> bool {
        self.reads.iter().any(|read| read.overlaps(other.write))
    }
}

#[derive(Clone, Copy)]
struct Holder {
    token: u8,
    usage: Usage,
    has_read_sources: bool,
    is_fence: bool,
}

pub struct InFlight {
    depths: [usize; 4],
    /// For each pipe, the latest first.
    in_order: [VecDeque<Usage>; 4],
    /// The oldest first.
    holders: Vec<Holder>,
    follows_control: bool,
}

impl InFlight {
    /// `None` where the hardware finds the dependencies.
    pub fn new(platform: &Platform) -> Option<Self> {
        let (depths, (in_order, holders)) = (platform.scoreboard?.depths, Default::default());
        Some(Self { depths, in_order, holders, follows_control: false })
    }

    /// `takes_effect` is false if no channel of the instruction is on.
    pub fn issue(
        &mut self,
        instruction: &Instruction,
        usage: Usage,
        takes_effect: bool,
    ) -> Result<()> {
        let Waits { distance, token, .. } = instruction.waits;
        for (pipe, unfinished) in self.in_order.iter_mut().enumerate() {
            if distance > 0 && usage.awaited >> pipe & 1 != 0 {
                unfinished.truncate(usize::from(distance) - 1);
            }
        }
        if let Some((wait, token)) = token {
            self.wait_for(1 << token, wait != TokenUse::Sources);
        }
        match instruction.operation {
            Operation::Sync(Synchronize::Sources(all)) => self.wait_for(all.unwrap_or(!0), false),
            Operation::Sync(Synchronize::Destinations(all)) => {
                self.wait_for(all.unwrap_or(!0), true);
            }
            _ => {}
        }
        if std::mem::replace(&mut self.follows_control, usage.touches_control) {
            ensure!(distance == 1, "what follows a use of a control register waits for it");
        }
        if takes_effect {
            self.check(&usage)?;
        }
        match (usage.pipe, token) {
            (Some(Pipe::InOrder(pipe)), _) => {
                let unfinished = &mut self.in_order[pipe as usize];
                unfinished.truncate(self.depths[pipe as usize] - 1);
                unfinished.push_front(if takes_effect { usage } else { idle(usage) });
            }
            (_, Some((TokenUse::Take, token))) if takes_effect => {
                self.holders.push(Holder {
                    token,
                    usage,
                    has_read_sources: false,
                    is_fence: false,
                });
            }
            _ => {}
        }
        Ok(())
    }

    /// The message that has just been issued is a fence.
    pub fn mark_fence(&mut self) {
        self.holders.last_mut().into_iter().for_each(|holder| holder.is_fence = true);
    }

    pub fn has_fence(&self) -> bool {
        self.holders.iter().any(|holder| holder.is_fence)
    }

    /// A jump that is taken outlasts the in-order pipe. Intel's compiler counts on that.
    pub fn jump(&mut self) {
        self.in_order.iter_mut().for_each(VecDeque::clear);
    }

    /// A unit reads the sources of its instructions in order.
    fn wait_for(&mut self, tokens: u32, until_finished: bool) {
        for index in (0..self.holders.len()).rev() {
            let Holder { token, usage, .. } = self.holders[index];
            if tokens >> token & 1 != 0 {
                let earlier = self.holders[..=index].iter_mut();
                earlier
                    .filter(|holder| holder.usage.pipe == usage.pipe)
                    .for_each(|holder| holder.has_read_sources = true);
                if until_finished {
                    self.holders.remove(index);
                }
            }
        }
    }

    fn check(&self, next: &Usage) -> Result<()> {
        let missing = |what: &str, earlier: &Usage| {
            Err(Fault(format!(
                "a dependency is missing: this {what} the instruction at offset {}",
                earlier.offset
            )))
        };
        let in_order = self.in_order.iter().flatten().map(|usage| (usage, false));
        let others = self.holders.iter().map(|holder| (&holder.usage, holder.has_read_sources));
        let [read, written] = next.summaries;
        let may_conflict =
            |[reads, write]: [u64; 2]| (read | written) & write | written & reads != 0;
        let mut suspects =
            in_order.chain(others).filter(|(earlier, _)| may_conflict(earlier.summaries));
        suspects.try_for_each(|(earlier, has_read_sources)| {
            let same_pipe = earlier.pipe == next.pipe;
            // The array passes its results on to the addend of a later `dpas`.
            let forwarded = usize::from(same_pipe && next.pipe == Some(Pipe::Systolic));
            if next.reads[forwarded..].iter().any(|read| read.overlaps(earlier.write)) {
                return missing("reads the result of", earlier);
            }
            if next.write.overlaps(earlier.write)
                && !(same_pipe && matches!(next.pipe, Some(Pipe::InOrder(_) | Pipe::Systolic)))
            {
                return missing("overwrites the result of", earlier);
            }
            if !same_pipe && !has_read_sources && earlier.reads_result_of(next) {
                return missing("overwrites a source of", earlier);
            }
            Ok(())
        })
    }
}

/// It still takes its place in the pipe.
fn idle(usage: Usage) -> Usage {
    Usage { reads: Default::default(), write: Span::default(), ..usage }
}
