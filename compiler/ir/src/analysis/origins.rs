//! Follows pointers back through offsets, casts, selections and block parameters.

use super::Cfg;
use crate::*;
use smallvec::SmallVec;

impl Function {
    /// The pointer that this one is an offset from, or the same as in another space.
    fn pointer_base(&self, pointer: Value) -> Option<Value> {
        match self.view(pointer) {
            (Op::PtrAdd | Op::Cast(CastOp::Space), &[base, ..]) => Some(base),
            _ => None,
        }
    }

    /// The start of a pointer's chain of offsets and casts. Unlike [`trace_origins`], this stops at
    /// selections and block parameters, and so needs no pass over the function.
    pub fn pointer_root(&self, pointer: Value) -> Value {
        std::iter::successors(Some(pointer), |&p| self.pointer_base(p)).last().unwrap_or(pointer)
    }

    /// A pointer as another of its type and the offsets that are added to that, in order.
    pub fn pointer_steps(&self, mut pointer: Value) -> (Value, Vec<Value>) {
        let mut steps = Vec::new();
        while let (Op::PtrAdd, &[base, step]) = self.view(pointer) {
            steps.push(step);
            pointer = base;
        }
        steps.reverse();
        (pointer, steps)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin<T> {
    /// Not a pointer, or an undefined one.
    #[default]
    None,
    One(T),
    Many,
}

/// For each pointer, the `label` that all its sources share. A pointer with a label of its own is a
/// source; one that has none and is not derived from another could be anything.
pub fn trace_origins<T: Copy + Eq>(
    f: &Function,
    cfg: &Cfg,
    label: impl Fn(Value) -> Option<T>,
) -> SecondaryMap<Value, Origin<T>> {
    let mut origins = SecondaryMap::with_capacity(f.values.len());
    let mut derived = SecondaryMap::<Value, SmallVec<[Value; 2]>>::new();
    let mut work = Vec::new();
    let is_pointer = |value: Value| f.ty(value).space().is_some();
    let mut source = |value: Value| {
        origins[value] = label(value).map_or(Origin::Many, Origin::One);
        work.push(value);
    };
    let leaves = f.values.keys().filter(|&value| f.op(value).is_leaf() && f.op(value) != Op::Undef);
    leaves
        .chain(f.params().iter().copied())
        .filter(|&value| is_pointer(value))
        .for_each(&mut source);
    for &block in &cfg.order {
        for &inst in f.blocks[block].insts.iter().filter(|&&inst| is_pointer(inst)) {
            match (f.pointer_base(inst), f.view(inst)) {
                _ if label(inst).is_some() => source(inst),
                (Some(base), _) => derived[base].push(inst),
                (_, (Op::Select, args)) => {
                    args[1..].iter().for_each(|&arm| derived[arm].push(inst))
                }
                _ => source(inst),
            }
        }
        for edge in f.blocks[block].terminator.edges() {
            let pairs = edge.args.iter().zip(&f.blocks[edge.target].params);
            pairs
                .filter(|(arg, _)| is_pointer(**arg))
                .for_each(|(&arg, &param)| derived[arg].push(param));
        }
    }
    while let Some(value) = work.pop() {
        for &user in &derived[value] {
            let joined = match (origins[user], origins[value]) {
                (old, new) if old == new || old == Origin::None => new,
                _ => Origin::Many,
            };
            if std::mem::replace(&mut origins[user], joined) != joined {
                work.push(user);
            }
        }
    }
    origins
}
