//! How the values of lock-step code change from one lane to the next.

use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// Lane `n` holds lane 0's value plus `n * stride`, in its low `exact_bits` bits.
///
/// So a 32-bit index that was extended is exact in 32 bits: it is off only where it wrapped. With
/// few exact bits or none the stride is a guess, which is worth a test before a gather.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Affine {
    pub stride: i64,
    /// 64 if the whole value is exact, whatever its type.
    pub exact_bits: u32,
    /// Low bits that are zero in lane 0.
    zeros: u32,
}

impl Affine {
    const UNIFORM: Self = Self { stride: 0, exact_bits: 64, zeros: 0 };
    const LANE: Self = Self { stride: 1, exact_bits: 64, zeros: 64 };

    fn guess(stride: i64) -> Self {
        Self { stride, exact_bits: 0, zeros: 0 }
    }

    pub fn is_exact(self) -> bool {
        self.exact_bits == 64
    }

    /// Exact in fewer bits than an index has.
    pub fn is_guess(self) -> bool {
        self.exact_bits < 32
    }

    pub fn is_uniform(self) -> bool {
        self.is_exact() && self.stride == 0
    }

    /// What covers both, if they have one stride.
    pub fn meet(self, other: Self) -> Option<Self> {
        (self.stride == other.stride).then(|| self.combine(other, self.stride))
    }

    fn exact_in(self, bits: u32) -> Self {
        Self { exact_bits: self.exact_bits.min(bits), ..self }
    }

    fn combine(self, other: Self, stride: i64) -> Self {
        Self { stride, zeros: self.zeros.min(other.zeros), ..self.exact_in(other.exact_bits) }
    }

