//! Keeps registers in scratch space: each write stores them, and a use loads them unless one of the
//! last few instructions had them.

use super::RELOAD_REGISTERS;
use super::liveness::Liveness;
use crate::machine::{Inst, Kind, Operand, Program, Reg, RegData, View, whole_register};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use gen_isa::*;
use std::ops::Range;

/// The registers that the offset in a scratch message can reach.
const MESSAGE_REACH: usize = 4096;
/// For how many instructions a register that was loaded or stored is kept.
const KEPT_INSTRUCTIONS: usize = 16;

fn registers(platform: &Platform, bytes: u16) -> usize {
    usize::from(bytes).div_ceil(platform.register_bytes)
}

/// Gives each victim a place after `spill_bytes`, which victims with disjoint spans share.
fn assign_homes(
    program: &Program,
    liveness: &Liveness,
    victims: &[Reg],
    spill_bytes: &mut u32,
) -> SecondaryMap<Reg, Option<usize>> {
    let mut victims = victims.to_vec();
    victims.sort_by_key(|&reg| liveness.0[reg].span.start);
    let (mut homes, size) = (SecondaryMap::new(), program.platform.register_bytes);
    // The first register of each place, its length, and the position from which it is free.
    let mut places: Vec<(usize, usize, u32)> = Vec::new();
    for victim in victims {
        let (length, span) =
            (registers(program.platform, program.regs[victim].bytes), &liveness.0[victim].span);
        let free =
            places.iter().position(|&(_, other, since)| other == length && since < span.start);
        let index = free.unwrap_or_else(|| {
            places.push((*spill_bytes as usize / size, length, 0));
            *spill_bytes += (length * size) as u32;
            places.len() - 1
        });
        places[index].2 = span.end;
        homes[victim] = Some(places[index].0);
    }
    homes
}

pub fn spill(program: &mut Program, liveness: &Liveness, victims: &[Reg], spill_bytes: &mut u32) {
    let homes = assign_homes(program, liveness, victims, spill_bytes);
    rewrite(program, &homes, |reg| liveness.0[reg].outlasts_iterations);
}

/// Moves the arguments and results that got no registers to their places, and returns where those end.
pub fn pass_in_scratch(program: &mut Program) -> u32 {
    let (mut homes, mut end) = (SecondaryMap::new(), 0);
    for &(reg, home) in &program.passed_in_scratch {
        homes[reg] = Some(home);
        end = end.max(home + registers(program.platform, program.regs[reg].bytes));
    }
    if end > 0 {
        rewrite(program, &homes, |_| false);
    }
    (end * program.platform.register_bytes) as u32
}

fn rewrite(
    program: &mut Program,
    homes: &SecondaryMap<Reg, Option<usize>>,
    outlasts_iterations: impl Fn(Reg) -> bool,
) {
    let mut kills = SecondaryMap::<Reg, u32>::new();
    for reg in program.insts().filter(|inst| inst.kills).filter_map(Inst::written) {
        kills[reg] += 1;
    }
    let &mut Program { platform, ref mut blocks, ref mut regs, scratch, .. } = program;
    for block in blocks {
        let insts = std::mem::take(&mut block.insts);
        let mut writer =
            SpillRewriter { insts: &mut block.insts, regs, platform, scratch, recent: Vec::new() };
        for mut inst in insts {
            // A callee may need all the registers.
            if inst.callee().is_some() {
                writer.recent.clear();
            }
            let original = inst;
            for view in inst.sources.iter_mut().filter_map(Operand::view_mut) {
                if let Some(home) = homes[view.reg] {
                    let place = writer.locate(&original, view, home);
                    view.reg = writer.load(view.reg, place);
                }
            }
            let spilled =
                inst.destination.view_mut().and_then(|view| Some((homes[view.reg]?, view)));
            let Some((home, view)) = spilled else {
                writer.insts.push(inst);
                continue;
            };
            // Whole registers are stored, so what the instruction does not write must be loaded,
            // unless no channel has anything there.
            let only_value = kills[view.reg] == 1 && !outlasts_iterations(view.reg);
            let is_shared = block.is_partial && !only_value && !writer.regs[view.reg].uniform;
            let overwrites = original.kills && !is_shared && !original.is_guarded;
            let place = writer.locate(&original, view, home);
            let stand_in = writer.stand_in(view.reg, &place);
            view.reg = stand_in;
            if !overwrites {
                writer.transfer(Access::Read, stand_in, place.clone());
            }
            writer.insts.push(Inst { kills: overwrites, ..inst });
            writer.transfer(Access::Write, stand_in, place.clone());
            writer.remember(stand_in, place);
        }
    }
}

/// A register that has the same contents as some scratch registers.
struct Mirror {
    reg: Reg,
    place: Range<usize>,
    /// The length of the block when it was last used.
    used_at: usize,
}

