//! Splits instructions to the widths that the hardware has, checks them, and encodes them.

use crate::allocate::{Allocation, Allocations};
use crate::machine::{Inst, Kind, Label, Operand, Program, View};
use crate::{Error, root};
use gen_isa::gen9::{self, Descriptor};
use gen_isa::*;
use zeolite_ir::{Func, PrimaryMap};

/// The bits of `cr0` that keep the denormals of all three formats.
const KEEP_DENORMALS: u64 = 0x4C0;
/// Branches are never compacted, so that their offsets can be filled in last.
const BRANCH_BYTES: usize = 16;

struct Emitter<'a> {
    allocation: &'a Allocation,
    workarounds: gen9::Workarounds,
    code: Vec<u8>,
    /// Where each call lies, and its link.
    calls: Vec<(usize, &'a Inst, Func, Place)>,
}

pub fn emit(
    programs: &PrimaryMap<Func, Program>,
    allocations: &Allocations,
) -> Result<Vec<u8>, Error> {
    let (workarounds, code, calls) = Default::default();
    let mut emitter = Emitter { allocation: &allocations[root()], workarounds, code, calls };
    let mut entries = PrimaryMap::<Func, usize>::new();
    for (func, program) in programs {
        entries.push(emitter.code.len());
        emitter.allocation = &allocations[func];
        emitter.append(if func == root() { keep_denormals() } else { gen9::thread_switch() })?;
        emitter.function(program)?;
    }
    for (at, inst, callee, link) in std::mem::take(&mut emitter.calls) {
        let call = Jump::call(link, entries[callee] as i32 - at as i32);
        emitter.fill_in(at, inst, Operation::Jump(call))?;
    }
    Ok(emitter.code)
}

fn keep_denormals() -> Instruction {
    let control = Place::arf(Arf::Control);
    let sources = [
        Source::new(control, Region::SCALAR, Type::UD),
        Source::Immediate { ty: Type::UW, bits: KEEP_DENORMALS },
    ];
    let alu = Alu::new(AluOp::Or, Destination::new(control, Type::UD), &sources);
    // The scoreboard does not cover `cr0`, so the thread must let the write finish.
    Instruction {
        hints: Hints { switch: true, ..Hints::default() },
        ..Instruction::new(Channels::SCALAR, Operation::Alu(alu))
    }
}

fn instruction(inst: &Inst, operation: Operation) -> Instruction {
    let predicate =
        inst.predicate.map(|value| Predicate { mode: PredicateMode::Own, invert: !value });
    Instruction { predicate, flag: inst.flag, ..Instruction::new(inst.channels, operation) }
}

fn checked(instruction: Instruction) -> Result<Instruction, Error> {
    gen9::check(&instruction).map_err(|rule| Error::BrokenRule(instruction.into(), rule))?;
    Ok(instruction)
}

impl<'a> Emitter<'a> {
    fn function(&mut self, program: &'a Program) -> Result<(), Error> {
        let (mut starts, mut branches) = (Vec::new(), Vec::new());
        for block in &program.blocks {
            starts.push(self.code.len());
            self.workarounds.start_block();
            for inst in &block.insts {
                if let Some(operation) = self.branch(inst, |_| 0) {
                    branches.push((self.reserve(inst, operation), inst));
                } else if let Some(callee) = inst.callee() {
                    let link = self.destination(inst.destination).place;
                    let at = self.reserve(inst, Operation::Jump(Jump::call(link, 0)));
                    self.calls.push((at, inst, callee, link));
                    self.append(gen9::thread_switch())?;
                } else {
                    self.split(inst)?;
                }
            }
        }
        for (at, inst) in branches {
            let distance = |label| match label {
                Label::Block(block) => starts[block] as i32 - at as i32,
                Label::NextInstruction => BRANCH_BYTES as i32,
            };
            if let Some(operation) = self.branch(inst, distance) {
                self.fill_in(at, inst, operation)?;
            }
        }
        Ok(())
    }

    fn branch(&self, inst: &Inst, distance: impl Fn(Label) -> i32) -> Option<Operation> {
        let (op, jip, uip, branch_control) = match inst.kind {
            Kind::Goto { jip, uip } => (BranchOp::Goto, jip, distance(uip), false),
            Kind::GotoBack(uip) => (BranchOp::Goto, Label::NextInstruction, distance(uip), true),
            Kind::Join { jip } => (BranchOp::Join, jip, 0, false),
            Kind::Jump(target) => {
                return Some(Operation::Jump(Jump::jmpi(distance(target) - BRANCH_BYTES as i32)));
            }
            Kind::Return => {
                let link = Place::Grf(self.byte(inst.sources[0].view()?));
                return Some(Operation::Jump(Jump::ret(link)));
            }
            _ => return None,
        };
        Some(Operation::Branch(Branch { op, jip: distance(jip), uip, branch_control }))
    }

    /// Leaves room for a branch, and returns where.
    fn reserve(&mut self, inst: &Inst, operation: Operation) -> usize {
        self.prepare_for(&instruction(inst, operation));
        self.code.extend([0; BRANCH_BYTES]);
        self.code.len() - BRANCH_BYTES
    }

    fn fill_in(&mut self, at: usize, inst: &Inst, operation: Operation) -> Result<(), Error> {
        let bytes = gen9::encode(&checked(instruction(inst, operation))?);
        self.code[at..at + BRANCH_BYTES].copy_from_slice(&bytes);
        Ok(())
    }

