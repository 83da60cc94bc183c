//! Messages to and from the 32-bit descriptors of `send`.

use crate::bits::{Field, Word, bit, bits};
use crate::{Access::*, *};

const SURFACE: Field = bits(7, 0);
const KIND: Field = bits(18, 14);
const HEADER: Field = bit(19);
const RESPONSE_LENGTH: Field = bits(24, 20);
const PAYLOAD_LENGTH: Field = bits(28, 25);

const LOCAL: u32 = 254;
const STATELESS: u32 = 255;
const STATELESS_INCOHERENT: u32 = 253;
const GATEWAY_BARRIER: u32 = 4;
const SPAWNER_END: u32 = 0x10;

/// Message kinds of data port 0.
mod port0 {
    pub const BLOCK_READ: u32 = 0x00;
    pub const UNALIGNED_BLOCK_READ: u32 = 0x01;
    pub const DWORD_READ: u32 = 0x03;
    pub const BYTE_READ: u32 = 0x04;
    pub const FENCE: u32 = 0x07;
    pub const BLOCK_WRITE: u32 = 0x08;
    pub const DWORD_WRITE: u32 = 0x0B;
    pub const BYTE_WRITE: u32 = 0x0C;
    pub const SCRATCH_READ: u32 = 0x10;
    pub const SCRATCH_WRITE: u32 = 0x18;
}

