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
    pub lines: Vec<(Value, i64)>,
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
enum Course {
    Level,
    /// It rises or falls steadily or, for a condition, holds on one stretch.
    Steady,
    Erratic,
}

impl Guards {
    /// `axis` is the dimension that a row runs along.
    pub fn find(f: &Function, axis: u8) -> Self {
        let cfg = Cfg::new(f);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let courses = courses(f, &cfg, axis);
        let (mut work, mut effects) =
            (SecondaryMap::<Block, u64>::new(), SecondaryMap::<Block, usize>::new());
        for &block in cfg.order.iter().rev() {
            let insts = &f.blocks[block].insts;
            let weight = |&inst: &Value| {
                if f.op(inst).is_pure() { u64::from(courses[inst].is_none()) } else { 4 }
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
            .filter(|&&inst| courses[inst].is_none());
        let early = late
            .flat_map(|&inst| f.args(inst))
            .filter(|&&arg| courses[arg] == Some(Course::Erratic));
        let guessed = |&value: &Value| {
            Some((value, strides.line(value).filter(|line| line.is_guess())?.stride))
        };
        let lines: BTreeSet<_> = early.filter_map(guessed).collect();

        let mut guards = Self { lines: lines.into_iter().collect(), ..Self::default() };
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
            if courses[*condition] == Some(Course::Steady) && work[side] * 4 >= work[f.entry()] {
                guards.usual.push((*condition, holds));
            }
            if axis == 0 && guards.bound.is_none() && effects[side] == effects[f.entry()] {
                guards.bound = bound_from(f, &courses, *condition, holds, 0);
            }
        }
        guards
    }
}

/// `None` for a value that is not known at the start.
fn courses(f: &Function, cfg: &Cfg, axis: u8) -> SecondaryMap<Value, Option<Course>> {
    use BinOp::*;
    let mut courses = SecondaryMap::with_capacity(f.values.len());
    let constants = f.values.keys().filter(|&value| f.as_const(value).is_some());
    // The last parameter is the frame, which each SIMD value has its own of.
    constants
        .chain(f.params().iter().rev().skip(1).copied())
        .for_each(|value| courses[value] = Some(Course::Level));
    for inst in cfg.insts(f) {
        let (op, args) = f.view(inst);
        let of_args: Option<Vec<Course>> = args.iter().map(|&arg| courses[arg]).collect();
        let Some(of_args) = of_args else { continue };
        let moving = of_args.iter().filter(|&&course| course != Course::Level).count();
        let steady = !of_args.contains(&Course::Erratic);
        courses[inst] = match op {
            Op::Builtin(Builtin::LocalId(d) | Builtin::GlobalId(d)) if d == axis => {
                Some(Course::Steady)
            }
            Op::Builtin(Builtin::SubGroupLocalId | Builtin::SubGroupId | Builtin::SubGroupSize) => {
                Some(Course::Erratic)
            }
            Op::Load(_) => is_argument_field(f, args[0]).then_some(Course::Level),
            _ if !op.is_pure() => None,
            _ if moving == 0 => Some(Course::Level),
            Op::Binary(And | Or | Xor) if steady && f.ty(inst) == Type::Bool => {
                Some(Course::Steady)
            }
            Op::Binary(Add | Sub | Mul | Shl)
            | Op::Cast(CastOp::Truncate | CastOp::SignExtend | CastOp::ZeroExtend)
            | Op::Compare(Cond::ULt | Cond::ULe | Cond::SLt | Cond::SLe)
                if steady && moving == 1 =>
            {
                Some(Course::Steady)
            }
            _ => Some(Course::Erratic),
        };
    }
    courses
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
    courses: &SecondaryMap<Value, Option<Course>>,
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
                .find_map(|part| bound_from(f, courses, part, holds, depth + 1));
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
    (is_id(id) && courses[value] == Some(Course::Level)).then_some(Bound { value, signed, extra })
}
