//! AVX-512's instructions that take floats apart, scale them, and look them up in registers.

use super::Emitter;
use super::values::LANE_ZERO;
use zeolite_ir::{Op, Table};
use zeolite_llvm::{Operand, Ty};

const REGISTER_BITS: u32 = 512;
const CURRENT_ROUNDING: Operand = Ty::I32.constant(4);
/// From 1 up to 2, without the sign, and NaN for a negative number.
const POSITIVE_SIGNIFICAND: Operand = Ty::I32.constant(0b1100);

impl Emitter<'_> {
    pub fn float_part(&mut self, op: Op, ty: Ty, args: &[Operand]) -> Operand {
        let widest = REGISTER_BITS / ty.elem_bits();
        let suffix = if ty.elem_bits() == 32 { "ps" } else { "pd" };
        if let Op::Lookup(table) = op {
            let [low, high] = self.table_registers(table, ty.with_lanes(widest));
            let name = format!("x86.avx512.vpermi2var.{suffix}.512");
            return self.by_register(args, widest, |e, index| {
                e.w.call(low.ty, &name, &[low, index[0], high])
            });
        }
        let lanes = ty.lanes.next_power_of_two().clamp(widest / 2, widest);
        let instruction = match op {
            Op::Scale => "scalef",
            Op::Exponent => "getexp",
            _ => "getmant",
        };
        let name = format!("x86.avx512.mask.{instruction}.{suffix}.{}", lanes * ty.elem_bits());
        self.by_register(args, lanes, |e, parts| {
            let mut args = parts.to_vec();
            args.extend((op == Op::Significand).then_some(POSITIVE_SIGNIFICAND));
            args.extend([parts[0], Ty::int(lanes.max(8)).constant(u64::MAX)]);
            args.extend((lanes == widest).then_some(CURRENT_ROUNDING));
            e.w.call(parts[0].ty, &name, &args)
        })
    }

    fn table_registers(&mut self, table: &Table, ty: Ty) -> [Operand; 2] {
        let (low, high) = table.0.split_at(ty.lanes as usize);
        let words = ty.to_int();
        [low, high].map(|entries| {
            let entries = entries.iter().map(|&bits| words.scalar().constant(bits).to_string());
            let entries = entries.collect::<Vec<_>>().join(", ");
            self.w.value(ty, format_args!("bitcast {words} <{entries}> to {ty}"))
        })
    }

    /// Applies an instruction of just so many lanes to scalars, or to vectors of any one width.
    pub fn by_register(
        &mut self,
        args: &[Operand],
        lanes: u32,
        mut instruction: impl FnMut(&mut Self, &[Operand]) -> Operand,
    ) -> Operand {
        let own = args[0].ty.lanes;
        let apply = |at| {
            let part = |&arg: &Operand| match own {
                1 => self.w.splat(arg, lanes),
                _ => self.w.permute(arg, (at..at + lanes).map(|lane| lane % own)),
            };
            let parts: Vec<_> = args.iter().map(part).collect();
            instruction(self, &parts)
        };
        let results: Vec<_> = (0..own).step_by(lanes as usize).map(apply).collect();
        match self.w.concatenate(&results) {
            all if own == 1 => self.w.extract(all, LANE_ZERO),
            all if own < all.ty.lanes => self.w.permute(all, 0..own),
            all => all,
        }
    }
}
