//! A thread's registers, and the regions through which instructions see them.

use super::{ThreadStart, UNWRITTEN, lanes_of};
use crate::{Fault, Result, ensure};
use gen_isa::*;
use std::ops::Range;

/// The room for each kind of architecture register, after the general ones.
const ARF_BYTES: usize = 64;
/// Eight registers of 64 bytes.
const ACCUMULATOR_WORDS: usize = 256;

/// Calls the instance of a method that is made for the size of a type.
macro_rules! with_size {
    ($ty:expr, $this:ident.$method:ident $arguments:tt) => {
        match $ty.bytes() {
            1 => $this.$method::<1> $arguments,
            2 => $this.$method::<2> $arguments,
            4 => $this.$method::<4> $arguments,
            _ => $this.$method::<8> $arguments,
        }
    };
}

pub struct Registers {
    /// How many general ones there are.
    pub count: usize,
    /// Of each, in bytes.
    pub size: usize,
    bytes: Box<[u8; MAX_GRF_FILE_BYTES + 16 * ARF_BYTES]>,
    pub accumulators: Accumulators,
}

/// An element lies at the first of its 16-bit words, as an integer here keeps more bits than its
/// type has.
pub struct Accumulators(Box<[u64; ACCUMULATOR_WORDS]>);

impl Accumulators {
    /// The element of this type and index in an operand that starts at byte `start`.
    pub fn element(&mut self, start: usize, ty: Type, index: usize) -> &mut u64 {
        &mut self.0[Self::word(start, ty, index)]
    }

    pub fn get(&self, start: usize, ty: Type, index: usize) -> u64 {
        self.0[Self::word(start, ty, index)]
    }

    fn word(start: usize, ty: Type, index: usize) -> usize {
        (start / 2 + index * ty.bytes().div_ceil(2)) % ACCUMULATOR_WORDS
    }
}

fn architecture_offset(kind: Arf, number: u8, byte: u8) -> usize {
    let start = if kind == Arf::Flag { number % 4 * 4 } else { number % 2 * 32 };
    MAX_GRF_FILE_BYTES + kind as usize * ARF_BYTES + usize::from(start) + usize::from(byte)
}

fn widen<const BYTES: usize>(bytes: [u8; BYTES]) -> u64 {
    let mut word = [0; 8];
    word[..BYTES].copy_from_slice(&bytes);
    u64::from_le_bytes(word)
}

impl Registers {
    pub fn new(start: &ThreadStart) -> Self {
        let size = start.platform.register_bytes;
        let mut registers = Self {
            count: start.registers,
            size,
            bytes: Box::new([UNWRITTEN; _]),
            accumulators: Accumulators(Box::new([0; _])),
        };
        let header = start.header.map(u32::to_le_bytes);
        let mut next = 0;
        for part in [header.as_flattened(), start.payload[0], start.payload[1]] {
            registers.bytes[next..][..part.len()].copy_from_slice(part);
            next += part.len().next_multiple_of(size);
        }
        registers.set_architecture(Arf::MessageControl, 0, start.subslice);
        registers.set_architecture(Arf::State, 0, start.id);
        registers.set_architecture(Arf::State, 2, start.channels);
        registers.set_architecture(Arf::Control, 0, start.rounding << 4);
        registers.set_architecture(Arf::Timestamp, 1, 0);
        registers
    }

    #[inline]
    pub fn load(&self, offset: usize, bytes: usize) -> u64 {
        let mut word = [0; 8];
        word[..bytes].copy_from_slice(&self.bytes[offset..offset + bytes]);
        u64::from_le_bytes(word)
    }

