//! Messages to and from the 32-bit descriptors of `send`.

use crate::bits::{Field, Word, bit, bits};
use crate::{Access::*, *};

const SURFACE: Field = bits(7, 0);
const KIND: Field = bits(18, 14);
const HEADER: Field = bit(19);
const RESPONSE_LENGTH: Field = bits(24, 20);
const PAYLOAD_LENGTH: Field = bits(28, 25);

const SURFACE_STATE: u32 = 251;
const BINDLESS: u32 = 252;
const LOCAL: u32 = 254;
const STATELESS: u32 = 255;
const STATELESS_INCOHERENT: u32 = 253;
const GATEWAY_END: u32 = 0;
const GATEWAY_BARRIER: u32 = 4;
const END: u32 = 0x10;
/// The dword of `a0` from which [`Platform::send`] takes the offset of a surface state.
pub const SURFACE_STATE_DWORD: u8 = 2;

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

/// All that a `send` tells its unit, whether it is in the instruction or in `a0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    pub unit: Unit,
    pub bits: u32,
    /// The registers in the second run of the payload.
    pub tail_length: u8,
    pub(crate) extended: u32,
    /// What a message that names a surface state adds to the states' base, and to its addresses.
    pub(crate) surface_state: u32,
    pub(crate) offset: i32,
}

impl Send {
    /// `address` gives a dword of `a0`.
    pub fn resolve(&self, address: impl Fn(u8) -> u32) -> Descriptor {
        let mut all = Descriptor::plain(self.unit, self.descriptor.unwrap_or_else(|| address(0)));
        all.extended = match self.extended {
            Extended::Immediate(bits) => bits,
            Extended::Register { dword } | Extended::SurfaceState { dword, .. } => address(dword),
        };
        // Surface states have 64 bytes.
        (all.surface_state, all.offset) = match self.extended {
            Extended::SurfaceState { offset, .. } => (all.extended & !0x3F, offset),
            _ => (all.extended >> 12 << 6, 0),
        };
        all.tail_length = match (self.tail, self.extended) {
            (Tail::Joined(_), _) => 0,
            (_, Extended::Register { .. }) => (all.extended >> 6 & 0x1F) as u8,
            (Tail::Split { length, .. }, _) => length,
        };
        all
    }
}

