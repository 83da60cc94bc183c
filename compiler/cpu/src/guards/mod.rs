//! Finds the tests of a work-item's id that whole runs of work-items pass alike: guards such as
//! `id < n`, and the clamps and special cases at the edges of a stencil.

mod conditions;
mod early_loads;
mod edges;
mod slopes;

pub use conditions::{Comparison, Condition, Division, Divisor, Relation};
pub use early_loads::early_loads;
pub use slopes::{MAX_ROW_SPAN, Slopes, is_argument_field};

use crate::axis;
use conditions::conjuncts;
use slopes::{Monotonicity, monotonicity};
use std::collections::{BTreeMap, BTreeSet};
use zeolite_ir::analysis::{Cfg, Dominators, Loops};
use zeolite_ir::*;

/// Each costs a few scalar instructions for every row.
const MAX_ASSUMPTIONS: usize = 32;
const MAX_NEEDED: usize = 8;

/// All of these are known at the region's start.
#[derive(Default)]
pub struct Guards {
    /// What most work-items find, each after those that it depends on.
    pub usual: Vec<Assumption>,
    /// Where all of `usual` holds.
    pub usual_slopes: Slopes,
    /// Usual values of conditions that cannot be solved for a position, so each vector tests them.
    pub tested: Vec<(Value, bool)>,
    /// Values that are used in a loop, with the stride that they usually have, as `id / width` and
    /// `id % width` do. Each vector tests these too.
    pub affine: Vec<(Value, i64)>,
    /// No work-item does anything unless it meets these.
    pub needed: Vec<Condition>,
    pub slopes: Slopes,
}

/// Where `condition` holds, `value` is `outcome`.
#[derive(Clone, Copy)]
pub struct Assumption {
    pub value: Value,
    pub outcome: Outcome,
    pub condition: Condition,
}

#[derive(Clone, Copy)]
pub enum Outcome {
    Bool(bool),
    Operand(Value),
    /// What it was where the stretch began.
    Fixed,
    /// This operand, less the high bits that it had there.
    LowBits(Value),
}

/// A branch, by the side of it that has more work.
struct Branch {
    condition: Value,
    holds: bool,
    /// That side has much of the region's work.
    is_guard: bool,
    /// It has all of the region's effects.
    is_needed: bool,
}

impl Guards {
    /// `axis` is the dimension that a row runs along. `row_length` is zero if it is not known.
    /// The `loaded` values are known at the start; see [`early_loads`].
    pub fn find(f: &Function, loaded: &[Value], axis: u8, lanes: u32, row_length: u64) -> Self {
        let cfg = Cfg::new(f);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let kinds = monotonicity(f, &cfg, loaded, axis);
        let branches = weigh_branches(f, &cfg, &dominators, &loops, &kinds);

        let mut guards = Self { slopes: Slopes::new(&kinds), ..Self::default() };
        guards.usual_slopes = guards.slopes.clone();
        cfg.insts(f).for_each(|inst| guards.slopes.derive(f, inst, axis));
        let edges = edges::Edges::new(f, &cfg, lanes.into(), row_length);
        let mut usual = guards.straighten_indices(f, &cfg, axis, &edges);
        let mut wanted = BTreeMap::new();
        for branch in &branches {
            guards.add_branch(f, &kinds, branch, &mut wanted);
        }
        guards.needed.truncate(MAX_NEEDED);
        for branch in &branches {
            for (value, holds) in edges.away_from_edge(&guards.usual_slopes, branch) {
                wanted.entry(value).or_insert(holds);
            }
        }
        for (value, holds) in wanted.into_iter().take(MAX_ASSUMPTIONS) {
            let condition = Condition::of(f, &guards.usual_slopes, value, holds);
            let outcome = Outcome::Bool(holds);
            usual.extend(
                condition.map(|condition| (value, Assumption { value, outcome, condition })),
            );
        }
        guards.usual = cfg.insts(f).filter_map(|inst| usual.remove(&inst)).collect();
        guards.affine = guessed_strides(f, &cfg, &loops, axis, &kinds);
        guards.affine.retain(|&(value, _)| guards.usual_slopes.get(value).is_none());
        guards
    }

    /// Whether the code for whole vectors would gain nothing by these assumptions.
    pub fn are_trivial(&self) -> bool {
        let is_trivial = |usual: &Assumption| {
            use Condition::*;
            matches!(
                usual.condition,
                Fixed(..) | SameQuotient(Division { divisor: Divisor::PowerOfTwo(_), .. })
            )
        };
        !self.has_vector_tests() && self.usual.iter().all(is_trivial)
    }

    pub fn has_vector_tests(&self) -> bool {
        !self.tested.is_empty() || !self.affine.is_empty()
    }

    /// Whether a row may have several usual stretches.
    pub fn has_quotients(&self) -> bool {
        self.usual.iter().any(|usual| matches!(usual.condition, Condition::SameQuotient(_)))
    }