    #[inline]
    pub fn store(&mut self, offset: usize, bytes: usize, value: u64) {
        self.bytes[offset..offset + bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
    }

    pub fn file_bytes(&self) -> usize {
        self.count * self.size
    }

    /// The general registers.
    pub fn file(&self) -> &[u8] {
        &self.bytes[..self.file_bytes()]
    }

    pub fn file_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.count * self.size]
    }

    /// A run of general registers.
    pub fn run(&mut self, first: u8, count: usize) -> Result<&mut [u8]> {
        let (start, length) = (usize::from(first) * self.size, count * self.size);
        let run = self.file_mut().get_mut(start..start + length);
        run.ok_or_else(|| Fault::new("a message lies outside the register file"))
    }

    pub fn descriptor(&self, send: &Send) -> Descriptor {
        send.resolve(|dword| self.load(architecture_offset(Arf::Address, 0, 4 * dword), 4) as u32)
    }

    /// The byte of the accumulators at which an operand starts.
    fn accumulator_start(&self, place: Place) -> Option<usize> {
        let Place::Arf { kind: Arf::Accumulator, number, byte } = place else { return None };
        Some(usize::from(number) * self.size + usize::from(byte))
    }

    /// The first dword of an architecture register.
    pub fn architecture(&self, kind: Arf) -> u32 {
        self.load(architecture_offset(kind, 0, 0), 4) as u32
    }

    pub fn dispatch_mask(&self) -> u32 {
        self.load(architecture_offset(Arf::State, 0, 8), 4) as u32
    }

    pub fn set_architecture(&mut self, kind: Arf, dword: u8, value: u32) {
        self.store(architecture_offset(kind, 0, 4 * dword), 4, value.into());
    }

    /// A bit for each of the thread's 32 channels. The second flag of a pair serves both halves.
    pub fn flag(&self, flag: Flag) -> u32 {
        let pair = self.load(architecture_offset(Arf::Flag, flag.0 / 2, 0), 4) as u32;
        if flag.0.is_multiple_of(2) { pair } else { pair >> 16 | pair & 0xFFFF_0000 }
    }

    /// Sets the flag's bits for an instruction's `lanes`.
    pub fn set_flag(&mut self, instruction: &Instruction, lanes: u32, values: u32) {
        let Instruction { flag, channels, .. } = instruction;
        let offset = architecture_offset(Arf::Flag, flag.0 / 2, 0);
        let shift = channels.first | (flag.0 % 2 * 16);
        let pair = self.load(offset, 4) as u32 & !(lanes << shift) | (values & lanes) << shift;
        self.store(offset, 4, pair.into());
    }

    /// Where an operand starts; `row` picks the word of `a0` if each row has its own.
    fn start(&self, place: Place, row: usize) -> usize {
        match place {
            Place::Grf(byte) => byte.into(),
            Place::Arf { kind, number, byte } => architecture_offset(kind, number, byte),
            Place::Indirect { address, offset } => {
                let word = architecture_offset(Arf::Address, 0, 2 * address) + 2 * row;
                (self.load(word, 2) as u16).wrapping_add_signed(offset).into()
            }
        }
    }

    /// Direct operands were checked when they were decoded.
    fn check_indirect(&self, place: Place, offset: usize, ty: Type) -> Result<()> {
        ensure!(
            !matches!(place, Place::Indirect { .. })
                || (offset < self.file_bytes() && offset.is_multiple_of(ty.bytes())),
            "the indirect operand at byte {offset} is misaligned or outside the register file"
        );
        Ok(())
    }

    /// The bytes from the first to the last that an indirect operand has in these channels.
    pub fn reach(&self, place: Place, region: Region, ty: Type, lanes: u32) -> Range<usize> {
        let offsets = || lanes_of(lanes).map(|lane| self.offset(place, region, ty, lane));
        offsets().min().unwrap_or(0)..offsets().max().map_or(0, |last| last + ty.bytes())
    }

    fn offset(&self, place: Place, region: Region, ty: Type, lane: usize) -> usize {
        let row = region.vertical.map_or(lane / usize::from(region.width), |_| 0);
        self.start(place, row) + region.element(lane) * ty.bytes()
    }

    /// The bits that each channel reads, before any modifier. Only those of `lanes` are meant.
    pub fn read(&self, source: Source, lanes: u32, values: &mut [u64]) -> Result<()> {
        let (place, region, ty) = match source {
            Source::Register { place, region, ty, .. } => (place, region, ty),
            Source::Immediate { bits, .. } => {
                values.fill(bits);
                return Ok(());
            }
        };
        if let Place::Grf(start) = place {
            with_size!(ty, self.read_region(start.into(), region, values));
        } else if let Some(start) = self.accumulator_start(place) {
            for lane in lanes_of(lanes) {
                values[lane] = self.accumulators.get(start, ty, region.element(lane)) & ty.mask();
            }
        } else {
            for lane in lanes_of(lanes) {
                let offset = self.offset(place, region, ty, lane);
                self.check_indirect(place, offset, ty)?;
                values[lane] = self.load(offset, ty.bytes());
            }
        }
        Ok(())
    }

    fn read_region<const BYTES: usize>(&self, start: usize, region: Region, values: &mut [u64]) {
        let elements = self.bytes[start..].as_chunks::<BYTES>().0;
        if region == Region::SCALAR {
            values.fill(widen(elements[0]));
        } else if region.vertical == Some(region.width) && region.element(1) == 1 {
            values.iter_mut().zip(elements).for_each(|(value, bytes)| *value = widen(*bytes));
        } else {
            for (lane, value) in values.iter_mut().enumerate() {
                *value = widen(elements[region.element(lane)]);
            }
        }
    }

    pub fn write(&mut self, destination: Destination, lanes: u32, values: &[u64]) -> Result<()> {
        let Destination { place, stride, ty } = destination;
        let stride = usize::from(stride);
        if let Some(start) = self.accumulator_start(place) {
            for lane in lanes_of(lanes) {
                *self.accumulators.element(start, ty, lane * stride) = values[lane];
            }
        } else if let Some(last) = lanes.checked_ilog2()
            && !matches!(place, Place::Arf { kind: Arf::Null, .. })
        {
            let start = self.start(place, 0);
            self.check_indirect(place, start + last as usize * stride * ty.bytes(), ty)?;
            with_size!(ty, self.write_row(start, stride, lanes, values));
        }
        Ok(())
    }

    fn write_row<const BYTES: usize>(
        &mut self,
        start: usize,
        stride: usize,
        lanes: u32,
        values: &[u64],
    ) {
        let elements = self.bytes[start..].as_chunks_mut::<BYTES>().0;
        let narrow = |value: u64| std::array::from_fn(|byte| value.to_le_bytes()[byte]);
        if stride == 1 && lanes.trailing_ones() as usize == values.len() {
            elements.iter_mut().zip(values).for_each(|(bytes, value)| *bytes = narrow(*value));
        } else {
            lanes_of(lanes).for_each(|lane| elements[lane * stride] = narrow(values[lane]));
        }
    }
}