struct SpillRewriter<'a> {
    insts: &'a mut Vec<Inst>,
    regs: &'a mut PrimaryMap<Reg, RegData>,
    platform: &'a Platform,
    scratch: View,
    /// The oldest first.
    recent: Vec<Mirror>,
}

impl SpillRewriter<'_> {
    /// The scratch registers that the instruction touches. The view then counts from their start.
    fn locate(&self, inst: &Inst, view: &mut View, home: usize) -> Range<usize> {
        let (platform, size) = (self.platform, self.platform.register_bytes);
        let touched = match inst.kind {
            Kind::Alu { .. } | Kind::Macro(..) => {
                usize::from(view.offset) / size
                    ..registers(platform, view.skip(inst.channels.count - 1).offset + 1)
            }
            _ => 0..registers(platform, self.regs[view.reg].bytes),
        };
        view.offset -= (touched.start * size) as u16;
        home + touched.start..home + touched.end
    }

    fn stand_in(&mut self, spilled: Reg, place: &Range<usize>) -> Reg {
        self.regs.push(RegData {
            bytes: (place.len() * self.platform.register_bytes) as u16,
            ..self.regs[spilled]
        })
    }

    fn load(&mut self, spilled: Reg, place: Range<usize>) -> Reg {
        let now = self.insts.len();
        let serves =
            |kept: &&Mirror| kept.place == place && now <= kept.used_at + KEPT_INSTRUCTIONS;
        let reg = self.recent.iter().find(serves).map(|kept| kept.reg).unwrap_or_else(|| {
            let reg = self.stand_in(spilled, &place);
            self.transfer(Access::Read, reg, place.clone());
            reg
        });
        self.remember(reg, place);
        reg
    }

    fn remember(&mut self, reg: Reg, place: Range<usize>) {
        self.recent.retain(|kept| kept.place.end <= place.start || place.end <= kept.place.start);
        self.recent.push(Mirror { reg, place, used_at: self.insts.len() });
        let held = |recent: &[Mirror]| recent.iter().map(|kept| kept.place.len()).sum::<usize>();
        while held(&self.recent) > RELOAD_REGISTERS.into() {
            self.recent.remove(0);
        }
    }

    /// The first register of a message whose offsets count from this register of the scratch space.
    fn origin(&mut self, first: usize) -> View {
        let own = View::new(self.scratch.reg, 4, Type::UD);
        if first == 0 {
            return own;
        }
        let reg = self.regs.push(RegData { fixed: None, ..self.regs[own.reg] });
        let (moved, has_header) = (View { reg, ..own }, !self.platform.has_lsc);
        if has_header {
            let all = whole_register(self.platform);
            let copy = Inst::new(Kind::MOV, all, moved.into(), &[own.into()]);
            self.insts.push(Inst { kills: true, ..copy });
        }
        let distance = Operand::dword((first * self.platform.register_bytes) as i32);
        let (base, sources) = (View { reg, ..self.scratch }, [self.scratch.into(), distance]);
        let sum = Inst::new(Kind::alu(AluOp::Add), Channels::SCALAR, base.into(), &sources);
        self.insts.push(Inst { kills: !has_header, ..sum });
        moved
    }

    /// The message for some registers of the scratch space, and its [origin](Self::origin).
    fn message(&self, access: Access, first: usize, count: usize) -> (Message, usize) {
        let platform = self.platform;
        if !platform.has_lsc {
            let (offset, registers) = (first % MESSAGE_REACH, count as u8);
            return (Message::Scratch { access, offset: offset as u16, registers }, first - offset);
        }
        let block = |offset| {
            Message::Lsc(Lsc {
                op: if access == Access::Read { LscOp::Load } else { LscOp::Store },
                surface: Surface::General,
                lanes: 1,
                data: DataSize::D32,
                elements: Elements::Transposed((count * platform.register_dwords()) as u8),
                offset,
                cache: Cache::DEFAULT,
            })
        };
        let direct = block((first * platform.register_bytes) as i32);
        if Descriptor::new(platform, direct).is_some() { (direct, 0) } else { (block(0), first) }
    }

    fn transfer(&mut self, access: Access, reg: Reg, place: Range<usize>) {
        let platform = self.platform;
        let channels = if platform.has_lsc { Channels::SCALAR } else { whole_register(platform) };
        let mut next = place.start;
        while next < place.end {
            let count = 1 << (place.end - next).ilog2().min(2);
            let (message, origin) = self.message(access, next, count);
            let (kind, origin) = (Kind::Send(message), self.origin(origin).into());
            let skipped = (next - place.start) * platform.register_bytes;
            let data = View::new(reg, 4, Type::UD).shifted(skipped).into();
            self.insts.push(match access {
                Access::Read => Inst {
                    kills: next == place.start,
                    ..Inst::new(kind, channels, data, &[origin])
                },
                Access::Write => Inst::new(kind, channels, Operand::NONE, &[origin, data]),
            });
            next += count;
        }
    }
}
