//! Finds the branches on a work-item's id that stand around most of a region, such as `id < n`.

use crate::axis;
use std::collections::BTreeSet;
use zeolite_ir::analysis::{Cfg, Dominators, Loops};
use zeolite_ir::*;

#[derive(Default)]
pub struct Guards {
    /// Conditions that are known at the region's start, with the value that whole runs of
    /// work-items give them on the way to most of the work.
    pub usual: Vec<(Value, bool)>,
    /// Values that are known at the start and used in a loop, with the stride that they usually
    /// have, as `id / width` and `id % width` do.
    pub affine: Vec<(Value, i64)>,
    /// No work-item does anything unless its first local id is below this.
    pub bound: Option<Bound>,
}

/// `value + extra`, known at the region's start and the same along a row.
#[derive(Clone, Copy)]
pub struct Bound {
    pub value: Value,
    pub signed: bool,
    pub extra: u64,
}

/// How a value that is known at the region's start changes along a row.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Monotonicity {
    Invariant,
    /// It rises or falls steadily or, for a condition, holds on one stretch.
    Monotonic,
    Arbitrary,
}

impl Guards {
    /// `axis` is the dimension that a row runs along.
    pub fn find(f: &Function, axis: u8) -> Self {
        let cfg = Cfg::new(f);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let monotonicity = monotonicity(f, &cfg, axis);
        let (mut work, mut effects) =
            (SecondaryMap::<Block, u64>::new(), SecondaryMap::<Block, usize>::new());
        for &block in cfg.order.iter().rev() {
            let insts = &f.blocks[block].insts;
            let weight = |&inst: &Value| {
                if f.op(inst).is_pure() { u64::from(monotonicity[inst].is_none()) } else { 4 }
            };
            work[block] +=
                insts.iter().map(weight).sum::<u64>() << (3 * loops.depth(block)).min(24);
            effects[block] += insts.iter().filter(|&&inst| f.op(inst).has_effect()).count();
            if let Some(parent) = dominators.parent(block) {
                work[parent] += work[block];
                effects[parent] += effects[block];
            }
        }

        let strides = axis::strides(f, &cfg, axis);
        let looped = cfg.order.iter().filter(|&&block| loops.depth(block) > 0);
        let late = looped
            .flat_map(|&block| &f.blocks[block].insts)
            .filter(|&&inst| monotonicity[inst].is_none());
        let early = late
            .flat_map(|&inst| f.args(inst))
            .filter(|&&arg| monotonicity[arg] == Some(Monotonicity::Arbitrary));
        let guessed = |&value: &Value| {
            Some((value, strides.affine(value).filter(|affine| affine.is_guess())?.stride))
        };
        let affine: BTreeSet<_> = early.filter_map(guessed).collect();

        let mut guards = Self { affine: affine.into_iter().collect(), ..Self::default() };
        for &block in &cfg.order {
            let Terminator::Branch(condition, edges) = &f.blocks[block].terminator else {
                continue;
            };
            let own =
                |n: usize| Some(edges[n].target).filter(|&to| cfg.predecessors(to) == [block]);
            let [yes, no] = [0, 1].map(|n| own(n).map_or(0, |side| work[side]));
            let holds = yes >= no;
            let Some(side) =
                own(usize::from(!holds)).filter(|_| edges[0].target != edges[1].target)
            else {
                continue;
            };
            if monotonicity[*condition] == Some(Monotonicity::Monotonic)
                && work[side] * 4 >= work[f.entry()]
            {
                guards.usual.push((*condition, holds));
            }
            if axis == 0 && guards.bound.is_none() && effects[side] == effects[f.entry()] {
                guards.bound = bound_from(f, &monotonicity, *condition, holds, 0);
            }
        }
        guards
    }
}

/// `None` for a value that is not known at the start.
fn monotonicity(f: &Function, cfg: &Cfg, axis: u8) -> SecondaryMap<Value, Option<Monotonicity>> {
    use BinOp::*;
    let mut monotonicity = SecondaryMap::with_capacity(f.values.len());
    let constants = f.values.keys().filter(|&value| f.as_const(value).is_some());
    // The last parameter is the frame, which each vector has its own of.
    constants
        .chain(f.params().iter().rev().skip(1).copied())
        .for_each(|value| monotonicity[value] = Some(Monotonicity::Invariant));
    for inst in cfg.insts(f) {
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
fn is_argument_field(f: &Function, address: Value) -> bool {
    let base = match f.view(address) {
        (Op::PtrAdd, &[base, offset]) if f.as_const(offset).is_some() => base,
        _ => address,
    };
    f.ty(base) == Type::Ptr(Space::Argument) && f.params().contains(&base)
}

/// What the first local id is below, where `condition` has the value `holds`.
fn bound_from(
    f: &Function,
    monotonicity: &SecondaryMap<Value, Option<Monotonicity>>,
    condition: Value,
    holds: bool,
    depth: u32,
) -> Option<Bound> {
    let is_id = |value: Value| {
        let wide = match f.view(value) {
            (Op::Cast(CastOp::Truncate), &[wide]) if f.ty(value) == Type::I32 => wide,
            _ => value,
        };
        f.op(wide) == Op::Builtin(Builtin::LocalId(0))
    };
    let (op, &[a, b]) = f.view(condition) else { return None };
    let (id, value, extra) = match (op, holds) {
        (Op::Binary(BinOp::And), true) | (Op::Binary(BinOp::Or), false) if depth < 8 => {
            return [a, b]
                .into_iter()
                .find_map(|part| bound_from(f, monotonicity, part, holds, depth + 1));
        }
        (Op::Compare(Cond::ULt | Cond::SLt), true) => (a, b, 0),
        (Op::Compare(Cond::ULe | Cond::SLe | Cond::Eq), true) | (Op::Compare(Cond::Ne), false) => {
            (a, b, 1)
        }
        (Op::Compare(Cond::ULe | Cond::SLe), false) => (b, a, 0),
        (Op::Compare(Cond::ULt | Cond::SLt), false) => (b, a, 1),
        _ => return None,
    };
    let signed = matches!(op, Op::Compare(Cond::SLt | Cond::SLe));
    (is_id(id) && monotonicity[value] == Some(Monotonicity::Invariant)).then_some(Bound {
        value,
        signed,
        extra,
    })
}
