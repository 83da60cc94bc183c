//! The registers that a thread starts with, or loads first. Only what the code reads is laid out.
//!
//! After `r0` come the inline inputs, if there are any, the thread inputs, and the other inputs.

use crate::machine::{Reg, RegData, View};
use cranelift_entity::PrimaryMap;
use gen_isa::{Platform, Type};
use rustc_hash::FxHashMap;
use std::ops::Range;
use zeolite_abi::{GEN_INLINE_BYTES, GenCode, GenInput, GenThreadInput, PlacedGenInput};

/// The dwords of `r0` that hold the group's id.
pub const GROUP_ID_DWORDS: [u8; 3] = [1, 6, 7];
/// The dword of `r0` whose upper 22 bits locate the thread's scratch space.
pub const SCRATCH_DWORD: u8 = 5;
/// Past this size of the inputs, a constant is made by an instruction instead.
const MAX_BYTES_WITH_LITERALS: usize = 384;

type Regs = PrimaryMap<Reg, RegData>;

/// The layout, which all functions of a kernel share.
pub struct Payload {
    pub thread_inputs: Vec<GenThreadInput>,
    pub inputs: Vec<PlacedGenInput>,
    pub platform: &'static Platform,
    pub lanes: u32,
    offsets: FxHashMap<(GenInput, usize), usize>,
    end: usize,
}

/// One function's names for the payload's registers.
#[derive(Default)]
pub struct PayloadRegs {
    thread_inputs: FxHashMap<GenThreadInput, Reg>,
    /// By their number among the inputs.
    inputs: FxHashMap<usize, Reg>,
}

pub fn new_fixed(regs: &mut Regs, bytes: usize, number: u8) -> Reg {
    regs.push(RegData { bytes: bytes as u16, uniform: true, fixed: Some(number) })
}

impl Payload {
    pub fn new(platform: &'static Platform, lanes: u32) -> Self {
        let (thread_inputs, inputs) = Default::default();
        Self { thread_inputs, inputs, platform, lanes, offsets: FxHashMap::default(), end: 0 }
    }

    fn registers_of(&self, input: GenThreadInput) -> usize {
        let bytes = if input == GenThreadInput::SubGroup { 8 } else { 2 * self.lanes as usize };
        bytes.div_ceil(self.platform.register_bytes)
    }

    pub fn thread_input(
        &mut self,
        regs: &mut Regs,
        own: &mut PayloadRegs,
        input: GenThreadInput,
    ) -> Reg {
        if !self.thread_inputs.contains(&input) {
            self.thread_inputs.push(input);
        }
        let bytes = self.registers_of(input) * self.platform.register_bytes;
        *own.thread_inputs.entry(input).or_insert_with(|| new_fixed(regs, bytes, 0))
    }

    /// Returns the number of its register among those of the inputs, and its offset there.
    fn place(&mut self, input: GenInput, ty: Type) -> (usize, usize) {
        let mut offset = *self.offsets.entry((input, ty.bytes())).or_insert_with(|| {
            let offset = self.end.next_multiple_of(ty.bytes().max(4));
            self.end = offset + ty.bytes();
            self.inputs.push(PlacedGenInput {
                input,
                offset: offset as u16,
                bytes: ty.bytes() as u8,
            });
            offset
        });
        let size = self.platform.register_bytes;
        if self.platform.loads_inputs && offset >= GEN_INLINE_BYTES {
            offset += size - GEN_INLINE_BYTES;
        }
        (offset / size, offset % size)
    }

    pub fn input(
        &mut self,
        regs: &mut Regs,
        own: &mut PayloadRegs,
        input: GenInput,
        ty: Type,
    ) -> View {
        let ((index, byte), size) = (self.place(input, ty), self.platform.register_bytes);
        let reg = own.inputs.entry(index).or_insert_with(|| new_fixed(regs, size, 0));
        View::new(*reg, 0, ty).shifted(byte)
    }

    /// Adds an input that is read before any allocated register is written. Returns its byte offset
    /// in the register file.
    pub fn place_for_start(&mut self, input: GenInput, ty: Type) -> u16 {
        let (index, byte) = self.place(input, ty);
        (self.input_register(index) * self.platform.register_bytes + byte) as u16
    }

    pub fn has_room_for(&self, literal: GenInput, ty: Type) -> bool {
        self.end < MAX_BYTES_WITH_LITERALS || self.offsets.contains_key(&(literal, ty.bytes()))
    }

    pub fn thread_registers(&self) -> Range<usize> {
        let first = 1 + usize::from(self.platform.loads_inputs);
        let count: usize = self.thread_inputs.iter().map(|&input| self.registers_of(input)).sum();
        first..first + count
    }

    /// Those of the inputs that are not inline.
    pub fn input_registers(&self) -> Range<usize> {
        let bytes = match self.platform.loads_inputs {
            true => GenCode::indirect_input_bytes(&self.inputs),
            false => self.end,
        };
        let first = self.thread_registers().end;
        first..first + bytes.div_ceil(self.platform.register_bytes)
    }

    fn input_register(&self, index: usize) -> usize {
        let later = index.checked_sub(self.platform.loads_inputs.into());
        later.map_or(1, |index| self.thread_registers().end + index)
    }

    /// The first register after the payload.
    pub fn end(&self) -> u8 {
        self.input_registers().end as u8
    }

    /// Numbers a function's registers, now that all are known.
    pub fn finish(&self, regs: &mut Regs, own: &PayloadRegs) {
        let mut next = self.thread_registers().start;
        for input in &self.thread_inputs {
            if let Some(&reg) = own.thread_inputs.get(input) {
                regs[reg].fixed = Some(next as u8);
            }
            next += self.registers_of(*input);
        }
        for (&index, &reg) in &own.inputs {
            regs[reg].fixed = Some(self.input_register(index) as u8);
        }
    }
}
