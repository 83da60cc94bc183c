//! Decides which values live across each barrier, and how each is kept.

use crate::address;
use crate::storage::per_item_slot;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_simd::Uniformity;

/// The most work that is repeated to save a store and a load.
const RECOMPUTE_LIMIT: u32 = 24;
/// Computing an index again keeps its stride known, and most of it then runs on scalars.
const INDEX_LIMIT: u32 = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    /// Computed again from values that never change while the work-item runs.
    Fixed,
    /// Computed again from its operands, which are kept in turn.
    Recomputed,
    /// This one of the group's shared values.
    Shared(usize),
    PerItem(Slot),
}

pub struct LiveValues {
    /// What each region needs from earlier ones, operands before their users.
    pub inputs: Vec<Vec<Value>>,
    pub how: FxHashMap<Value, Storage>,
    pub shared: Vec<Type>,
    pub homes: SecondaryMap<Value, Option<Block>>,
}

#[derive(Clone, Copy, Default)]
struct Remat {
    fixed: bool,
    /// Instructions per work-item, with shared operands for free; `None` if it must be stored.
    cost: Option<u32>,
    /// It only scales or extends an index, or adds it to a pointer. Keeping the index instead takes
    /// less room, and lets a gather use its base.
    forms_address: bool,
    /// Its place in the order of definitions.
    rank: usize,
}

impl LiveValues {
    /// `uniformity` is given if the group passes its barriers as one.
    pub fn plan(
        f: &mut Function,
        cfg: &Cfg,
        entries: &[Block],
        uniformity: Option<&Uniformity>,
        lanes: u32,
    ) -> Self {
        let homes = cfg.homes(f);
        let is_shared = |value| uniformity.is_some_and(|uniformity| uniformity.is_uniform(value));
        let remats = remats(f, cfg, is_shared);
        let (mut how, mut shared) = (FxHashMap::default(), Vec::new());
        let mut per_item = BTreeMap::<Value, Vec<usize>>::new();
        let mut inputs = Vec::new();
        for (region, mut work) in live_into(f, cfg, &homes, entries).into_iter().enumerate() {
            let mut needed = FxHashSet::default();
            while let Some(value) = work.pop() {
                if f.op(value).is_leaf() || f.params().contains(&value) || !needed.insert(value) {
                    continue;
                }
                match remats[value] {
                    Remat { fixed, cost: Some(_), .. } if fixed || !is_shared(value) => {
                        how.insert(value, if fixed { Storage::Fixed } else { Storage::Recomputed });
                        work.extend(f.args(value));
                    }
                    _ if is_shared(value) => {
                        how.entry(value).or_insert_with(|| {
                            shared.push(f.ty(value));
                            Storage::Shared(shared.len() - 1)
                        });
                    }
                    Remat { forms_address: true, .. } => {
                        how.insert(value, Storage::Recomputed);
                        work.extend(f.args(value));
                    }
                    _ => per_item.entry(value).or_default().push(region),
                }
            }
            let mut needed: Vec<_> = needed.into_iter().collect();
            needed.sort_unstable_by_key(|&value| remats[value].rank);
            inputs.push(needed);
        }
        how.extend(
            assign_slots(f, cfg, per_item, lanes)
                .map(|(value, slot)| (value, Storage::PerItem(slot))),
        );
        Self { inputs, how, shared, homes }
    }
}

/// Takes each value with the regions that it lives into. Values that never live into the same
/// one may share a slot. Those of one variable keep to their own, so passing it on needs no copy.
fn assign_slots(
    f: &mut Function,
    cfg: &Cfg,
    per_item: BTreeMap<Value, Vec<usize>>,
    lanes: u32,
) -> impl Iterator<Item = (Value, Slot)> + use<> {
    let mut variables = Substitution::default();
    let mut passed = FxHashSet::default();
    for edge in cfg.order.iter().flat_map(|&block| f.blocks[block].terminator.edges()) {
        for (&arg, &param) in edge.args.iter().zip(&f.blocks[edge.target].params) {
            if !f.op(arg).is_leaf() {
                variables.replace(variables.resolve(arg), param);
                passed.extend([arg, param]);
            }
        }
    }
    let mut slots = FxHashMap::<_, Vec<(Slot, Vec<usize>)>>::default();
    let mut assigned = Vec::new();
    for (value, regions) in per_item {
        let variable = passed.contains(&value).then(|| variables.resolve(value));
        let slots = slots.entry((variable, f.ty(value))).or_default();
        let free = slots
            .iter()
            .position(|(_, taken)| regions.iter().all(|region| !taken.contains(region)));
        let index = free.unwrap_or_else(|| {
            slots.push((per_item_slot(f, f.ty(value), lanes), Vec::new()));
            slots.len() - 1
        });
        slots[index].1.extend(regions);
        assigned.push((value, slots[index].0));
    }
    assigned.into_iter()
}