impl Platform {
    /// The instruction that sends a message, with its data in `tail`. `None` if the units have no such
    /// message. The offset of a surface state must be put in [`SURFACE_STATE_DWORD`] of `a0` first.
    pub fn send(
        &self,
        message: Message,
        response: Option<u8>,
        payload: u8,
        tail: Option<u8>,
    ) -> Option<Send> {
        let descriptor = Descriptor::new(self, message)?;
        let (length, offset) = (descriptor.tail_length, descriptor.offset);
        let extended = match message {
            Message::Lsc(Lsc { surface: Surface::Bindless(_) | Surface::State(_), .. }) => {
                (offset << 15 >> 15 == offset)
                    .then_some(Extended::SurfaceState { dword: SURFACE_STATE_DWORD, offset })?
            }
            _ => Extended::Immediate(descriptor.extended),
        };
        Some(Send {
            response,
            response_type: Type::UD,
            payload,
            tail: tail.map_or(Tail::Joined(Type::UD), |register| Tail::Split { register, length }),
            unit: descriptor.unit,
            descriptor: Some(descriptor.bits),
            extended,
            end_of_thread: message == Message::EndOfThread,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown message {:#010x} to the {}", .0.bits, .0.unit.name())]
pub struct UnknownMessage(pub Descriptor);

impl Descriptor {
    pub(crate) fn plain(unit: Unit, bits: u32) -> Self {
        Self { unit, bits, tail_length: 0, extended: 0, surface_state: 0, offset: 0 }
    }

    fn get(self, field: Field) -> u32 {
        Word(self.bits.into()).get(field)
    }

    pub fn has_header(self) -> bool {
        self.get(HEADER) != 0 && !matches!(self.unit, Unit::Global | Unit::Local | Unit::Typed)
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
    pub fn new(platform: &Platform, message: Message) -> Option<Self> {
        let mut descriptor = match message {
            Message::Lsc(lsc) => lsc::describe_access(lsc)?,
            Message::Block2d(block) => lsc::describe_block(block),
            Message::LscFence(fence) => lsc::describe_fence(fence),
            Message::EndOfThread => Self::plain(platform.end_unit, END),
            _ => {
                let (unit, kind, control) = encode(message)?;
                let mut word = Word(control.into());
                word.set(KIND, kind);
                word.set(HEADER, message.needs_header());
                Self::plain(unit, word.0 as u32)
            }
        };
        let (mut word, lengths) = (Word(descriptor.bits.into()), message.lengths(platform));
        word.set(PAYLOAD_LENGTH, lengths.addresses as u32);
        word.set(RESPONSE_LENGTH, lengths.response as u32);
        (descriptor.bits, descriptor.tail_length) = (word.0 as u32, lengths.data as u8);
        let lanes = if let Message::Lsc(lsc) = message { lsc.lanes } else { 1 };
        let fits = lengths.data.max(lengths.response) < 32;
        (fits && descriptor.message(platform, lanes) == Ok(message)).then_some(descriptor)
    }

    /// `lanes` is the execution size of the `send`.
    pub fn message(self, platform: &Platform, lanes: u8) -> Result<Message, UnknownMessage> {
        let message = match self.unit {
            Unit::Gateway => match self.get(bits(2, 0)) {
                GATEWAY_BARRIER => Some(Message::Barrier),
                GATEWAY_END if platform.end_unit == Unit::Gateway => Some(Message::EndOfThread),
                _ => None,
            },
            Unit::Spawner if platform.end_unit == Unit::Spawner => Some(Message::EndOfThread),
            Unit::DataPort0 | Unit::ConstantCache if platform.has_data_ports => self.port0(),
            Unit::DataPort1 if platform.has_data_ports => self.port1(),
            Unit::Global | Unit::Local | Unit::Typed if platform.has_lsc => {
                self.lsc(platform, lanes)
            }
            _ => None,
        };
        message.ok_or(UnknownMessage(self))
    }

    fn surface(self) -> Surface {
        match self.get(SURFACE) {
            SURFACE_STATE => Surface::State(self.surface_state),
            BINDLESS => Surface::Bindless(self.surface_state),
            LOCAL => Surface::Local,
            STATELESS | STATELESS_INCOHERENT => Surface::General,
            index => Surface::Table(index as u8),
        }
    }

    fn access(self) -> Access {
        if self.get(KIND) & 8 == 0 { Read } else { Write }
    }

    /// The size counts in 16 bytes, or else in 32.
    fn block_bytes(self, is_wide: bool) -> Option<u16> {
        match (self.get(bits(10, 8)), is_wide) {
            (0, false) => Some(16),
            (code @ 2..=4, false) => Some(8 << code),
            (5, false) if self.surface() == Surface::Local => Some(256),
            (code @ 1..=4, true) => Some(16 << code),
            _ => None,
        }
    }

    fn port0(self) -> Option<Message> {
        use port0::*;
        let (access, surface) = (self.access(), self.surface());
        let (lanes, count) = (8 << self.get(bit(8)), 1 << self.get(bits(11, 10)));
        let block = |alignment| {
            let bytes = self.block_bytes(surface == Surface::Local && self.get(bit(13)) != 0)?;
            Some(Message::Block { access, surface, bytes, alignment })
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
                bytes: self.block_bytes(self.get(bits(12, 11)) == 3)?,
                alignment: match self.get(bits(12, 11)) {
                    3 if kind == FLAT_BLOCK_READ => BlockAlignment::Dword,
                    0 | 3 => BlockAlignment::Oword,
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
        _ => STATELESS,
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
            (DataPort1, *kinds.get(op as usize >> 4)?, control | index(surface))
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
        _ => return None,
    })
}
