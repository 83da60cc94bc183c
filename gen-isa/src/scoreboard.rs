//! The software scoreboard: from Xe-LP on, an instruction names the earlier ones that it waits for.
//!
//! An instruction in an in-order pipe is named by its distance in that pipe. Messages, `dpas` and,
//! before Xe2, math finish in any order, and each carries a token.

use crate::*;
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Scoreboard {
    pub tokens: u8,
    /// With the large register file.
    pub max_tokens: u8,
    /// For each [`InOrder`] pipe: an instruction has finished once this many more have started there.
    /// Zero if there is no such pipe.
    pub depths: [usize; 4],
}

impl Scoreboard {
    pub fn has_pipe(&self, pipe: InOrder) -> bool {
        self.depths[pipe as usize] > 0
    }

    /// Otherwise all in-order instructions count as [`InOrder::Float`].
    pub fn has_several_pipes(&self) -> bool {
        self.has_pipe(InOrder::Integer)
    }
}

coded_enum! {
    /// A pipe whose instructions finish in order.
    InOrder {
        Float = 0 "F",
        Integer = 1 "I",
        Long = 2 "L",
        Math = 3 "M",
    }
}

impl InOrder {
    pub const ALL: [Self; 4] = [Self::Float, Self::Integer, Self::Long, Self::Math];
}

/// The pipes in which a distance counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipes {
    /// See [`Platform::inferred_pipe`]. Xe-LP has no other.
    Inferred,
    All,
    One(InOrder),
}

/// The longest distance that can be encoded. It covers all earlier instructions too.
pub const MAX_DISTANCE: u8 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waits {
    /// 1 is the latest instruction of a pipe, and 0 is none.
    pub distance: u8,
    /// [`Pipes::Inferred`] if there is no distance.
    pub pipes: Pipes,
    pub token: Option<(TokenUse, u8)>,
}

impl Waits {
    pub const NONE: Self = Self { distance: 0, pipes: Pipes::Inferred, token: None };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenUse {
    /// Waits until its last holder has finished, and takes it.
    Take,
    /// Waits until its holder has read its sources.
    Sources,
    /// Waits until its holder has finished.
    Destination,
}

/// An instruction that only waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Synchronize {
    /// For what its [`Waits`] name.
    Nop,
    /// For the sources of the tokens whose bits are set, or of all.
    Sources(Option<u32>),
    Destinations(Option<u32>),
    /// For the named barrier whose number is this immediate or scalar. The first is [`Operation::Wait`].
    Barrier(Source),
}

/// How an instruction finishes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipe {
    InOrder(InOrder),
    /// Math that takes a token.
    Math,
    Systolic,
    Message(Unit),
}

/// Where a [`Footprint`] has `a0`: after the general registers.
pub const ADDRESS_REGISTER: Range<usize> = MAX_GRF_FILE_BYTES..MAX_GRF_FILE_BYTES + 32;

/// The bytes of registers from the first to the last that each operand touches. Flags and
/// accumulators are not listed: the hardware makes a read of one wait for its last write.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub sources: [Range<usize>; 3],
    pub destination: Range<usize>,
    /// Indirect operands read `a0`, and the registers that it leads to, which are not listed.
    pub is_indirect: bool,
    /// It names a state or control register, which only a distance of 1 on both sides protects.
    pub touches_control: bool,
}

impl Footprint {
    fn span(&mut self, place: Place, bytes: usize) -> Range<usize> {
        let start = match place {
            Place::Grf(start) => start.into(),
            Place::Arf { kind: Arf::Address, byte, .. } => {
                ADDRESS_REGISTER.start + usize::from(byte)
            }
            Place::Arf { kind, .. } => {
                self.touches_control |= matches!(kind, Arf::Control | Arf::State);
                return 0..0;
            }
            Place::Indirect { .. } => {
                self.is_indirect = true;
                return 0..0;
            }
        };
        start..start + bytes
    }
}

impl Platform {
    /// The pipe for a type, where there are several.
    fn pipe_for(&self, ty: Type) -> InOrder {
        // Xe2, whose math is in order, has 64-bit integers in its integer pipe.
        let has_long_integers = self.scoreboard.is_some_and(|all| !all.has_pipe(InOrder::Math));
        match ty {
            Type::DF => InOrder::Long,
            Type::Q | Type::UQ if has_long_integers => InOrder::Long,
            _ if ty.is_float() => InOrder::Float,
            _ => InOrder::Integer,
        }
    }

    /// `None` for an instruction that only waits.
    pub fn pipe(&self, instruction: &Instruction) -> Option<Pipe> {
        let has = |pipe| self.scoreboard.is_some_and(|scoreboard| scoreboard.has_pipe(pipe));
        let math = if has(InOrder::Math) { Pipe::InOrder(InOrder::Math) } else { Pipe::Math };
        let in_order = match instruction.operation {
            Operation::Send(send) => return Some(Pipe::Message(send.unit)),
            Operation::Dpas(_) => return Some(Pipe::Systolic),
            Operation::Alu(alu) if alu.op.is_math() => return Some(math),
            Operation::Macro(step) if step.op != MacroOp::Madm => return Some(math),
            Operation::Sync(_) | Operation::Wait | Operation::Nop => return None,
            _ if !has(InOrder::Integer) => InOrder::Float,
            Operation::Alu(alu) => self.pipe_for(alu.destination.ty),
            Operation::Macro(step) => self.pipe_for(step.ty),
            Operation::Branch(_) | Operation::Jump(_) => InOrder::Integer,
        };
        Some(Pipe::InOrder(in_order))
    }

