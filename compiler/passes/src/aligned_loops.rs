//! Tests the alignment of a loop's accesses once, before the loop.
//!
//! A test at each access would keep the loads from overlapping. So the loop is copied, and the copy,
//! which keeps those tests, runs if the test before the loop fails.

use crate::Alignments;
use crate::canonicalize_loops;
use crate::clone::Cloner;
use crate::edit::{ControlFlow, redirect};
use rustc_hash::FxHashSet;
use zeolite_ir::analysis::{Cfg, Loop};
use zeolite_ir::*;

/// The most values that one address may depend on within the loop.
const MAX_STEPS: usize = 256;

/// A value, and a power of two that must divide it.
pub type Demand = (Value, u32);

/// The threads that must take the same copy of a loop.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    /// Loops with convergent operations are then left alone.
    PerThread,
    PerWarp,
}

/// `needs` gives what an access wants of its operands. Returns the alignment that each access may
/// now assume, or zero.
pub fn version_aligned_loops(
    f: &mut Function,
    choice: Choice,
    prove: impl FnOnce(&Function, &Cfg) -> Alignments,
    needs: impl Fn(&Function, Value) -> Option<Vec<Demand>>,
) -> SecondaryMap<Value, u32> {
    canonicalize_loops(f);
    let flow = ControlFlow::new(f);
    let (alignments, homes) = (prove(f, &flow.cfg), flow.cfg.homes(f));
    let (mut assumed, mut around_copies) = (SecondaryMap::new(), EntitySet::new());
    for (id, data) in &flow.loops.all {
        let mut insts = data.blocks.iter().flat_map(|&block| &f.blocks[block].insts);
        if choice == Choice::PerThread && insts.any(|&inst| f.op(inst).is_convergent()) {
            continue;
        }
        let (mut demands, tracer) =
            (Vec::new(), Tracer { f, flow: &flow, id, homes: &homes, alignments: &alignments });
        let is_own = |&&block: &&Block| {
            flow.loops.innermost(block) == Some(id) && !around_copies.contains(id)
        };
        for &inst in data.blocks.iter().filter(is_own).flat_map(|&block| &f.blocks[block].insts) {
            if let Some(wanted) = needs(f, inst)
                && let Some(&(_, align)) = wanted.first()
                && let Some(roots) = tracer.roots(wanted)
            {
                assumed[inst] = align;
                demands.extend(roots);
            }
        }
        if !demands.is_empty() {
            demands.sort_unstable();
            demands.dedup();
            add_copy(f, &flow, id, &demands, choice);
            around_copies.extend(flow.loops.around(data.header));
        }
    }
    assumed
}

struct Tracer<'a> {
    f: &'a Function,
    flow: &'a ControlFlow,
    id: Loop,
    homes: &'a SecondaryMap<Value, Option<Block>>,
    alignments: &'a Alignments,
}

impl Tracer<'_> {
    fn is_fixed(&self, value: Value) -> bool {
        !self.flow.is_defined_in(self.id, self.homes[value])
    }

    /// Demands on values from before the loop, which imply these.
    fn roots(&self, mut work: Vec<Demand>) -> Option<Vec<Demand>> {
        use BinOp::*;
        let (f, mut seen, mut roots) = (self.f, FxHashSet::default(), Vec::new());
        while let Some(demand @ (value, align)) = work.pop() {
            if self.alignments.of(value) >= align || !seen.insert(demand) {
                continue;
            }
            match f.view(value) {
                _ if seen.len() > MAX_STEPS => return None,
                (Op::Const(_), _) => return None,
                _ if self.is_fixed(value) => roots.push(demand),
                (Op::PtrAdd | Op::Binary(Add | Sub | Or), &[a, b]) | (Op::Select, &[_, a, b]) => {
                    work.extend([(a, align), (b, align)]);
                }
                (Op::Binary(Mul), &[a, b]) => {
                    let is_first = self.is_fixed(a) && !self.is_fixed(b) || f.as_const(b).is_some();
                    let (chosen, other) = if is_first { (a, b) } else { (b, a) };
                    work.push((chosen, align / self.alignments.of(other)));
                }
                (Op::Binary(Shl), &[a, by]) => {
                    work.push((a, align.checked_shr(f.as_const(by)? as u32 % f.ty(a).bits())?))
                }
                (
                    Op::Cast(
                        CastOp::Truncate | CastOp::ZeroExtend | CastOp::SignExtend | CastOp::Space,
                    ),
                    &[a],
                ) => {
                    work.push((a, align));
                }
                (Op::Param, _) => {
                    let block = self.homes[value]?;
                    let position =
                        f.blocks[block].params.iter().position(|&param| param == value)?;
                    let edges = self.flow.cfg.incoming(f, block);
                    work.extend(edges.map(|(_, edge)| (edge.args[position], align)));
                }
                _ => return None,
            }
        }
        Some(roots)
    }
}

fn add_copy(f: &mut Function, flow: &ControlFlow, id: Loop, demands: &[Demand], choice: Choice) {
    let header = flow.loops.all[id].header;
    let preheader = flow.dominators.parent(header).expect("no edge leads to the entry");
    let (cold, copy) = (f.add_block(&[]), f.add_block(&f.param_types(header)));
    let params = f.blocks[copy].params.clone();
    let is_inside = |block| flow.loops.contains(id, block);
    for block in Cloner::within().copy(f, (header, &params), copy, is_inside) {
        redirect(f, block, header, copy);
    }
    let entry = f.blocks[preheader].terminator.edges()[0].clone();
    f.blocks[cold].terminator = Terminator::Jump(Edge::new(copy, &entry.args));
    (f.blocks[cold].hint, f.blocks[copy].hint) = (Hint::Cold, Hint::NoUnroll);

    let mut b = Builder::new(f, preheader);
    let zero = b.i32(0);
    let stray = demands.iter().fold(zero, |all, &(value, align)| {
        let bits = b.cast(CastOp::Bits, b.ty(value).to_int(), value);
        let word = b.resize(Type::I32, bits, false);
        let low = b.binary_imm(BinOp::And, word, (align - 1).into());
        b.or(all, low)
    });
    let stray = match choice {
        Choice::PerThread => stray,
        // The threads' addresses are equal, but their parts need not be.
        Choice::PerWarp => b.inst(Op::Warp(WarpOp::Shuffle), Type::I32, &[stray, zero]),
    };
    let is_aligned = b.compare(Cond::Eq, stray, zero);
    b.terminate(Terminator::Branch(is_aligned, [entry, Edge::new(cold, &[])]));
}