fn remats(
    f: &Function,
    cfg: &Cfg,
    is_shared: impl Fn(Value) -> bool,
) -> SecondaryMap<Value, Remat> {
    const FREE: Remat = Remat { fixed: true, cost: Some(0), forms_address: false, rank: 0 };
    let mut remats = SecondaryMap::with_default(FREE);
    let indices = address::index_values(f, cfg);
    let params = cfg.order[1..].iter().map(|&block| &f.blocks[block].params);
    let values = params.flatten().copied().chain(cfg.insts(f));
    for (rank, value) in values.enumerate() {
        let (op, args) = f.view(value);
        let reads_argument =
            matches!(op, Op::Load(_)) && f.ty(args[0]) == Type::Ptr(Space::Argument);
        let repeatable = op.is_pure() || reads_argument;
        let fixed = repeatable && args.iter().all(|&arg| remats[arg].fixed);
        let cost = if is_shared(value) {
            Some(0)
        } else if repeatable {
            let operands = args.iter().map(|&arg| remats[arg].cost).sum::<Option<u32>>();
            let limit = if indices.contains(value) { INDEX_LIMIT } else { RECOMPUTE_LIMIT };
            operands.map(|cost| cost + own_cost(f, value)).filter(|&cost| cost <= limit)
        } else {
            None
        };
        let is_offset = match op {
            Op::Cast(CastOp::SignExtend | CastOp::ZeroExtend) => true,
            Op::Binary(BinOp::Shl | BinOp::Mul) => remats[args[0]].forms_address,
            _ => false,
        };
        let stored = args.iter().filter(|&&arg| remats[arg].cost != Some(0)).count();
        let forms_address =
            stored == 1 && (op == Op::PtrAdd || is_offset && f.ty(value) == Type::I64);
        remats[value] = Remat { fixed, cost, forms_address, rank };
    }
    remats
}

fn own_cost(f: &Function, inst: Value) -> u32 {
    use BinOp::*;
    match f.op(inst) {
        Op::Builtin(_)
        | Op::Load(_)
        | Op::Cast(CastOp::Truncate | CastOp::Space | CastOp::Bits) => 0,
        Op::Cast(CastOp::ZeroExtend | CastOp::SignExtend) | Op::PtrAdd => 1,
        Op::Binary(Add | Sub | Mul | Shl) => 1,
        Op::Binary(And | Or | Xor | UShr | SShr | UMin | UMax | SMin | SMax) => 3,
        Op::Compare(_) | Op::Select => 3,
        Op::Binary(UDiv | SDiv) if f.as_const(f.args(inst)[1]).is_some() => 13,
        Op::Binary(UDiv | SDiv | URem | SRem | FDiv) | Op::Unary(UnOp::Sqrt) => INDEX_LIMIT + 1,
        _ => 10,
    }
}

/// The values that are live at the start of each of `entries`.
fn live_into(
    f: &Function,
    cfg: &Cfg,
    homes: &SecondaryMap<Value, Option<Block>>,
    entries: &[Block],
) -> Vec<Vec<Value>> {
    let mut numbers = SecondaryMap::<Block, Option<usize>>::new();
    for (number, &entry) in entries.iter().enumerate() {
        numbers[entry] = Some(number);
    }
    let mut far_uses: Vec<(Value, Block)> = Vec::new();
    for &block in &cfg.order {
        let far = f.operands(block).filter(|&value| homes[value].is_some_and(|home| home != block));
        far_uses.extend(far.map(|value| (value, block)));
    }
    far_uses.sort_unstable();

    let mut live = vec![Vec::new(); entries.len()];
    let mut last_marked = SecondaryMap::<Block, Option<Value>>::new();
    for (value, user) in far_uses {
        let mut work = vec![user];
        while let Some(block) = work.pop() {
            if homes[value] != Some(block) && last_marked[block].replace(value) != Some(value) {
                numbers[block].into_iter().for_each(|number| live[number].push(value));
                work.extend(cfg.predecessors(block));
            }
        }
    }
    live
}
