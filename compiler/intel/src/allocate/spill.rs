//! Keeps registers in scratch space: each write stores them, and a use loads them unless one of the
//! last few instructions had them.

use super::RELOAD_REGISTERS;
use super::liveness::Liveness;
use crate::machine::{Inst, Kind, Operand, Program, Reg, RegData, View, WHOLE_REGISTER};
use crate::payload::SCRATCH_DWORD;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use gen_isa::{Access, AluOp, Channels, GRF_BYTES, Message, Type};
use std::ops::Range;

/// The registers that the offset in a scratch message can reach.
const MESSAGE_REACH: usize = 4096;
/// For how many instructions a register that was loaded or stored is kept.
const KEPT_INSTRUCTIONS: usize = 16;

fn registers(bytes: u16) -> usize {
    usize::from(bytes).div_ceil(GRF_BYTES)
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
    let mut homes = SecondaryMap::new();
    // The first register of each place, its length, and the position from which it is free.
    let mut places: Vec<(usize, usize, u32)> = Vec::new();
    for victim in victims {
        let (length, span) = (registers(program.regs[victim].bytes), &liveness.0[victim].span);
        let free = places.iter().position(|&(_, size, since)| size == length && since < span.start);
        let index = free.unwrap_or_else(|| {
            places.push((*spill_bytes as usize / GRF_BYTES, length, 0));
            *spill_bytes += (length * GRF_BYTES) as u32;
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
        end = end.max(home + registers(program.regs[reg].bytes));
    }
    if end > 0 {
        rewrite(program, &homes, |_| false);
    }
    (end * GRF_BYTES) as u32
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
    let Program { blocks, regs, header, .. } = program;
    for block in blocks {
        let insts = std::mem::take(&mut block.insts);
        let mut writer =
            SpillRewriter { insts: &mut block.insts, regs, header: *header, recent: Vec::new() };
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
    header: Reg,
    /// The oldest first.
    recent: Vec<Mirror>,
}

impl SpillRewriter<'_> {
    /// The scratch registers that the instruction touches. The view then counts from their start.
    fn locate(&self, inst: &Inst, view: &mut View, home: usize) -> Range<usize> {
        let touched = match inst.kind {
            Kind::Alu { .. } | Kind::Macro(..) => {
                usize::from(view.offset) / GRF_BYTES
                    ..registers(view.skip(inst.channels.count - 1).offset + 1)
            }
            _ => 0..registers(self.regs[view.reg].bytes),
        };
        view.offset -= (touched.start * GRF_BYTES) as u16;
        home + touched.start..home + touched.end
    }

    fn stand_in(&mut self, spilled: Reg, place: &Range<usize>) -> Reg {
        self.regs.push(RegData { bytes: (place.len() * GRF_BYTES) as u16, ..self.regs[spilled] })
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

    /// The header of a message whose offsets count from this register of the scratch space.
    fn header_from(&mut self, first: usize) -> View {
        let own = View::new(self.header, 4, Type::UD);
        if first == 0 {
            return own;
        }
        let reg = self.regs.push(RegData { fixed: None, ..self.regs[self.header] });
        let moved = View { reg, ..own };
        let base = View { stride: 0, ..moved.skip(SCRATCH_DWORD) }.into();
        let sources = [base, Operand::dword((first * GRF_BYTES) as i32)];
        self.insts.extend([
            Inst {
                kills: true,
                ..Inst::new(Kind::MOV, WHOLE_REGISTER, moved.into(), &[own.into()])
            },
            Inst::new(Kind::alu(AluOp::Add), Channels::SCALAR, base, &sources),
        ]);
        moved
    }

    fn transfer(&mut self, access: Access, reg: Reg, place: Range<usize>) {
        let mut next = place.start;
        while next < place.end {
            let count = 1 << (place.end - next).ilog2().min(2);
            let offset = next % MESSAGE_REACH;
            let header = self.header_from(next - offset).into();
            let kind = Kind::Send(Message::Scratch {
                access,
                offset: offset as u16,
                registers: count as u8,
            });
            let data = View::new(reg, 4, Type::UD).shifted((next - place.start) * GRF_BYTES).into();
            self.insts.push(match access {
                Access::Read => Inst {
                    kills: next == place.start,
                    ..Inst::new(kind, WHOLE_REGISTER, data, &[header])
                },
                Access::Write => Inst::new(kind, WHOLE_REGISTER, Operand::NONE, &[header, data]),
            });
            next += count;
        }
    }
}