    pub fn needs_token(&self, instruction: &Instruction) -> bool {
        !matches!(self.pipe(instruction), None | Some(Pipe::InOrder(_)))
    }

    /// The pipe that [`Pipes::Inferred`] stands for, which follows from the types of the sources.
    /// `None` if the instruction must name its pipe.
    pub fn inferred_pipe(&self, instruction: &Instruction) -> Option<InOrder> {
        if !self.scoreboard?.has_several_pipes() {
            return Some(InOrder::Float);
        }
        match &instruction.operation {
            Operation::Alu(alu) => alu
                .sources()
                .iter()
                .map(|source| self.pipe_for(source.ty()))
                .max_by_key(|&pipe| pipe as u8),
            Operation::Macro(step) => Some(self.pipe_for(step.ty)),
            Operation::Dpas(dpas) => Some(self.pipe_for(dpas.addend.1)),
            _ => None,
        }
    }

    /// Whether an instruction's bits have room for these waits. Any distance fits by itself, and so
    /// does any token. With a token, a distance can count only in these pipes:
    ///
    /// | Instruction | Xe-LP and Xe-HPG | Xe2 |
    /// |---|---|---|
    /// | A message | All (inferred on Xe-LP) | All, float or integer |
    /// | Another that takes a token | The inferred one | The inferred one |
    /// | One that waits for a destination | The inferred one | The inferred one, or all |
    /// | One that waits for sources | None | The inferred one |
    pub fn holds_waits(&self, instruction: &Instruction, waits: Waits) -> bool {
        if self.scoreboard.is_none() {
            return waits == Waits::NONE;
        }
        let has_pipes = match waits.pipes {
            Pipes::Inferred => waits.distance == 0 || self.inferred_pipe(instruction).is_some(),
            Pipes::All | Pipes::One(_) => waits.distance > 0,
        };
        has_pipes && xe::waits::encode(self, instruction, waits).is_some()
    }

    /// A descriptor in `a0` counts as one of no registers.
    pub fn footprint(&self, instruction: &Instruction) -> Footprint {
        const LINK_BYTES: usize = 8;
        let (mut all, last) = (Footprint::default(), usize::from(instruction.channels.count) - 1);
        let size = self.register_bytes;
        match &instruction.operation {
            Operation::Alu(alu) => {
                for (index, source) in alu.sources().iter().enumerate() {
                    if let Source::Register { place, region, ty, .. } = *source {
                        all.sources[index] =
                            all.span(place, (region.element(last) + 1) * ty.bytes());
                    }
                }
                let Destination { place, stride, ty } = alu.destination;
                all.destination = all.span(place, (last * usize::from(stride) + 1) * ty.bytes());
            }
            Operation::Macro(step) => {
                let whole = |operand: &MacroOperand| {
                    let start = usize::from(operand.register) * size;
                    start..start + (last + 1) * step.ty.bytes()
                };
                for (index, source) in step.sources[..step.op.arity()].iter().enumerate() {
                    all.sources[index] = whole(source);
                }
                all.destination = whole(&step.destination);
            }
            Operation::Sync(Synchronize::Barrier(Source::Register { place, ty, .. })) => {
                all.sources[0] = all.span(*place, ty.bytes());
            }
            Operation::Dpas(dpas) => {
                let [destination, sources @ ..] = dpas.operands(self);
                (all.destination, all.sources) = (destination, sources);
            }
            Operation::Send(send) => all = self.message_footprint(send, send.resolve(|_| 0)),
            Operation::Jump(jump) => {
                let source = if jump.op == JumpOp::Return { jump.origin } else { jump.target };
                if let Source::Register { place, .. } = source {
                    let bytes = if jump.op == JumpOp::Return { LINK_BYTES } else { 4 };
                    all.sources[0] = all.span(place, bytes);
                }
                all.destination = all.span(jump.link.place, LINK_BYTES);
            }
            _ => {}
        }
        all
    }

    pub fn message_footprint(&self, send: &Send, descriptor: Descriptor) -> Footprint {
        let (mut all, size) = (Footprint::default(), self.register_bytes);
        let run =
            |first: u8, length| usize::from(first) * size..(usize::from(first) + length) * size;
        all.sources[0] = run(send.payload, descriptor.payload_length());
        if let Tail::Split { register, .. } = send.tail {
            all.sources[1] = run(register, descriptor.tail_length.into());
        }
        if send.descriptor.is_none() || !matches!(send.extended, Extended::Immediate(_)) {
            all.sources[2] = ADDRESS_REGISTER;
        }
        if let Some(first) = send.response {
            all.destination = run(first, descriptor.response_length());
        }
        all
    }
}