    fn append(&mut self, instruction: Instruction) -> Result<(), Error> {
        let instruction = checked(instruction)?;
        self.prepare_for(&instruction);
        self.encode(&instruction);
        Ok(())
    }

    fn prepare_for(&mut self, next: &Instruction) {
        for workaround in self.workarounds.before(next) {
            self.encode(&workaround);
        }
    }

    fn encode(&mut self, instruction: &Instruction) {
        match gen9::encode_compact(instruction) {
            Some(short) => self.code.extend(short),
            None => self.code.extend(gen9::encode(instruction)),
        }
    }

    /// No operand of an ALU instruction spans more than two registers.
    fn split(&mut self, inst: &Inst) -> Result<(), Error> {
        let all = inst.channels.count;
        let stride = |operand: &Operand| {
            operand
                .view()
                .map_or(operand.ty().bytes(), |view| view.ty.bytes().max(view.stride.into()))
        };
        let widest = inst.sources.iter().chain([&inst.destination]).map(stride).fold(1, usize::max);
        let types = (inst.sources[0].ty(), inst.destination.ty());
        let count = all.min(match inst.kind {
            Kind::Alu { .. } if matches!(types, (Type::HF, Type::F) | (Type::F, Type::HF)) => 8,
            Kind::Alu { op: AluOp::Quotient | AluOp::Remainder, .. } => 8,
            Kind::Alu { .. } | Kind::Gather => (2 * GRF_BYTES / widest) as u8,
            _ => all,
        });
        for skipped in (0..all).step_by(count.into()) {
            let mut piece = Inst {
                channels: Channels { count, first: inst.channels.first + skipped, ..inst.channels },
                ..*inst
            };
            piece.views_mut().for_each(|view| *view = view.skip(skipped));
            if inst.kind == Kind::Gather {
                piece.sources[0] = inst.sources[0];
            }
            self.piece(&piece)?;
        }
        Ok(())
    }

    fn piece(&mut self, inst: &Inst) -> Result<(), Error> {
        let count = inst.channels.count;
        let operation = match inst.kind {
            Kind::Alu { op, saturate, condition } => {
                let sources =
                    inst.sources.map(|source| self.source(source, count, op.arity() == 3));
                let alu = Alu::new(op, self.destination(inst.destination), &sources[..op.arity()]);
                Operation::Alu(Alu { saturate, condition, ..alu })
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
            Kind::Gather => return self.gather(inst),
            Kind::Wait => Operation::Wait,
            _ => return Ok(()),
        };
        self.append(instruction(inst, operation))
    }

    fn byte(&self, view: View) -> u16 {
        self.allocation.places[view.reg] + view.offset
    }

    fn register(&self, operand: Operand) -> Option<u8> {
        operand.view().map(|view| (usize::from(self.byte(view)) / GRF_BYTES) as u8)
    }

    fn destination(&self, operand: Operand) -> Destination {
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

    fn source(&self, operand: Operand, count: u8, ternary: bool) -> Source {
        let view = match operand {
            Operand::View(view) => view,
            Operand::Immediate(ty, bits) => return Source::Immediate { ty, bits },
            Operand::Architecture(place, ty) => return Source::new(place, Region::SCALAR, ty),
        };
        let region = if view.stride == 0 || count == 1 {
            Region::SCALAR
        } else if ternary {
            Region::PACKED
        } else {
            let (width, step) =
                (count.min(GRF_BYTES as u8 / view.stride), view.stride / view.ty.bytes() as u8);
            Region::new(width * step, width, step)
        };
        let View { ty, negate, absolute, .. } = view;
        Source::Register { place: Place::Grf(self.byte(view)), region, ty, negate, absolute }
    }

    fn send(&self, inst: &Inst, message: Message) -> Result<Send, Error> {
        let descriptor = Descriptor::new(message).ok_or(Error::NoSuchMessage(message))?;
        let length = message.lengths().data as u8;
        Ok(Send {
            response: self.register(inst.destination),
            // Sixteen dwords would overstep the two registers that an operand may nominally span.
            response_type: if inst.channels.count == 16 { Type::W } else { Type::UD },
            payload: self.register(inst.sources[0]).unwrap_or(0),
            tail: self
                .register(inst.sources[1])
                .map_or(Tail::Joined(Type::UD), |register| Tail::Split { register, length }),
            unit: descriptor.unit,
            descriptor: Some(descriptor.bits),
            end_of_thread: message == Message::EndOfThread,
        })
    }

    fn gather(&mut self, inst: &Inst) -> Result<(), Error> {
        let count = inst.channels.count;
        let start = inst.sources[0].view().map_or(0, |table| self.byte(table));
        let sources = [
            self.source(inst.sources[1], count, false),
            Source::Immediate { ty: Type::UW, bits: start.into() },
        ];
        let addresses =
            Alu::new(AluOp::Add, Destination::new(Place::arf(Arf::Address), Type::UW), &sources);
        self.append(instruction(inst, Operation::Alu(addresses)))?;
        let region = Region { vertical: (count == 1).then_some(0), ..Region::SCALAR };
        let table = Source::new(Place::Indirect { address: 0, offset: 0 }, region, Type::UD);
        self.append(instruction(
            inst,
            Operation::Alu(Alu::new(AluOp::Mov, self.destination(inst.destination), &[table])),
        ))
    }
}
