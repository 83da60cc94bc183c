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

#[derive(Default)]
pub struct Payload {
    pub thread_inputs: Vec<GenThreadInput>,
    pub inputs: Vec<PlacedGenInput>,
    thread_regs: Vec<Reg>,
    input_regs: Vec<Reg>,
    offsets: FxHashMap<(GenInput, usize), usize>,
    end: usize,
}

pub fn new_fixed(regs: &mut Regs, bytes: usize) -> Reg {
    regs.push(RegData {
        bytes: bytes.next_multiple_of(GRF_BYTES) as u16,
        uniform: true,
        fixed: Some(0),
    })
}

impl Payload {
    pub fn thread_input(&mut self, regs: &mut Regs, input: GenThreadInput, lanes: u32) -> Reg {
        let index =
            self.thread_inputs.iter().position(|&known| known == input).unwrap_or_else(|| {
                let bytes = if input == GenThreadInput::SubGroup { 8 } else { 2 * lanes as usize };
                self.thread_inputs.push(input);
                self.thread_regs.push(new_fixed(regs, bytes));
                self.thread_regs.len() - 1
            });
        self.thread_regs[index]
    }

    pub fn input(&mut self, regs: &mut Regs, input: GenInput, ty: Type) -> View {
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
        if offset / GRF_BYTES == self.input_regs.len() {
            self.input_regs.push(new_fixed(regs, GRF_BYTES));
        }
        View::new(self.input_regs[offset / GRF_BYTES], 0, ty).shifted(offset % GRF_BYTES)
    }

    pub fn literal(&mut self, regs: &mut Regs, bits: u64, ty: Type) -> Option<View> {
        let input = GenInput::Literal(bits);
        let fits =
            self.end < MAX_BYTES_WITH_LITERALS || self.offsets.contains_key(&(input, ty.bytes()));
        fits.then(|| self.input(regs, input, ty))
    }

    /// Numbers the registers, now that all are known.
    pub fn finish(&self, regs: &mut Regs) {
        let mut next = 1;
        for &reg in self.thread_regs.iter().chain(&self.input_regs) {
            regs[reg].fixed = Some(next);
            next += (usize::from(regs[reg].bytes) / GRF_BYTES) as u8;
        }
    }
}