/// Message kinds of data port 1. In both ports, bit 3 tells a write from its read.
mod port1 {
    pub const UNTYPED_READ: u32 = 0x01;
    pub const ATOMIC: u32 = 0x02;
    pub const UNTYPED_WRITE: u32 = 0x09;
    pub const FLAT_READ: u32 = 0x10;
    pub const FLAT_UNTYPED_READ: u32 = 0x11;
    pub const FLAT_ATOMIC: u32 = 0x12;
    pub const FLAT_BLOCK_READ: u32 = 0x14;
    pub const FLAT_BLOCK_WRITE: u32 = 0x15;
    pub const FLAT_UNTYPED_WRITE: u32 = 0x19;
    pub const FLAT_WRITE: u32 = 0x1A;
    pub const FLOAT_ATOMIC: u32 = 0x1B;
    pub const FLAT_FLOAT_ATOMIC: u32 = 0x1D;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    pub unit: Unit,
    pub bits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown message {:#010x} to the {}", .0.bits, .0.unit.name())]
pub struct UnknownMessage(pub Descriptor);

impl Descriptor {
    fn get(self, field: Field) -> u32 {
        Word(self.bits.into()).get(field)
    }

    pub fn has_header(self) -> bool {
        self.get(HEADER) != 0
    }

    /// The registers in the first run of the payload.
    pub fn payload_length(self) -> usize {
        self.get(PAYLOAD_LENGTH) as usize
    }

    pub fn response_length(self) -> usize {
        self.get(RESPONSE_LENGTH) as usize
    }

    /// Describes a message whose data, if any, goes in the tail of a split send. `None` if the
    /// units have no such message.
    pub fn new(message: Message) -> Option<Self> {
        let (unit, kind, control) = encode(message)?;
        let mut word = Word(control.into());
        let lengths = message.lengths();
        word.set(KIND, kind);
        word.set(HEADER, message.needs_header());
        word.set(PAYLOAD_LENGTH, lengths.addresses as u32);
        word.set(RESPONSE_LENGTH, lengths.response as u32);
        let descriptor = Self { unit, bits: word.0 as u32 };
        (descriptor.message() == Ok(message)).then_some(descriptor)
    }

    pub fn message(self) -> Result<Message, UnknownMessage> {
        let message = match self.unit {
            Unit::Gateway => (self.get(bits(2, 0)) == GATEWAY_BARRIER).then_some(Message::Barrier),
            Unit::Spawner => Some(Message::EndOfThread),
            Unit::DataPort0 | Unit::ConstantCache => self.port0(),
            Unit::DataPort1 => self.port1(),
            Unit::Sampler => None,
        };
        message.ok_or(UnknownMessage(self))
    }

    fn surface(self) -> Surface {
        match self.get(SURFACE) {
            LOCAL => Surface::Local,
            STATELESS | STATELESS_INCOHERENT => Surface::General,
            index => Surface::Table(index as u8),
        }
    }

    fn access(self) -> Access {
        if self.get(KIND) & 8 == 0 { Read } else { Write }
    }

    fn block_bytes(self) -> Option<u16> {
        [Some(16), None, Some(32), Some(64), Some(128)]
            .get(self.get(bits(10, 8)) as usize)
            .copied()?
    }

    fn port0(self) -> Option<Message> {
        use port0::*;
        let (access, surface) = (self.access(), self.surface());
        let (lanes, count) = (8 << self.get(bit(8)), 1 << self.get(bits(11, 10)));
        let block = |alignment| {
            Some(Message::Block { access, surface, bytes: self.block_bytes()?, alignment })
        };
        match self.get(KIND) {
            BLOCK_READ | BLOCK_WRITE => block(BlockAlignment::Oword),
            UNALIGNED_BLOCK_READ => block(BlockAlignment::Dword),
            BYTE_READ | BYTE_WRITE if count <= 4 => {
                Some(Message::Scattered { access, surface, lanes, shape: Shape::Bytes(count) })
            }
            DWORD_READ | DWORD_WRITE => {
                Some(Message::Scattered { access, surface, lanes, shape: Shape::Dwords(1) })
            }
            FENCE => Some(Message::Fence {
                commit: self.get(bit(13)) != 0,
                local: surface == Surface::Local,
            }),
            SCRATCH_READ.. => Some(Message::Scratch {
                access,
                offset: self.get(bits(11, 0)) as u16,
                registers: 1 << self.get(bits(13, 12)),
            }),
            _ => None,
        }
    }

    fn port1(self) -> Option<Message> {
        use port1::*;
        let kind = self.get(KIND);
        let flat = kind >= FLAT_READ && kind != FLOAT_ATOMIC;
        let surface = match (flat, self.surface()) {
            (true, Surface::General) => Surface::Flat,
            (true, _) => return None,
            (false, surface) => surface,
        };
        let access = self.access();
        match kind {
            UNTYPED_READ | UNTYPED_WRITE | FLAT_UNTYPED_READ | FLAT_UNTYPED_WRITE => {
                let lanes = [None, Some(16), Some(8), None][self.get(bits(13, 12)) as usize]?;
                let shape = Shape::Components(!self.get(bits(11, 8)) as u8 & 0xF);
                Some(Message::Scattered { access, surface, lanes, shape })
            }
            FLAT_READ | FLAT_WRITE => {
                let shapes = [Shape::Bytes, Shape::Dwords, Shape::Qwords];
                let shape = shapes.get(self.get(bits(9, 8)) as usize)?(1 << self.get(bits(11, 10)));
                Some(Message::Scattered { access, surface, lanes: 8 << self.get(bit(12)), shape })
            }
            ATOMIC | FLAT_ATOMIC | FLOAT_ATOMIC | FLAT_FLOAT_ATOMIC => {
                let float = if kind >= FLOAT_ATOMIC { 0x10 } else { 0 };
                let op = AtomicOp::from_code(float + self.get(bits(11, 8)))?;
                let size = self.get(bit(12));
                let (lanes, bytes) = if flat { (8, 4 << size) } else { (16 >> size, 4) };
                Some(Message::Atomic { op, surface, lanes, bytes, returns: self.get(bit(13)) != 0 })
            }
            FLAT_BLOCK_READ | FLAT_BLOCK_WRITE => Some(Message::Block {
                access: if kind == FLAT_BLOCK_READ { Read } else { Write },
                surface,
                bytes: self.block_bytes()?,
                alignment: match self.get(bits(12, 11)) {
                    0 => BlockAlignment::Oword,
                    1 => BlockAlignment::Dword,
                    _ => return None,
                },
            }),
            _ => None,
        }
    }
}

/// The unit, the kind, and the bits below the kind. The caller decodes these again, which weeds
/// out sizes that have no encoding.
fn encode(message: Message) -> Option<(Unit, u32, u32)> {
    use Unit::{DataPort0, DataPort1};
    let index = |surface| match surface {
        Surface::Table(index) => u32::from(index),
        Surface::Local => LOCAL,
        Surface::General | Surface::Flat => STATELESS,
    };
    let pick = |access, read, write| if access == Read { read } else { write };
    Some(match message {
        Message::Scattered { access, surface, lanes, shape } => {
            let wide = u32::from(lanes == 16);
            let flat = |sub_kind: u32, count: u8| {
                let control = wide << 12 | count.checked_ilog2()? << 10 | sub_kind << 8;
                Some((DataPort1, pick(access, port1::FLAT_READ, port1::FLAT_WRITE), control))
            };
            let (unit, kind, control) = match (surface, shape) {
                (_, Shape::Components(mask)) => {
                    let kind = match surface {
                        Surface::Flat => {
                            pick(access, port1::FLAT_UNTYPED_READ, port1::FLAT_UNTYPED_WRITE)
                        }
                        _ => pick(access, port1::UNTYPED_READ, port1::UNTYPED_WRITE),
                    };
                    (DataPort1, kind, (2 - wide) << 12 | u32::from(!mask & 0xF) << 8)
                }
                (Surface::Flat, Shape::Bytes(count)) => flat(0, count)?,
                (Surface::Flat, Shape::Dwords(count)) => flat(1, count)?,
                (Surface::Flat, Shape::Qwords(count)) => flat(2, count)?,
                (_, Shape::Bytes(count)) => {
                    let kind = pick(access, port0::BYTE_READ, port0::BYTE_WRITE);
                    (DataPort0, kind, count.checked_ilog2()? << 10 | wide << 8)
                }
                _ => return None,
            };
            (unit, kind, control | index(surface))
        }
        Message::Atomic { op, surface, lanes, bytes, returns } => {
            let (kinds, size) = match surface {
                Surface::Flat => ([port1::FLAT_ATOMIC, port1::FLAT_FLOAT_ATOMIC], bytes == 8),
                _ => ([port1::ATOMIC, port1::FLOAT_ATOMIC], lanes == 8),
            };
            let control = u32::from(returns) << 13 | u32::from(size) << 12 | (op as u32 & 0xF) << 8;
            (DataPort1, kinds[op as usize >> 4], control | index(surface))
        }
        Message::Block { access, surface, bytes, alignment } => {
            let size = if bytes == 16 { 0 } else { (bytes / 8).checked_ilog2()? };
            let control = size << 8 | index(surface);
            let unaligned = alignment == BlockAlignment::Dword;
            if surface == Surface::Flat {
                let kind = pick(access, port1::FLAT_BLOCK_READ, port1::FLAT_BLOCK_WRITE);
                (DataPort1, kind, u32::from(unaligned) << 11 | control)
            } else {
                let read = if unaligned { port0::UNALIGNED_BLOCK_READ } else { port0::BLOCK_READ };
                (DataPort0, pick(access, read, port0::BLOCK_WRITE), control)
            }
        }
        Message::Scratch { access, offset, registers } => {
            let kind = pick(access, port0::SCRATCH_READ, port0::SCRATCH_WRITE);
            (DataPort0, kind, registers.checked_ilog2()? << 12 | u32::from(offset))
        }
        Message::Fence { commit, local } => {
            (DataPort0, port0::FENCE, u32::from(commit) << 13 | if local { LOCAL } else { 0 })
        }
        Message::Barrier => (Unit::Gateway, 0, GATEWAY_BARRIER),
        Message::EndOfThread => (Unit::Spawner, 0, SPAWNER_END),
    })
}