    fn times(self, factor: i64) -> Self {
        let shift = factor.trailing_zeros();
        let exact_bits = if self.exact_bits == 0 { 0 } else { (self.exact_bits + shift).min(64) };
        let zeros = (self.zeros + shift).min(64);
        Self { stride: self.stride.wrapping_mul(factor), exact_bits, zeros }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Lattice {
    /// Undefined so far, so it fits any stride.
    #[default]
    Open,
    Affine(Affine),
    Scattered,
}

pub struct Strides {
    states: SecondaryMap<Value, Lattice>,
    lanes: u32,
}

impl Strides {
    /// `SubGroupLocalId` must be the only built-in that varies, and there must be no slots.
    pub fn new(f: &Function, cfg: &Cfg, lanes: u32) -> Self {
        Self::with_params(f, cfg, lanes, &[])
    }

    /// For a called function, with what is known of its first parameters. Others are uniform.
    pub fn with_params(f: &Function, cfg: &Cfg, lanes: u32, params: &[Option<Affine>]) -> Self {
        Self::solve(f, cfg, lanes, params, |builtin| builtin == Builtin::SubGroupLocalId)
    }

    /// Takes the given built-ins for the lane's number. Outside lock-step code this is an estimate.
    pub fn along(
        f: &Function,
        cfg: &Cfg,
        lanes: u32,
        counts_lanes: impl Fn(Builtin) -> bool,
    ) -> Self {
        Self::solve(f, cfg, lanes, &[], counts_lanes)
    }

    fn solve(
        f: &Function,
        cfg: &Cfg,
        lanes: u32,
        params: &[Option<Affine>],
        counts_lanes: impl Fn(Builtin) -> bool,
    ) -> Self {
        let mut this = Self { states: SecondaryMap::with_capacity(f.values.len()), lanes };
        for (value, inst) in &f.values {
            if let Op::Const(bits) = inst.op {
                this.states[value] =
                    Lattice::Affine(Affine { zeros: bits.trailing_zeros(), ..Affine::UNIFORM });
            }
        }
        let known = params.iter().copied().chain(std::iter::repeat(Some(Affine::UNIFORM)));
        for (&param, affine) in f.params().iter().zip(known) {
            this.states[param] = affine.map_or(Lattice::Scattered, Lattice::Affine);
        }
        for sweep in 0.. {
            let mut changed = false;
            for &block in &cfg.order {
                for &inst in &f.blocks[block].insts {
                    this.states[inst] = match f.op(inst) {
                        Op::Builtin(builtin) if counts_lanes(builtin) => {
                            Lattice::Affine(Affine::LANE)
                        }
                        _ => this.derive(f, inst).map_or(Lattice::Scattered, Lattice::Affine),
                    };
                }
                for edge in f.blocks[block].terminator.edges() {
                    let backwards = cfg.position(edge.target) <= cfg.position(block);
                    for (&arg, &param) in edge.args.iter().zip(&f.blocks[edge.target].params) {
                        changed |= this.meet(param, arg, sweep > 1) && backwards;
                    }
                }
            }
            if !changed {
                break;
            }
        }
        this
    }

    /// `None` if the lanes follow no known stride.
    pub fn affine(&self, value: Value) -> Option<Affine> {
        match self.states[value] {
            _ if self.lanes == 1 => Some(Affine::UNIFORM),
            Lattice::Open => Some(Affine::UNIFORM),
            Lattice::Affine(affine) => Some(affine),
            Lattice::Scattered => None,
        }
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.affine(value).is_some_and(Affine::is_uniform)
    }

    /// Whether a value's lanes rise exactly, and none wraps, be they signed or unsigned.
    pub fn cannot_wrap(&self, f: &Function, value: Value) -> bool {
        let bits = self.affine(value).and_then(|affine| self.lane_bits(affine));
        bits.is_some_and(|bits| bits < f.ty(value).bits())
    }

    /// Weakens a parameter to cover an argument. `hurry` ends a slow descent, one bit per sweep.
    fn meet(&mut self, param: Value, arg: Value, hurry: bool) -> bool {
        let old = self.states[param];
        self.states[param] = match (old, self.states[arg]) {
            (state, Lattice::Open) | (Lattice::Open, state) => state,
            (Lattice::Affine(a), Lattice::Affine(b)) if a.stride == b.stride => {
                let mut affine = a.combine(b, a.stride);
                if hurry && affine != a {
                    affine = if affine.is_exact() {
                        Affine { zeros: 0, ..affine }
                    } else {
                        Affine::guess(a.stride)
                    };
                }
                Lattice::Affine(affine)
            }
            _ => Lattice::Scattered,
        };
        self.states[param] != old
    }

    /// If adding the lanes' offsets to lane 0 carries into no other bit, the bits that they take.
    fn lane_bits(&self, affine: Affine) -> Option<u32> {
        let last = u64::try_from(affine.stride).ok()?.checked_mul(u64::from(self.lanes) - 1)?;
        let bits = 64 - last.leading_zeros();
        (affine.is_exact() && bits <= affine.zeros).then_some(bits)
    }

    /// From the first lane's value to the last one's.
    fn span(&self, affine: Affine) -> u64 {
        affine.stride.unsigned_abs().saturating_mul(u64::from(self.lanes) - 1)
    }

    fn derive(&self, f: &Function, inst: Value) -> Option<Affine> {
        let (op, args) = f.view(inst);
        let affine = match op {
            Op::AnyLane | Op::Ballot | Op::Collective(_, Scan::Reduce, _) => Affine::UNIFORM,
            Op::Shuffle if self.is_uniform(args[1]) => Affine::UNIFORM,
            Op::Load(_) | Op::Atomic(AtomicOp::Load, ..) if self.is_uniform(args[0]) => {
                Affine::UNIFORM
            }
            Op::Check if args[1..].iter().all(|&arg| self.is_uniform(arg)) => Affine::UNIFORM,
            Op::Call(_, attributes) if !attributes.uniform => return None,
            Op::Call(..) | Op::Result(_) if args.iter().all(|&arg| self.is_uniform(arg)) => {
                Affine::UNIFORM
            }
            _ if !op.is_pure() => return None,
            _ => {
                let uniform = args.iter().all(|&arg| self.is_uniform(arg));
                let derived =
                    self.derive_pure(f, inst).filter(|affine| !uniform || affine.is_uniform());
                derived.or(uniform.then_some(Affine::UNIFORM))?
            }
        };
        let ty = f.ty(inst);
        let exact_bits = if affine.exact_bits >= ty.bits() { 64 } else { affine.exact_bits };
        let affine = Affine { stride: ty.signed(affine.stride as u64), exact_bits, ..affine };
        (affine.is_uniform() || ty.is_int() || ty.space().is_some()).then_some(affine)
    }

    fn derive_pure(&self, f: &Function, inst: Value) -> Option<Affine> {
        let (op, args) = f.view(inst);
        if op == Op::Select {
            let (yes, no) = (self.affine(args[1])?, self.affine(args[2])?);
            return match yes.stride == no.stride {
                true if self.is_uniform(args[0]) => Some(yes.combine(no, yes.stride)),
                // Few vectors have lanes on both sides of a test of their ids.
                true if self.compares_affine(f, args[0]) => Some(Affine::guess(yes.stride)),
                _ => guess_from_either(yes, no),
            };
        }
        let (a, from) = (self.affine(*args.first()?)?, f.ty(args[0]));
        match op {
            Op::PtrAdd => self.derive_binary(f, BinOp::Add, a, args[1]),
            Op::Binary(op) if from.is_int() => self.derive_binary(f, op, a, args[1]),
            Op::Unary(UnOp::Abs) if from.is_int() => Some(Affine::guess(a.stride.wrapping_abs())),
            Op::Cast(CastOp::Truncate | CastOp::Space | CastOp::Bits) => Some(a),
            Op::Cast(CastOp::ZeroExtend | CastOp::SignExtend) => {
                let cannot_wrap = self.lane_bits(a).is_some_and(|bits| bits < from.bits());
                Some(if cannot_wrap { a } else { a.exact_in(from.bits()) })
            }
            // A bound that is a multiple of the lanes' span has all of them on one side.
            Op::Compare(Cond::ULt | Cond::SLt) => {
                let bound = self.affine(args[1]).filter(|bound| bound.is_uniform())?;
                (self.lane_bits(a)? <= bound.zeros.min(from.bits() - 1)).then_some(Affine::UNIFORM)
            }
            _ => None,
        }
    }

    fn compares_affine(&self, f: &Function, condition: Value) -> bool {
        let (op, args) = f.view(condition);
        matches!(op, Op::Compare(_)) && args.iter().all(|&arg| self.affine(arg).is_some())
    }

    fn derive_binary(&self, f: &Function, op: BinOp, a: Affine, second: Value) -> Option<Affine> {
        let (b, width) = (self.affine(second)?, f.ty(second).bits());
        let count = |bits: i64| bits as u32 % width;
        match (op, f.as_signed(second)) {
            (BinOp::Add, _) => Some(a.combine(b, a.stride.wrapping_add(b.stride))),
            (BinOp::Sub, _) => Some(a.combine(b, a.stride.wrapping_sub(b.stride))),
            (BinOp::Mul, Some(factor)) => Some(a.times(factor)),
            (BinOp::Shl, Some(bits)) => Some(a.times(1 << count(bits))),
            (BinOp::UShr | BinOp::SShr, Some(bits)) => self.shift_right(a, count(bits), width),
            (BinOp::And, Some(kept)) => {
                // Rounding down to a multiple of more than the lanes span mostly gives one value.
                let rounds = self.span(a).checked_shr(kept.trailing_zeros()) == Some(0);
                self.change_bits(a, !kept as u64, a.zeros.max(b.zeros), width)
                    .or(rounds.then_some(Affine::guess(0)))
            }
            (BinOp::Or | BinOp::Xor, Some(set)) => {
                self.change_bits(a, set as u64, a.zeros.min(b.zeros), width)
            }
            // Fields that are put together by their bits. They seldom overlap.
            (BinOp::Or, None) if (a.stride == 0) != (b.stride == 0) => {
                let (moving, fixed) = if b.stride == 0 { (a, b) } else { (b, a) };
                let is_clear = self.lane_bits(moving).is_some_and(|bits| bits <= fixed.zeros);
                let stride = moving.stride;
                Some(if is_clear { a.combine(b, stride) } else { Affine::guess(stride) })
            }
            (BinOp::Mul, None) if a.is_uniform() && b.is_uniform() => {
                Some(Affine { zeros: (a.zeros + b.zeros).min(64), ..Affine::UNIFORM })
            }
            (BinOp::UMin | BinOp::UMax | BinOp::SMin | BinOp::SMax, _) => guess_from_either(a, b),
            (BinOp::URem | BinOp::SRem | BinOp::And, None) if b.stride == 0 => {
                Some(Affine::guess(a.stride))
            }
            (BinOp::UDiv | BinOp::SDiv | BinOp::UMulHigh | BinOp::SMulHigh, _)
                if b.stride == 0 && a.stride == 1 =>
            {
                Some(Affine::guess(0))
            }
            _ => (a.stride == 0 && b.stride == 0).then_some(Affine::guess(0)),
        }
    }

    fn shift_right(&self, a: Affine, count: u32, width: u32) -> Option<Affine> {
        let zeros = a.zeros.saturating_sub(count);
        let lane_bits = self.lane_bits(a).filter(|&bits| bits < width);
        if lane_bits.is_some_and(|bits| bits <= count) {
            Some(Affine { zeros, ..Affine::UNIFORM })
        } else if a.stride.trailing_zeros() >= count {
            let inexact = a.exact_bits.min(width).saturating_sub(count);
            let exact_bits = if lane_bits.is_some() { 64 } else { inexact };
            Some(Affine { stride: a.stride >> count, exact_bits, zeros })
        } else {
            let span = a.stride.unsigned_abs().saturating_mul(self.lanes.into());
            (span <= 1 << count).then_some(Affine::guess(0))
        }
    }

    /// An operation with a constant that clears, sets or flips the bits of `changed`.
    fn change_bits(&self, a: Affine, changed: u64, zeros: u32, width: u32) -> Option<Affine> {
        // Bits below the stride's lowest are the same in every lane.
        let shared = a.stride.trailing_zeros().min(63);
        let lowest_changed = (changed >> shared << shared).trailing_zeros();
        if self.lane_bits(a).is_some_and(|bits| bits <= lowest_changed && bits < width) {
            Some(Affine { zeros, ..a })
        } else {
            let worth_a_test = self.span(a).checked_shr(lowest_changed).unwrap_or(0) == 0;
            worth_a_test.then_some(Affine { zeros, ..a.exact_in(lowest_changed) })
        }
    }
}

/// A choice per lane between an affine value and a bound, another such value or its own mirror
/// image mostly falls one way.
fn guess_from_either(a: Affine, b: Affine) -> Option<Affine> {
    let stride = match (a.stride, b.stride) {
        (0, stride) | (stride, 0) => stride,
        (a, b) if a == b => a,
        (a, b) if a == b.wrapping_neg() => a.wrapping_abs(),
        _ => 0,
    };
    (stride != 0).then_some(Affine::guess(stride))
}
