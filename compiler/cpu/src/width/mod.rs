//! Estimates how many registers wide a vector should be.
//!
//! A chain of dependent instructions leaves the processor idle unless another chain runs beside
//! it, and a value of two registers is two chains. Too wide a value spills.

mod trip;

use crate::address::AddressParts;
use crate::axis;
use crate::mapping::Mapping;
use crate::retries;
use crate::usage::Usage;
use rustc_hash::FxHashSet;
use trip::{Trip, cost};
use zeolite_abi::CpuIsa;
use zeolite_ir::analysis::{Cfg, Dominators, Inductions, Loop, Loops, Step};
use zeolite_ir::*;
use zeolite_passes::OptimizedKernel;
use zeolite_simd::{Layout, Strides, Uniformity};

/// Vector instructions that start in one cycle.
const ISSUE_WIDTH: u32 = 2;
/// About as many instructions as wait to start at once. Shorter trips overlap by themselves.
const WINDOW: u32 = 96;

pub fn native_lanes(isa: CpuIsa) -> u32 {
    match isa {
        CpuIsa::Avx2 => 8,
        CpuIsa::Avx512 => 16,
    }
}

/// Cycles for 16 lanes of a gather or scatter, on a core that runs two threads.
const GATHER_CYCLES: u32 = 30;

/// A loop that leaps through memory should use this much at each place, since the hardware
/// prefetches neighbouring lines.
const COLUMN_BYTES: u32 = 256;
const MAX_LANES: u32 = 64;

/// With this much work for each live value, a trip hardly notices its spills.
const SPILL_FREE_WORK: u32 = 6;
const MAX_FORMULA_WORK: u32 = 600;

/// General code with more work than this gets one register's lanes, which halves its compile time.
const MAX_WIDENED_WORK: u32 = 5000;

/// The loops of the kernel's body must be canonical.
pub fn best_lanes(kernel: &OptimizedKernel, usage: &Usage, mapping: Mapping) -> u32 {
    let isa = mapping.isa;
    let work = |f: &Function| Cfg::new(f).insts(f).map(|inst| cost(f, inst).0).sum::<u32>();
    let callees = kernel.callees().map(|(_, data)| (work(&data.body), &data.body));
    let callees: Vec<(u32, &Function)> = callees.collect();
    let Some(&(_, largest)) = callees.iter().max_by_key(|(work, _)| work) else {
        let lanes = best_lanes_for(kernel.body(), &[], usage, mapping);
        return lanes.min(lanes_between_roles(kernel.body(), mapping));
    };
    let (own, called) = (work(kernel.body()), callees.iter().map(|(work, _)| work).sum::<u32>());
    let lanes = if 4 * called < own {
        best_lanes_for(kernel.body(), &[], usage, mapping)
    } else {
        let mut callee = largest.clone();
        zeolite_passes::canonicalize_loops(&mut callee);
        // What varies in a callee is not known until the lanes are.
        best_lanes_for(&callee, callee.params(), usage, mapping)
    };
    let is_costly = !mapping.tuned && own + called > MAX_WIDENED_WORK;
    lanes.clamp(8, if is_costly { native_lanes(isa) } else { u32::MAX })
}

/// Where the two halves of a group do different work, as under `if (id < 16) ... else ...`, the most
/// lanes that keep them in separate vectors.
fn lanes_between_roles(f: &Function, mapping: Mapping) -> u32 {
    let cfg = Cfg::new(f);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let mut work = SecondaryMap::<Block, usize>::new();
    for &block in cfg.order.iter().rev() {
        work[block] += f.blocks[block].insts.len() << (3 * loops.depth(block)).min(24);
        dominators.parent(block).into_iter().for_each(|parent| work[parent] += work[block]);
    }
    let id = Op::Builtin(Builtin::LocalId(mapping.axis.unwrap_or(0)));
    let is_id = |value: Value| match f.view(value) {
        (Op::Cast(CastOp::Truncate), &[wide]) => f.op(wide) == id,
        (op, _) => op == id,
    };
    let first_beyond = |condition: Value| {
        let (Op::Compare(cond), &[a, b]) = f.view(condition) else { return None };
        let is_strict = matches!(cond, Cond::SLt | Cond::ULt);
        let bound = f.as_const(if is_id(a) { b } else { a }).filter(|_| is_id(a) || is_id(b))?;
        (is_strict || matches!(cond, Cond::SLe | Cond::ULe))
            .then(|| bound.wrapping_add((is_strict != is_id(a)).into()))
    };
    let (mut split_work, mut lanes) = (0, MAX_LANES);
    for &block in &cfg.order {
        if let Terminator::Branch(condition, edges) = &f.blocks[block].terminator
            && let Some(bound) = first_beyond(*condition)
            && bound.is_multiple_of(native_lanes(mapping.isa).into())
            && edges.iter().all(|edge| cfg.predecessors(edge.target) == [block])
        {
            split_work += edges.iter().map(|edge| work[edge.target]).min().unwrap_or(0);
            lanes = lanes.min(1 << bound.trailing_zeros().min(MAX_LANES.ilog2()));
        }
    }
    if 8 * split_work >= work[f.entry()] { lanes } else { MAX_LANES }
}

