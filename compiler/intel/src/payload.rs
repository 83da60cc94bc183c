//! The registers that a thread starts with. Only what the code reads is laid out.

use crate::machine::{Reg, RegData, View};
use cranelift_entity::PrimaryMap;
use gen_isa::{GRF_BYTES, Type};
use rustc_hash::FxHashMap;
use zeolite_abi::{GenInput, GenThreadInput, PlacedGenInput};

/// The dwords of `r0` that hold the group's id.
pub const GROUP_ID_DWORDS: [u8; 3] = [1, 6, 7];
/// The dword of `r0` whose upper 22 bits locate the thread's scratch space.
pub const SCRATCH_DWORD: u8 = 5;
/// Past this size of the inputs, a constant is made by an instruction instead.
const MAX_BYTES_WITH_LITERALS: usize = 12 * GRF_BYTES;

type Regs = PrimaryMap<Reg, RegData>;

/// The layout, which all functions of a kernel share.
pub struct Payload {
    pub thread_inputs: Vec<GenThreadInput>,
    pub inputs: Vec<PlacedGenInput>,
    lanes: u32,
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

pub fn new_fixed(regs: &mut Regs, bytes: usize) -> Reg {
    regs.push(RegData {
        bytes: bytes.next_multiple_of(GRF_BYTES) as u16,
        uniform: true,
        fixed: Some(0),
    })
}

impl Payload {
    pub fn new(lanes: u32) -> Self {
        let (thread_inputs, inputs) = Default::default();
        Self { thread_inputs, inputs, lanes, offsets: FxHashMap::default(), end: 0 }
    }

    fn registers_of(&self, input: GenThreadInput) -> usize {
        let bytes = if input == GenThreadInput::SubGroup { 8 } else { 2 * self.lanes as usize };
        bytes.div_ceil(GRF_BYTES)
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
        let bytes = self.registers_of(input) * GRF_BYTES;
        *own.thread_inputs.entry(input).or_insert_with(|| new_fixed(regs, bytes))
    }

    pub fn input(
        &mut self,
        regs: &mut Regs,
        own: &mut PayloadRegs,
        input: GenInput,
        ty: Type,
    ) -> View {
        let offset = *self.offsets.entry((input, ty.bytes())).or_insert_with(|| {
            let offset = self.end.next_multiple_of(ty.bytes().max(4));
            self.end = offset + ty.bytes();
            self.inputs.push(PlacedGenInput {
                input,
                offset: offset as u16,
                bytes: ty.bytes() as u8,
            });
            offset
        });
        let reg =
            own.inputs.entry(offset / GRF_BYTES).or_insert_with(|| new_fixed(regs, GRF_BYTES));
        View::new(*reg, 0, ty).shifted(offset % GRF_BYTES)
    }

    pub fn has_room_for(&self, literal: GenInput, ty: Type) -> bool {
        self.end < MAX_BYTES_WITH_LITERALS || self.offsets.contains_key(&(literal, ty.bytes()))
    }

    /// The first register after the payload.
    pub fn end(&self) -> u8 {
        let per_thread: usize =
            self.thread_inputs.iter().map(|&input| self.registers_of(input)).sum();
        (1 + per_thread + self.end.div_ceil(GRF_BYTES)) as u8
    }

    /// Numbers a function's registers, now that all are known.
    pub fn finish(&self, regs: &mut Regs, own: &PayloadRegs) {
        let mut next = 1;
        for input in &self.thread_inputs {
            if let Some(&reg) = own.thread_inputs.get(input) {
                regs[reg].fixed = Some(next as u8);
            }
            next += self.registers_of(*input);
        }
        for (&index, &reg) in &own.inputs {
            regs[reg].fixed = Some((next + index) as u8);
        }
    }
}