    fn add_branch(
        &mut self,
        f: &Function,
        kinds: &SecondaryMap<Value, Option<Monotonicity>>,
        branch: &Branch,
        wanted: &mut BTreeMap<Value, bool>,
    ) {
        let parts = conjuncts(f, branch.condition, branch.holds);
        let solve = |slopes| -> Vec<_> {
            parts.iter().map(|&(value, holds)| Condition::of(f, slopes, value, holds)).collect()
        };
        let (exact, conditions) = (solve(&self.slopes), solve(&self.usual_slopes));
        if branch.is_needed {
            self.needed.extend(exact.into_iter().flatten());
        }
        let picks_one = conditions.iter().flatten().any(|condition| {
            matches!(condition, Condition::Moving(Comparison { relation: Relation::Equal, .. }))
        });
        if !branch.is_guard || picks_one {
            return;
        }
        for (&(value, holds), condition) in parts.iter().zip(conditions) {
            match condition {
                // It may be a mode, which the launch has either way.
                Some(Condition::Fixed(..)) if !branch.is_needed => {}
                Some(_) => _ = wanted.entry(value).or_insert(holds),
                None if kinds[value] == Some(Monotonicity::Monotonic)
                    && self.tested.iter().all(|&(other, _)| other != value) =>
                {
                    self.tested.push((value, holds));
                }
                None => {}
            }
        }
    }

    /// Finds the clamps and the divisions, and the slopes that indices have without them.
    fn straighten_indices(
        &mut self,
        f: &Function,
        cfg: &Cfg,
        axis: u8,
        edges: &edges::Edges,
    ) -> BTreeMap<Value, Assumption> {
        let (slopes, mut usual) = (&mut self.usual_slopes, BTreeMap::new());
        for value in cfg.insts(f) {
            slopes.derive(f, value, axis);
            let found = edges.unclamped(slopes, value).or_else(|| edges.within_row(slopes, value));
            let Some(assumption) = found.filter(|_| usual.len() < MAX_ASSUMPTIONS) else {
                continue;
            };
            match assumption.outcome {
                Outcome::Operand(operand) | Outcome::LowBits(operand) => {
                    slopes.equate(value, operand)
                }
                Outcome::Fixed | Outcome::Bool(_) => slopes.fix(value),
            }
            usual.insert(value, assumption);
        }
        usual
    }
}

fn weigh_branches(
    f: &Function,
    cfg: &Cfg,
    dominators: &Dominators,
    loops: &Loops,
    kinds: &SecondaryMap<Value, Option<Monotonicity>>,
) -> Vec<Branch> {
    let (mut work, mut effects) =
        (SecondaryMap::<Block, u64>::new(), SecondaryMap::<Block, usize>::new());
    for &block in cfg.order.iter().rev() {
        let insts = &f.blocks[block].insts;
        let weight =
            |&inst: &Value| if f.op(inst).is_pure() { u64::from(kinds[inst].is_none()) } else { 4 };
        work[block] += insts.iter().map(weight).sum::<u64>() << (3 * loops.depth(block)).min(24);
        effects[block] += insts.iter().filter(|&&inst| f.op(inst).has_effect()).count();
        if let Some(parent) = dominators.parent(block) {
            work[parent] += work[block];
            effects[parent] += effects[block];
        }
    }
    let weigh = |&block: &Block| {
        let Terminator::Branch(condition, edges) = &f.blocks[block].terminator else {
            return None;
        };
        let own = |n: usize| Some(edges[n].target).filter(|&to| cfg.predecessors(to) == [block]);
        let [yes, no] = [0, 1].map(|n| own(n).map_or(0, |side| work[side]));
        let holds = yes >= no;
        let side = own(usize::from(!holds)).filter(|_| edges[0].target != edges[1].target)?;
        Some(Branch {
            condition: *condition,
            holds,
            is_guard: work[side] * 4 >= work[f.entry()],
            is_needed: effects[side] == effects[f.entry()],
        })
    };
    cfg.order.iter().filter_map(weigh).collect()
}

fn guessed_strides(
    f: &Function,
    cfg: &Cfg,
    loops: &Loops,
    axis: u8,
    kinds: &SecondaryMap<Value, Option<Monotonicity>>,
) -> Vec<(Value, i64)> {
    let strides = axis::strides(f, cfg, axis);
    let looped = cfg.order.iter().filter(|&&block| loops.depth(block) > 0);
    let late =
        looped.flat_map(|&block| &f.blocks[block].insts).filter(|&&inst| kinds[inst].is_none());
    let early = late
        .flat_map(|&inst| f.args(inst))
        .filter(|&&arg| kinds[arg] == Some(Monotonicity::Arbitrary));
    let guessed = |&value: &Value| {
        Some((value, strides.affine(value).filter(|affine| affine.is_guess())?.stride))
    };
    early.filter_map(guessed).collect::<BTreeSet<_>>().into_iter().collect()
}