/// One lane is best where a loop does little but gather.
fn best_lanes_for(f: &Function, varying_params: &[Value], usage: &Usage, mapping: Mapping) -> u32 {
    let isa = mapping.isa;
    let layout = Layout::new(f);
    if retries::are_most_of(f, &layout) {
        return 1;
    }
    let uniformity = Uniformity::with_varying(f, &layout, Scope::SubGroup, varying_params);
    let (hottest, blocks) = hottest_blocks(f, &layout, &uniformity);
    let strides = axis::strides(f, &layout.cfg, mapping.axis.unwrap_or(0));
    // An index that rises from lane to lane is held as a scalar.
    let is_index = |value| {
        mapping.tuned && strides.affine(value).is_some_and(|it| it.stride != 0 && !it.is_guess())
    };
    let trip = Trip::measure(f, |value| !uniformity.is_uniform(value) && !is_index(value), &blocks);
    let accesses = Accesses::count(f, &strides, &blocks);
    let native = native_lanes(isa);

    let diverges = hottest.is_some_and(|id| uniformity.is_divergent(id));
    let vector_cycles = accesses.gathers * GATHER_CYCLES + trip.work * 16 / native / ISSUE_WIDTH;
    let vector_cycles = if diverges { vector_cycles * 3 / 2 } else { vector_cycles };
    let branches = |&block: &Block| 3 * f.successors(block).count().saturating_sub(1) as u32;
    let scalar_cycles = 16
        * ((trip.scalar_work / 2).max(trip.carried * 2 / 3)
            + blocks.iter().map(branches).sum::<u32>());
    // A vector of few work-items takes as long as a full one, but for its gathers.
    let items = mapping.lanes;
    let few_are_faster = items < 8
        && items * (trip.scalar_work / 3).max(trip.carried)
            < 2 * items * accesses.gathers + (trip.work / ISSUE_WIDTH).max(trip.carried);
    // Each lane makes its own update anyway, and scalar code need not take a vector apart for it.
    if mapping.tuned
        && accesses.counters > 0
        && trip.scalar_work <= 40 * accesses.counters
        && !diverges
    {
        return 1;
    }
    if hottest.is_some() && (4 * scalar_cycles < 3 * vector_cycles || few_are_faster) {
        return 1;
    }

    let is_long = is_mostly_long(f, &layout, &uniformity);
    // Eight 64-bit lanes fill a register, and LLVM takes twice as long over two.
    if !mapping.tuned && is_long {
        return 8;
    }

    // A few spills cost less than waiting does.
    let registers = if isa == CpuIsa::Avx2 { 22 } else { 40 };
    // Without mask registers, the masks and the results of a divergent loop take vectors too.
    let pressure = trip.pressure + if diverges && isa == CpuIsa::Avx2 { 3 } else { 0 };
    if mapping.tuned
        && accesses.gathers == 0
        && let Some(size) = hottest.and_then(|id| column_element(f, &layout, id, mapping))
    {
        // The steps of a tree between barriers leave most of a wider vector idle.
        let bytes = if usage.has_barriers { COLUMN_BYTES / 2 } else { COLUMN_BYTES };
        let lanes = (bytes / size).min(MAX_LANES);
        // Its counters and addresses are scalars.
        let is_data = |value| strides.affine(value).is_none() && f.ty(value) != Type::Bool;
        if lanes > native
            && lanes / native * Trip::measure(f, is_data, &blocks).pressure <= registers * 3 / 2
        {
            return lanes;
        }
    }
    let latency = trip.carried.max(trip.longest * trip.work.min(WINDOW) / WINDOW);
    // A formula of several math functions is one long chain, beside which its spills are few.
    let insts = blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let fused = insts.filter(|&&inst| f.op(inst) == Op::Fma).count() as u32;
    let is_formula = mapping.tuned
        && !is_long
        && !diverges
        && (SPILL_FREE_WORK * pressure..=MAX_FORMULA_WORK.min(6 * fused)).contains(&trip.work);
    let registers = if is_formula { 3 * registers } else { registers };
    let pays = |factor: u32| {
        let hides_latency = factor / 2 * trip.work < latency * ISSUE_WIDTH * 3 / 2;
        // A loop that strides through memory should use all of each cache line that it fetches.
        let fills_lines = hottest.is_some()
            && accesses.narrowest.is_some_and(|size| size * native * factor <= 64);
        // A mask would be pieced together from eight registers' comparisons on every trip.
        let has_long_masks = is_long && diverges && factor > 2;
        // Each region would have a loop over the two vectors of each row.
        let fills_rows = usage.has_barriers && mapping.tuned && mapping.lanes == 16 && factor == 2;
        // As a chain of table lookups does. Spills then fill time that would be idle.
        let mostly_waits = mapping.tuned && trip.carried > factor * trip.work;
        (hides_latency || fills_lines || fills_rows)
            && !has_long_masks
            && (factor * pressure <= registers || mostly_waits)
    };
    native * [4, 2].into_iter().find(|&factor| pays(factor)).unwrap_or(1)
}

