//! How the values that are known at a region's start change along a row of work-items.

use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// With at most this slope, a row's values span less than [`MAX_ROW_SPAN`].
const MAX_SLOPE: u64 = 1 << 12;
pub const MAX_ROW_SPAN: i64 = MAX_SLOPE as i64 * zeolite_abi::CPU_MAX_GROUP_SIZE as i64;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Monotonicity {
    Invariant,
    /// It rises or falls steadily or, for a condition, holds on one stretch.
    Monotonic,
    Arbitrary,
}

/// `None` for a value that is not known at the start. `axis` is the dimension that a row runs along.
pub fn monotonicity(
    f: &Function,
    cfg: &Cfg,
    loaded: &[Value],
    axis: u8,
) -> SecondaryMap<Value, Option<Monotonicity>> {
    use BinOp::*;
    let mut monotonicity = SecondaryMap::with_capacity(f.values.len());
    let constants = f.values.keys().filter(|&value| f.as_const(value).is_some());
    // The last parameter is the frame, which each vector has its own of.
    constants
        .chain(f.params().iter().rev().skip(1).copied())
        .for_each(|value| monotonicity[value] = Some(Monotonicity::Invariant));
    for inst in cfg.insts(f) {
        if loaded.contains(&inst) {
            monotonicity[inst] = Some(Monotonicity::Invariant);
            continue;
        }
        let (op, args) = f.view(inst);
        let of_args: Option<Vec<Monotonicity>> =
            args.iter().map(|&arg| monotonicity[arg]).collect();
        let Some(of_args) = of_args else { continue };
        let moving = of_args.iter().filter(|&&kind| kind != Monotonicity::Invariant).count();
        let monotonic = !of_args.contains(&Monotonicity::Arbitrary);
        monotonicity[inst] = match op {
            Op::Builtin(Builtin::LocalId(d) | Builtin::GlobalId(d)) if d == axis => {
                Some(Monotonicity::Monotonic)
            }
            Op::Builtin(Builtin::SubGroupLocalId | Builtin::SubGroupId | Builtin::SubGroupSize) => {
                Some(Monotonicity::Arbitrary)
            }
            Op::Load(_) => is_argument_field(f, args[0]).then_some(Monotonicity::Invariant),
            _ if !op.is_pure() => None,
            _ if moving == 0 => Some(Monotonicity::Invariant),
            Op::Binary(And | Or | Xor) if monotonic && f.ty(inst) == Type::Bool => {
                Some(Monotonicity::Monotonic)
            }
            Op::Binary(Add | Sub | Mul | Shl)
            | Op::Cast(CastOp::Truncate | CastOp::SignExtend | CastOp::ZeroExtend)
            | Op::Compare(Cond::ULt | Cond::ULe | Cond::SLt | Cond::SLe)
                if monotonic && moving == 1 =>
            {
                Some(Monotonicity::Monotonic)
            }
            _ => Some(Monotonicity::Arbitrary),
        };
    }
    monotonicity
}

/// Such an address is valid on every path.
pub fn is_argument_field(f: &Function, address: Value) -> bool {
    let base = match f.view(address) {
        (Op::PtrAdd, &[base, offset]) if f.as_const(offset).is_some() => base,
        _ => address,
    };
    f.ty(base) == Type::Ptr(Space::Argument) && f.params().contains(&base)
}

/// What an integer gains from one work-item of a row to the next, as long as nothing that is
/// extended on the way to it wraps.
#[derive(Clone, Default)]
pub struct Slopes(SecondaryMap<Value, Option<i64>>);

impl Slopes {
    /// Knows only the values that do not change.
    pub fn new(monotonicity: &SecondaryMap<Value, Option<Monotonicity>>) -> Self {
        let mut slopes = Self::default();
        for (value, &kind) in monotonicity.iter() {
            slopes.0[value] = (kind == Some(Monotonicity::Invariant)).then_some(0);
        }
        slopes
    }

    pub fn get(&self, value: Value) -> Option<i64> {
        self.0[value]
    }

    pub fn moves(&self, value: Value) -> bool {
        self.0[value].is_some_and(|slope| slope != 0)
    }

    /// Takes `value` to be the same as `other`.
    pub fn equate(&mut self, value: Value, other: Value) {
        self.0[value] = self.0[other];
    }

    pub fn fix(&mut self, value: Value) {
        self.0[value] = Some(0);
    }

    /// Finds an instruction's slope from those of its operands.
    pub fn derive(&mut self, f: &Function, inst: Value, axis: u8) {
        let (op, args) = f.view(inst);
        if op.is_pure() && !args.is_empty() && args.iter().all(|&arg| self.0[arg] == Some(0)) {
            self.fix(inst);
        } else if self.0[inst].is_none() && matches!(f.ty(inst), Type::I32 | Type::I64) {
            let is_usable = |slope: &i64| (1..=MAX_SLOPE).contains(&slope.unsigned_abs());
            self.0[inst] = self.slope_of(f, inst, axis).filter(is_usable);
        }
    }

    fn slope_of(&self, f: &Function, inst: Value, axis: u8) -> Option<i64> {
        use BinOp::*;
        match f.view(inst) {
            (Op::Builtin(Builtin::LocalId(d) | Builtin::GlobalId(d)), _) if d == axis => Some(1),
            (Op::Binary(Add), &[a, b]) => Some(self.0[a]? + self.0[b]?),
            (Op::Binary(Sub), &[a, b]) => Some(self.0[a]? - self.0[b]?),
            (Op::Binary(Mul), &[a, b]) => self.0[a]?.checked_mul(f.as_signed(b)?),
            (Op::Binary(Shl), &[a, b]) => Some(self.0[a]? << f.as_const(b).filter(|&n| n < 32)?),
            (Op::Cast(CastOp::Truncate | CastOp::SignExtend | CastOp::ZeroExtend), &[a]) => {
                self.0[a]
            }
            _ => None,
        }
    }
}
