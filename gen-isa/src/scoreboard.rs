//! The software scoreboard: from Xe-LP on, an instruction names the earlier ones that it waits for.
//!
//! An instruction in the in-order pipe is named by its distance. Messages and math finish in any
//! order, and each carries a token.

use crate::*;
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Scoreboard {
    pub tokens: u8,
    /// An in-order instruction has finished once this many more have started.
    pub depth: usize,
}

/// The longest distance that can be encoded. It covers all earlier instructions too.
pub const MAX_DISTANCE: u8 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waits {
    /// 1 is the latest in-order instruction, and 0 is none.
    pub distance: u8,
    pub token: Option<(TokenUse, u8)>,
}

impl Waits {
    pub const NONE: Self = Self { distance: 0, token: None };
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
}

/// How an instruction finishes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipe {
    InOrder,
    Math,
    Message(Unit),
}

/// Where a [`Footprint`] has `a0`: after the general registers.
pub const ADDRESS_REGISTER: Range<usize> = GRF_BYTES * GRF_COUNT..GRF_BYTES * (GRF_COUNT + 1);

/// The bytes of registers from the first to the last that each operand touches. The hardware
/// orders accesses to flags and accumulators.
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

impl Instruction {
    /// `None` for one that only waits.
    pub fn pipe(&self) -> Option<Pipe> {
        match self.operation {
            Operation::Send(send) => Some(Pipe::Message(send.unit)),
            Operation::Alu(alu) if alu.op.is_math() => Some(Pipe::Math),
            Operation::Sync(_) | Operation::Wait | Operation::Nop => None,
            _ => Some(Pipe::InOrder),
        }
    }

    pub fn needs_token(&self) -> bool {
        matches!(self.pipe(), Some(Pipe::Math | Pipe::Message(_)))
    }

    pub fn footprint(&self) -> Footprint {
        const LINK_BYTES: usize = 8;
        let (mut all, last) = (Footprint::default(), usize::from(self.channels.count) - 1);
        match &self.operation {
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
            Operation::Send(send) => {
                let descriptor = Descriptor { unit: send.unit, bits: send.descriptor.unwrap_or(0) };
                let run = |first: u8, length: usize| {
                    usize::from(first) * GRF_BYTES..(usize::from(first) + length) * GRF_BYTES
                };
                all.sources[0] = run(send.payload, descriptor.payload_length());
                if let Tail::Split { register, length } = send.tail {
                    all.sources[1] = run(register, length.into());
                }
                if send.descriptor.is_none() {
                    all.sources[2] = all.span(Place::arf(Arf::Address), 4);
                }
                if let Some(first) = send.response {
                    all.destination = run(first, descriptor.response_length());
                }
            }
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
}