/// If each trip of a loop reads a vector far from the last one, as down the column of a matrix, the
/// size of its elements. But not if the rows of a group read the same vectors, and so form bands.
fn column_element(f: &Function, layout: &Layout, id: Loop, mapping: Mapping) -> Option<u32> {
    let axis = mapping.axis?;
    let [along, across] =
        [axis, axis::across(axis)].map(|axis| axis::strides(f, &layout.cfg, axis));
    let has_rows = mapping.group_size?[usize::from(axis::across(axis))] > 1;
    let inductions = Inductions { loops: &layout.loops, homes: &layout.cfg.homes(f), id };
    let mut found = None;
    for &inst in layout.loops.all[id].blocks.iter().flat_map(|&block| &f.blocks[block].insts) {
        let (Op::Load(_), &[address]) = f.view(inst) else { continue };
        let (size, stride) = (f.ty(inst).bytes(), along.affine(address)?.stride);
        if f.ty(address) != Type::Ptr(Space::Global) || stride == 0 {
            continue;
        }
        let leaps = match inductions.evolution(f, address)?.step(f) {
            Step::Constant(step) => step.unsigned_abs() > COLUMN_BYTES.into(),
            Step::Invariant => true,
        };
        if stride != size.into() || !leaps || has_rows && across.is_uniform(address) {
            return None;
        }
        found = found.max(Some(size.max(4)));
    }
    found
}

fn is_mostly_long(f: &Function, layout: &Layout, uniformity: &Uniformity) -> bool {
    let vectors = layout.cfg.insts(f).filter(|&inst| !uniformity.is_uniform(inst));
    vectors
        .map(|inst| if f.ty(inst).bits() == 64 { 1 } else { -1 } * cost(f, inst).0 as i64)
        .sum::<i64>()
        > 0
}

#[derive(Default)]
struct Accesses {
    gathers: u32,
    /// Atomic updates of scattered addresses.
    counters: u32,
    /// The smallest element of a contiguous access.
    narrowest: Option<u32>,
}

impl Accesses {
    fn count(f: &Function, strides: &Strides, blocks: &[Block]) -> Self {
        let (mut accesses, mut records) = (Self::default(), FxHashSet::default());
        for &inst in blocks.iter().flat_map(|&block| &f.blocks[block].insts) {
            if let (Op::Atomic(AtomicOp::Update(_), ..), &[address, ..]) = f.view(inst) {
                accesses.counters += u32::from(strides.affine(address).is_none());
            }
            let (Op::Load(_) | Op::Store(_), &[address, ..]) = f.view(inst) else { continue };
            let size = f.accessed_type(inst).bytes();
            let AddressParts { base, index, .. } = AddressParts::of(f, address);
            match strides.affine(address) {
                Some(affine) if affine.stride == size.into() => {
                    accesses.narrowest = accesses.narrowest.min(Some(size)).or(Some(size));
                }
                Some(_) => {}
                // The fields of one record are fetched together.
                None => accesses.gathers += u32::from(records.insert((base, index))),
            }
        }
        accesses
    }
}

/// The blocks that the busiest loop has of its own, or those outside all loops; cold ones aside.
fn hottest_blocks(
    f: &Function,
    layout: &Layout,
    uniformity: &Uniformity,
) -> (Option<Loop>, Vec<Block>) {
    let mut cold = EntitySet::new();
    let mut weights = std::collections::BTreeMap::new();
    for &block in &layout.order {
        let mut earlier = layout
            .cfg
            .predecessors(block)
            .iter()
            .filter(|&&from| !layout.is_back_edge(from, block));
        if f.blocks[block].hint.is_cold()
            || block != f.entry() && earlier.all(|&from| cold.contains(from))
        {
            cold.insert(block);
            continue;
        }
        let varying =
            f.blocks[block].insts.iter().filter(|&&inst| !uniformity.is_uniform(inst)).count();
        let trips = 1u64 << (4 * layout.loops.depth(block)).min(32);
        *weights.entry(layout.loops.innermost(block)).or_insert(0) += varying as u64 * trips;
    }
    let hottest = weights.into_iter().max_by_key(|&(_, weight)| weight).and_then(|(id, _)| id);
    let is_hot = |&block: &Block| layout.loops.innermost(block) == hottest && !cold.contains(block);
    (hottest, layout.order.iter().copied().filter(is_hot).collect())
}
