//! Where each register holds something that is still needed.
//!
//! Instruction `n` reads at position `2n` and writes at `2n + 1`. A masked register's `ranges`
//! follow one work-item's control flow. A uniform one must also last while channels that need it
//! are parked, and so must any register against those that it is not merged with: see `span`.

use crate::machine::{Kind, Program, Reg, Waiting};
use cranelift_entity::SecondaryMap;
use std::ops::Range;

#[derive(Clone, Default)]
pub struct Life {
    /// Sorted and disjoint.
    pub ranges: Vec<Range<u32>>,
    /// From the first position at which it must be kept to the last.
    pub span: Range<u32>,
    /// How often it is read or written, with each loop counting for several times.
    pub weight: f32,
    /// Channels that have left a loop keep their value in it while others go on.
    pub outlasts_iterations: bool,
}

pub struct Liveness(pub SecondaryMap<Reg, Life>);

#[derive(Clone, Copy)]
struct Mention {
    position: u32,
    block: u32,
    kills: bool,
}

/// Sorts ranges, and joins those that touch.
fn normalize(ranges: &mut Vec<Range<u32>>) {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
}

impl Liveness {
    pub fn of(program: &Program) -> Self {
        let mut mentions = SecondaryMap::<Reg, Vec<Mention>>::with_capacity(program.regs.len());
        let mut starts = vec![0];
        let mut position = 0;
        for (block, data) in (0..).zip(&program.blocks) {
            for inst in &data.insts {
                // A gather that is split in two reads any element after it has written the first.
                let read_at = position + u32::from(inst.kind == Kind::Gather);
                for reg in inst.read() {
                    mentions[reg].push(Mention { position: read_at, block, kills: false });
                }
                if let Some(reg) = inst.written() {
                    mentions[reg].push(Mention {
                        position: position + 1,
                        block,
                        kills: inst.kills,
                    });
                }
                position += 2;
            }
            starts.push(position);
        }
        let mut walk = LivenessWalk { program, starts, entered: vec![None; program.blocks.len()] };
        let mut lives = SecondaryMap::with_capacity(program.regs.len());
        for (reg, mentions) in mentions.iter().filter(|(_, mentions)| !mentions.is_empty()) {
            lives[reg] = walk.life(reg, mentions);
        }
        Self(lives)
    }
}

struct LivenessWalk<'a> {
    program: &'a Program,
    /// The first position of each block, and the end of the last.
    starts: Vec<u32>,
    /// The latest register that was found live at each block's start.
    entered: Vec<Option<Reg>>,
}

impl LivenessWalk<'_> {
    /// Follows the control flow backwards from each use to the writes that it can see.
    fn life(&mut self, reg: Reg, mentions: &[Mention]) -> Life {
        let mut life = Life::default();
        let mut waits = Vec::new();
        let kills: Vec<u32> =
            mentions.iter().filter(|one| one.kills).map(|one| one.position).collect();
        let mut work = Vec::new();
        for &Mention { position, block, kills } in mentions {
            life.weight += 4_f32.powi(self.program.blocks[block as usize].loop_depth.min(8) as i32);
            life.ranges.push(position..position + 1);
            if !kills {
                work.push((block as usize, position));
            }
        }
        while let Some((block, end)) = work.pop() {
            let start = self.starts[block];
            let kill = kills[..kills.partition_point(|&kill| kill < end)]
                .last()
                .filter(|&&kill| kill >= start);
            life.ranges.push(kill.copied().unwrap_or(start)..end);
            if kill.is_some() || self.entered[block].replace(reg) == Some(reg) {
                continue;
            }
            for edge in &self.program.blocks[block].predecessors {
                let left = self.starts[edge.from + 1];
                work.push((edge.from, left));
                match edge.waiting {
                    Waiting::Nothing => {}
                    Waiting::BlocksBetween => waits.push(left..start),
                    Waiting::Loop(header) => {
                        waits.push(self.starts[header]..start);
                        life.outlasts_iterations = true;
                    }
                }
            }
        }
        let all = || life.ranges.iter().chain(&waits);
        life.span = all().map(|range| range.start).min().unwrap_or(0)
            ..all().map(|range| range.end).max().unwrap_or(0);
        if self.program.regs[reg].uniform {
            life.ranges.append(&mut waits);
        }
        life.ranges.retain(|range| !range.is_empty());
        normalize(&mut life.ranges);
        life
    }
}
