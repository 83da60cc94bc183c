//! Splits instructions to the widths that the hardware has, and gives them their registers.

use super::{Emitter, instruction};
use crate::Error;
use crate::machine::{Inst, Kind, Operand, View, needs_aligned_regions};
use gen_isa::*;

const ADDRESS_WORDS: u8 = 16;

impl Emitter<'_> {
    /// No operand of an ALU instruction spans more than two registers.
    pub(super) fn split(&mut self, inst: &Inst) -> Result<(), Error> {
        let (platform, ty) = (self.platform, inst.destination.ty());
        // Only dwords and narrower integers can be moved to other bytes of a register.
        let moves_across = matches!((inst.destination, inst.sources[0]),
            (Operand::View(to), Operand::View(from)) if !from.is_aligned_with(to, platform))
            && inst.is_raw_move()
            && inst.channels.count > 1
            && needs_aligned_regions(platform, ty, &inst.sources);
        if inst.kind == Kind::MOV && ty.bytes() == 8 && (moves_across || !platform.has_qwords) {
            return (0..2).try_for_each(|index| {
                let sources = inst.sources.map(|source| source.half(index));
                self.split(&Inst { destination: inst.destination.half(index), sources, ..*inst })
            });
        }
        if moves_across {
            let (mut bits, ty) = (*inst, if ty.bytes() == 4 { Type::UD } else { Type::UW });
            bits.views_mut().for_each(|view| view.ty = ty);
            return self.split(&bits);
        }
        let all = inst.channels.count;
        let stride = |operand: &Operand| {
            operand
                .view()
                .map_or(operand.ty().bytes(), |view| view.ty.bytes().max(view.stride.into()))
        };
        let widest = inst.sources.iter().chain([&inst.destination]).map(stride).fold(1, usize::max);
        let types = (inst.sources[0].ty(), inst.destination.ty());
        let (dwords, fitting) =
            (platform.register_dwords() as u8, (2 * platform.register_bytes / widest) as u8);
        let count = all.min(match inst.kind {
            Kind::Alu { .. } if types == (Type::F, Type::HF) && !platform.aligns_regions => dwords,
            Kind::Alu { .. } if types == (Type::HF, Type::F) => {
                self.platform.half_to_single_channels
            }
            Kind::Alu { op: AluOp::Quotient | AluOp::Remainder, .. } | Kind::MultiplyHigh => dwords,
            Kind::Gather => fitting.min(ADDRESS_WORDS),
            Kind::Alu { .. } => fitting,
            _ => all,
        });
        for skipped in (0..all).step_by(count.into()) {
            let mut piece = Inst {
                channels: Channels { count, first: inst.channels.first + skipped, ..inst.channels },
                ..*inst
            };
            piece.views_mut().for_each(|view| *view = view.skip(skipped));
            match inst.kind {
                Kind::Gather => {
                    piece.sources[0] = inst.sources[0];
                    self.gather(&piece);
                }
                Kind::MultiplyHigh => self.multiply_high(&piece),
                _ => self.piece(&piece)?,
            }
        }
        Ok(())
    }

    fn piece(&mut self, inst: &Inst) -> Result<(), Error> {
        let count = inst.channels.count;
        let operation = match inst.kind {
            Kind::Alu { op, saturate, condition } => {
                let sources = [0, 1, 2].map(|index| match op.arity() {
                    3 => self.ternary_source(inst.sources[index], count, index),
                    _ => self.source(inst.sources[index], count),
                });
                let mut destination = self.destination(inst.destination);
                // The rule on packed words applies to the null register too.
                if self.platform.restricts_narrow_integers
                    && destination.place == Place::NULL
                    && matches!(destination.ty, Type::W | Type::UW)
                {
                    destination.stride = 2;
                }
                let alu = Alu::new(op, destination, &sources[..op.arity()]);
                Operation::Alu(Alu { saturate, condition, truth_table: inst.truth_table, ..alu })
            }
            Kind::Dpas { rows, a, b } => {
                let [sums, right, _] = inst.sources.map(|source| self.register(source));
                let ty = inst.destination.ty();
                Operation::Dpas(Dpas {
                    shares_rows: false,
                    depth: 8,
                    rows,
                    destination: (self.register(inst.destination).unwrap_or(0), ty),
                    addend: (sums, ty),
                    b: (right.unwrap_or(0), b),
                    a: (inst.sources[2].view().map_or(0, |left| self.byte(left)), a),
                })
            }
            Kind::Macro(op, extensions) => {
                let operand = |operand: Operand, extension| {
                    let negate = operand.view().is_some_and(|view| view.negate);
                    MacroOperand {
                        register: self.register(operand).unwrap_or(0),
                        extension,
                        negate,
                    }
                };
                Operation::Macro(Macro {
                    op,
                    ty: inst.destination.ty(),
                    destination: operand(inst.destination, extensions[0]),
                    sources: [0, 1, 2]
                        .map(|index| operand(inst.sources[index], extensions[index + 1])),
                })
            }
            Kind::Send(message) => Operation::Send(self.send(inst, message)?),
            Kind::Wait => Operation::Wait,
            _ => return Ok(()),
        };
        self.append_for(inst, operation);
        Ok(())
    }

    pub(super) fn byte(&self, view: View) -> u16 {
        self.allocation.places[view.reg] + view.offset
    }

    fn register(&self, operand: Operand) -> Option<u8> {
        operand
            .view()
            .map(|view| (usize::from(self.byte(view)) / self.platform.register_bytes) as u8)
    }

    pub(super) fn destination(&self, operand: Operand) -> Destination {
        match operand {
            Operand::View(view) => Destination {
                place: Place::Grf(self.byte(view)),
                stride: (view.stride / view.ty.bytes() as u8).max(1),
                ty: view.ty,
            },
            Operand::Architecture(place, ty) => Destination::new(place, ty),
            Operand::Immediate(..) => unreachable!("an immediate is never written"),
        }
    }

    fn ternary_source(&self, operand: Operand, count: u8, index: usize) -> Source {
        let mut source = self.source(operand, count);
        if let Source::Register { region, .. } = &mut source
            && *region != Region::SCALAR
        {
            let step = region.element(1) as u8;
            *region = match (self.platform.has_general_ternaries, index) {
                (false, _) => Region::PACKED,
                (true, 2) => Region::ternary(step, 0),
                (true, _) if step == 1 && self.platform.aligns_regions => Region::ternary(1, 0),
                (true, _) => Region::ternary(8, step),
            };
        }
        source
    }

    fn source(&self, operand: Operand, count: u8) -> Source {
        let view = match operand {
            Operand::View(view) => view,
            Operand::Immediate(ty, bits) => return Source::Immediate { ty, bits },
            Operand::Architecture(place, ty) => return Source::new(place, Region::SCALAR, ty),
        };
        let region = if view.stride == 0 || count == 1 {
            Region::SCALAR
        } else if self.platform.aligns_regions {
            // The only form that these generations' compact instructions have.
            Region::new(view.stride / view.ty.bytes() as u8, 1, 0)
        } else {
            let (width, step) = (
                count.min(self.platform.register_bytes as u8 / view.stride),
                view.stride / view.ty.bytes() as u8,
            );
            Region::new(width * step, width, step)
        };
        let View { ty, negate, absolute, .. } = view;
        Source::Register { place: Place::Grf(self.byte(view)), region, ty, negate, absolute }
    }

    fn send(&self, inst: &Inst, mut message: Message) -> Result<Send, Error> {
        if let (Message::Lsc(lsc), Some(scratch)) = (&mut message, self.scratch)
            && lsc.surface == Surface::General
        {
            lsc.surface = Surface::Table(scratch.surface);
        }
        let [payload, tail] = [0, 1].map(|index| self.register(inst.sources[index]));
        let send = self.platform.send(
            message,
            self.register(inst.destination),
            payload.unwrap_or(0),
            tail,
        );
        Ok(Send {
            // Sixteen dwords would overstep the two registers that an operand may nominally span.
            response_type: if inst.channels.count == 16 { Type::W } else { Type::UD },
            ..send.ok_or(Error::NoSuchMessage(message))?
        })
    }

    /// The accumulator carries the product with the low word from one instruction to the next.
    fn multiply_high(&mut self, inst: &Inst) {
        let [a, b, _] = inst.sources;
        let [a, b, low_word] = [a, b, b.word(0)].map(|one| self.source(one, inst.channels.count));
        let accumulator = Destination::new(Place::arf(Arf::Accumulator), inst.destination.ty());
        let start = Alu::new(AluOp::Mul, accumulator, &[a, low_word]);
        let finish = Alu::new(AluOp::Mach, self.destination(inst.destination), &[a, b]);
        self.append(instruction(inst, Operation::Alu(start)));
        self.append(instruction(inst, Operation::Alu(Alu { write_accumulator: true, ..finish })))
    }

    fn gather(&mut self, inst: &Inst) {
        let count = inst.channels.count;
        let start = inst.sources[0].view().map_or(0, |table| self.byte(table));
        let sources = [
            self.source(inst.sources[1], count),
            Source::Immediate { ty: Type::UW, bits: start.into() },
        ];
        let addresses =
            Alu::new(AluOp::Add, Destination::new(Place::arf(Arf::Address), Type::UW), &sources);
        self.append(instruction(inst, Operation::Alu(addresses)));
        let region = Region { vertical: (count == 1).then_some(0), ..Region::SCALAR };
        let table = Source::new(Place::Indirect { address: 0, offset: 0 }, region, Type::UD);
        self.append(instruction(
            inst,
            Operation::Alu(Alu::new(AluOp::Mov, self.destination(inst.destination), &[table])),
        ))
    }
}
