//! The first instructions of a thread. They keep their own values in the last register.

use super::{Emitter, unmasked};
use crate::Error;
use crate::allocate::LAST_MESSAGE_REGISTER;
use crate::payload::Payload;
use gen_isa::*;
use std::ops::Range;

/// The longest transposed load.
const MAX_BLOCK_DWORDS: usize = 64;
/// The byte of `r0` that has the thread's number in its group.
const THREAD_BYTE: u16 = 8;

/// What a thread needs to find its scratch space by its slot.
#[derive(Clone, Copy)]
pub struct Scratch {
    /// The index of [`GenSurface::Private`](zeolite_abi::GenSurface::Private).
    pub surface: u8,
    /// The places of the two inputs in the register file.
    pub offset: u16,
    pub pitch: u16,
}

fn scalar(place: Place, ty: Type) -> Source {
    Source::new(place, Region::SCALAR, ty)
}

fn word(value: usize) -> Source {
    Source::Immediate { ty: Type::UW, bits: value as u64 }
}

fn dword(bits: u32) -> Source {
    Source::Immediate { ty: Type::UD, bits: bits.into() }
}

impl Emitter<'_> {
    pub(super) fn start_thread(&mut self, payload: &Payload, gathers: bool) -> Result<(), Error> {
        if self.platform.loads_inputs {
            self.load_inputs(payload)?;
            // Otherwise each masked use of an input would have to wait again.
            if self.platform.is_fused {
                self.drain();
            }
        }
        let control = Place::arf(Arf::Control);
        let bits = self.platform.denormal_bits;
        let bits = u16::try_from(bits).map_or(dword(bits), |bits| word(bits.into()));
        let keep_denormals =
            unmasked(1, AluOp::Or, control, Type::UD, &[scalar(control, Type::UD), bits]);
        // The hardware's scoreboard does not cover `cr0`, so the thread must let the write finish.
        let hints = Hints { switch: self.platform.scoreboard.is_none(), ..Hints::default() };
        self.append(Instruction { hints, ..keep_denormals });
        if gathers && self.platform.has_erratum(Erratum::AddressesOfIdleChannels) {
            self.append(unmasked(16, AluOp::Mov, Place::arf(Arf::Address), Type::UW, &[word(0)]));
        }
        if let Some(scratch) = self.scratch {
            self.find_scratch(scratch);
        }
        Ok(())
    }

    /// A dword of the last register, at a place that suits three sources.
    fn spare(&self, index: usize) -> Place {
        let start = usize::from(LAST_MESSAGE_REGISTER) * self.platform.register_bytes;
        Place::Grf((start + 8 * index) as u16)
    }

    fn compute(&mut self, op: AluOp, to: Place, sources: &[Source]) -> Source {
        self.append(unmasked(1, op, to, Type::UD, sources));
        scalar(to, Type::UD)
    }

    fn load_inputs(&mut self, payload: &Payload) -> Result<(), Error> {
        let (common, own) = (payload.input_registers(), payload.thread_registers());
        if common.is_empty() && own.is_empty() {
            return Ok(());
        }
        let size = self.platform.register_bytes;
        let start =
            self.compute(AluOp::And, self.spare(0), &[scalar(Place::Grf(0), Type::UD), dword(!63)]);
        let before = (!own.is_empty()).then(|| {
            let thread = scalar(Place::Grf(THREAD_BYTE), Type::UB);
            self.compute(AluOp::Mul, self.spare(1), &[thread, word(own.len() * size)])
        });
        self.load_registers(common.clone(), start, None, 0)?;
        self.load_registers(own, start, before, common.len() * size)
    }

    /// From the sum of `start`, which is first in the last register, `more` and `offset`.
    fn load_registers(
        &mut self,
        mut registers: Range<usize>,
        start: Source,
        more: Option<Source>,
        mut offset: usize,
    ) -> Result<(), Error> {
        let (platform, dwords) = (self.platform, self.platform.register_dwords());
        while !registers.is_empty() {
            let (first, count) = (
                registers.start as u8,
                (MAX_BLOCK_DWORDS / dwords).min(1 << registers.len().ilog2()),
            );
            // The reply replaces its own address.
            let address = match more {
                None if offset == 0 => LAST_MESSAGE_REGISTER,
                _ => first,
            };
            let place = platform.register(first);
            match more {
                Some(more) => _ = self.compute(AluOp::Add3, place, &[start, more, word(offset)]),
                None if offset > 0 => _ = self.compute(AluOp::Add, place, &[start, word(offset)]),
                None => {}
            }
            let message = Message::Lsc(Lsc {
                op: LscOp::Load,
                surface: Surface::General,
                lanes: 1,
                data: DataSize::D32,
                elements: Elements::Transposed((count * dwords) as u8),
                offset: 0,
                cache: Cache::CACHED,
            });
            let send = platform.send(message, Some(first), address, None);
            let send = send.ok_or(Error::NoSuchMessage(message))?;
            self.append(Instruction::new(Channels::SCALAR, Operation::Send(send)));
            registers.start += count;
            offset += count * platform.register_bytes;
        }
        Ok(())
    }

    /// Leaves its offset in the private window at the start of the last register.
    fn find_scratch(&mut self, Scratch { offset, pitch, .. }: Scratch) {
        let [base, slot, field] = [0, 1, 2].map(|index| self.spare(index));
        let mut position = 0;
        for (register, bits) in self.platform.thread_slot {
            let (whole, mask) =
                (scalar(Place::arf(*register), Type::UD), (1 << bits.end) - (1 << bits.start));
            let to = if position == 0 { slot } else { field };
            let part = self.compute(AluOp::And, to, &[whole, word(mask)]);
            if position != bits.start {
                let op = if position > bits.start { AluOp::Shl } else { AluOp::Shr };
                self.compute(op, to, &[part, word(position.abs_diff(bits.start).into())]);
            }
            if position > 0 {
                self.compute(AluOp::Or, slot, &[scalar(slot, Type::UD), part]);
            }
            position += bits.end - bits.start;
        }
        let [offset, pitch] = [offset, pitch].map(|byte| scalar(Place::Grf(byte), Type::UD));
        self.compute(AluOp::Mad, base, &[offset, pitch, scalar(slot, Type::UW)]);
    }
}
