//! A short cut for the instructions that make up most of any kernel: those that need no more than
//! 64 bits of an integer result, and those on singles that the host rounds as the GPU does.

use super::{Unit, fill, integer};
use crate::eu::format::Format;
use gen_isa::{AluOp::*, *};

impl Unit<'_> {
    /// Returns false, having done nothing, for any other instruction.
    pub(super) fn common(&mut self) -> bool {
        let alu = self.alu;
        let all = |test: fn(Type) -> bool| alu.sources().iter().all(|source| test(source.ty()));
        if alu.saturate || alu.condition == Some(Condition::Overflow) {
            false
        } else if all(|ty| ty == Type::F) {
            Format::new(Type::F, self.control).is_the_hosts() && self.common_single()
        } else {
            all(|ty| !ty.is_float()) && !alu.destination.ty.is_float() && self.common_integer()
        }
    }

    /// A source's value in each channel, modulo `2^64`.
    fn wrapping(&self, index: usize) -> impl Fn(u64) -> u64 + use<> {
        let source = self.alu.sources[index];
        let ty = source.ty();
        let (mask, sign) = (ty.mask(), u64::from(ty.is_signed_integer()) << (8 * ty.bytes() - 1));
        let negates = matches!(source, Source::Register { negate: true, .. });
        let (flip, carry) =
            (u64::from(negates).wrapping_neg(), u64::from(negates && !self.alu.op.is_logic()));
        move |bits| ((bits & mask ^ sign).wrapping_sub(sign) ^ flip).wrapping_add(carry)
    }

    fn common_integer(&mut self) -> bool {
        let alu = self.alu;
        let sources = || alu.sources().iter();
        if sources().any(|source| matches!(source, Source::Register { absolute: true, .. })) {
            return false;
        }
        let (x, y, z) = (self.wrapping(0), self.wrapping(1), self.wrapping(2));
        let [first, second, third] = self.sources;
        let a = |lane: usize| x(first[lane % 32]);
        let b = |lane: usize| y(second[lane % 32]);
        let c = |lane: usize| z(third[lane % 32]);
        let ty = alu.sources[0].ty();
        let counts = if ty.bytes() == 8 || alu.destination.ty.bytes() == 8 { 63 } else { 31 };
        let (mask, chosen) = (ty.mask(), self.chosen);
        let results = &mut *self.results;
        match alu.op {
            Mov => fill(results, a),
            Not => fill(results, |at| !a(at)),
            And => fill(results, |at| a(at) & b(at)),
            Or => fill(results, |at| a(at) | b(at)),
            Xor => fill(results, |at| a(at) ^ b(at)),
            Bfn => fill(results, |at| integer::boolean(alu.truth_table, [a(at), b(at), c(at)])),
            Shl => fill(results, |at| a(at) << (b(at) & counts)),
            Shr => fill(results, |at| (a(at) & mask) >> (b(at) & counts)),
            Add => fill(results, |at| a(at).wrapping_add(b(at))),
            Add3 => fill(results, |at| a(at).wrapping_add(b(at)).wrapping_add(c(at))),
            Mul => fill(results, |at| a(at).wrapping_mul(b(at))),
            Mad => fill(results, |at| a(at).wrapping_add(b(at).wrapping_mul(c(at)))),
            Sel if alu.condition.is_none() => {
                fill(results, |at| if chosen >> at & 1 != 0 { a(at) } else { b(at) });
            }
            Cmp if sources().all(|source| source.ty().bytes() < 8) => {
                self.compare(|at| Some((a(at) as i64).cmp(&(b(at) as i64))));
            }
            _ => return false,
        }
        true
    }

    fn common_single(&mut self) -> bool {
        let alu = self.alu;
        let (x, y, z) = (self.modifier(0), self.modifier(1), self.modifier(2));
        let [first, second, third] = self.sources;
        let a = |lane: usize| f32::from_bits(x(first[lane % 32]) as u32);
        let b = |lane: usize| f32::from_bits(y(second[lane % 32]) as u32);
        let c = |lane: usize| f32::from_bits(z(third[lane % 32]) as u32);
        let bits = |value: f32| u64::from(value.to_bits());
        let results = &mut *self.results;
        match (alu.op, alu.destination.ty) {
            (Cmp, _) => self.compare(|at| a(at).partial_cmp(&b(at))),
            (Mov, Type::F) => fill(results, |at| bits(a(at))),
            (Add, Type::F) => fill(results, |at| bits(a(at) + b(at))),
            (Mul, Type::F) => fill(results, |at| bits(a(at) * b(at))),
            (Mad, Type::F) => fill(results, |at| bits(b(at).mul_add(c(at), a(at)))),
            _ => return false,
        }
        true
    }
}
