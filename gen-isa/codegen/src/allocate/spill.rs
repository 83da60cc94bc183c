//! Keeps registers in scratch space: each use loads them, and each write stores them.

use super::liveness::Liveness;
use crate::machine::{Inst, Kind, Operand, Program, Reg, RegData, View};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use gen_isa::{Access, Channels, GRF_BYTES, Message, Type};
use std::ops::Range;

/// What the offset in a scratch message can reach.
const MAX_SPILL_REGISTERS: usize = 4096;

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

pub fn spill(
    program: &mut Program,
    liveness: &Liveness,
    victims: &[Reg],
    spill_bytes: &mut u32,
) -> Result<(), String> {
    let homes = assign_homes(program, liveness, victims, spill_bytes);
    if *spill_bytes as usize > MAX_SPILL_REGISTERS * GRF_BYTES {
        return Err(format!(
            "it keeps too many values at once: {spill_bytes} bytes do not fit the registers"
        ));
    }
    let mut kills = SecondaryMap::<Reg, u32>::new();
    for reg in program.insts().filter(|inst| inst.kills).filter_map(Inst::written) {
        kills[reg] += 1;
    }
    let Program { blocks, regs, header } = program;
    for block in blocks {
        let insts = std::mem::take(&mut block.insts);
        let mut writer = Writer { insts: &mut block.insts, regs, header: *header };
        for mut inst in insts {
            let original = inst;
            for view in inst.sources.iter_mut().filter_map(Operand::view_mut) {
                if let Some(home) = homes[view.reg] {
                    let (stand_in, place) = writer.stand_in(&original, view, home);
                    writer.transfer(Access::Read, stand_in, place);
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
            let only_value = kills[view.reg] == 1 && !liveness.0[view.reg].outlasts_iterations;
            let overwrites = original.kills && (only_value || writer.regs[view.reg].uniform);
            let (stand_in, place) = writer.stand_in(&original, view, home);
            if !overwrites {
                writer.transfer(Access::Read, stand_in, place.clone());
            }
            writer.insts.push(Inst { kills: overwrites, ..inst });
            writer.transfer(Access::Write, stand_in, place);
        }
    }
    Ok(())
}

struct Writer<'a> {
    insts: &'a mut Vec<Inst>,
    regs: &'a mut PrimaryMap<Reg, RegData>,
    header: Reg,
}

impl Writer<'_> {
    /// Points the view at a new register. Returns that, and the scratch registers that it stands for.
    fn stand_in(&mut self, inst: &Inst, view: &mut View, home: usize) -> (Reg, Range<usize>) {
        let touched = match inst.kind {
            Kind::Alu { .. } | Kind::Macro(..) => {
                usize::from(view.offset) / GRF_BYTES
                    ..registers(view.skip(inst.channels.count - 1).offset + 1)
            }
            _ => 0..registers(self.regs[view.reg].bytes),
        };
        view.reg = self
            .regs
            .push(RegData { bytes: (touched.len() * GRF_BYTES) as u16, ..self.regs[view.reg] });
        view.offset -= (touched.start * GRF_BYTES) as u16;
        (view.reg, home + touched.start..home + touched.end)
    }

    fn transfer(&mut self, access: Access, reg: Reg, place: Range<usize>) {
        let header = View::new(self.header, 4, Type::UD).into();
        let mut next = place.start;
        while next < place.end {
            let count = 1 << (place.end - next).ilog2().min(2);
            let kind = Kind::Send(Message::Scratch {
                access,
                offset: next as u16,
                registers: count as u8,
            });
            let data = View::new(reg, 4, Type::UD).shifted((next - place.start) * GRF_BYTES).into();
            let channels = Channels::unmasked(8);
            self.insts.push(match access {
                Access::Read => Inst {
                    kills: next == place.start,
                    ..Inst::new(kind, channels, data, &[header])
                },
                Access::Write => Inst::new(kind, channels, Operand::NONE, &[header, data]),
            });
            next += count;
        }
    }
}
