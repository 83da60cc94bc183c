//! A thread's share of a matrix, and the shuffles that move elements between threads.
//!
//! Layouts are worked out at compile time, for each thread in turn. [`Threads::vary`] then finds
//! arithmetic on the thread's number that gives those results.

use super::Plan;
use super::layout::{Kind, Layout, Place, per_word};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use zeolite_ir::*;

#[derive(Clone)]
pub struct Fragment {
    pub layout: Layout,
    pub registers: Vec<Value>,
}

impl Fragment {
    pub fn from_elements(b: &mut Builder, layout: Layout, elements: Vec<Value>) -> Self {
        if layout.kind != Kind::Factor {
            return Self { layout, registers: elements };
        }
        let words = elements.chunks(per_word(layout.ty) as usize).map(|run| {
            let zero = b.i32(0);
            (0..).zip(run).fold(zero, |word, (position, &element)| {
                let ty = b.ty(element).to_int();
                let bits = b.cast(CastOp::Bits, ty, element);
                let wide = b.resize(Type::I32, bits, false);
                let moved = b.binary_imm(BinOp::Shl, wide, position * u64::from(ty.bits()));
                b.or(word, moved)
            })
        });
        Self { layout, registers: words.collect() }
    }

    pub fn elements(&self, b: &mut Builder) -> Vec<Value> {
        if self.layout.kind != Kind::Factor {
            return self.registers.clone();
        }
        let (ty, run) = (self.layout.ty.element(), per_word(self.layout.ty));
        let part = |index| field(b, self.registers[(index / run) as usize], ty, index % run);
        (0..self.layout.length()).map(part).collect()
    }
}

/// One of the elements that an `I32` holds.
pub fn field(b: &mut Builder, word: Value, ty: Type, position: u32) -> Value {
    let moved = b.binary_imm(BinOp::UShr, word, (position * ty.bits()).into());
    let bits = b.resize(ty.to_int(), moved, false);
    b.cast(CastOp::Bits, ty, bits)
}

/// `table[key]`, for an `I32` key within the table.
pub fn look_up(b: &mut Builder, key: Value, table: &[u32]) -> Value {
    if let Some(known) = b.f.as_const(key) {
        return b.i32(table.get(known as usize).copied().unwrap_or(0));
    }
    let bits = table.len().next_power_of_two().ilog2() as usize;
    let weights: Vec<u32> = (0..bits).map(|bit| table[1 << bit].wrapping_sub(table[0])).collect();
    let affine = |at: usize| {
        let set = weights.iter().enumerate().filter(|(bit, _)| at >> bit & 1 == 1);
        set.fold(table[0], |sum, (_, &weight)| sum.wrapping_add(weight))
    };
    let first = b.i32(table[0]);
    if (0..table.len()).any(|at| affine(at) != table[at]) {
        let steps = (1..table.len()).filter(|&at| table[at] != table[at - 1]);
        return steps.fold(first, |earlier, at| {
            let (is_before, here) = (b.compare_imm(Cond::ULt, key, at as u64), b.i32(table[at]));
            b.select(is_before, earlier, here)
        });
    }
    // Bits whose weights double are one field of the key.
    let (mut low, mut terms) = (0, Vec::new());
    for run in weights.chunk_by(|&lower, &higher| higher == lower.wrapping_mul(2)) {
        if run[0] != 0 {
            let mut digit = b.binary_imm(BinOp::UShr, key, low as u64);
            if low + run.len() < bits {
                digit = b.binary_imm(BinOp::And, digit, (1 << run.len()) - 1);
            }
            terms.push(b.binary_imm(BinOp::Mul, digit, run[0].into()));
        }
        low += run.len();
    }
    terms.into_iter().chain([first]).reduce(|sum, term| b.add(sum, term)).unwrap_or(first)
}

/// Builds code that differs between the threads of a sub-group.
#[derive(Clone, Copy)]
pub struct Threads {
    pub count: u32,
    /// Defined in the entry block.
    number: Value,
    shuffle: Op,
}

impl Threads {
    pub fn new(f: &mut Function, plan: &Plan) -> Self {
        let (number, shuffle) = match plan.uses_warps() {
            true => (Op::Warp(WarpOp::Thread), Op::Warp(WarpOp::Shuffle)),
            false => (Op::Builtin(Builtin::SubGroupLocalId), Op::Shuffle),
        };
        let (number, entry) = (f.values.push(Inst::new(number, Type::I32, &[])), f.entry());
        f.blocks[entry].insts.insert(0, number);
        Self { count: plan.threads(), number, shuffle }
    }

    pub fn table(self, of: impl Fn(u32) -> u32) -> Vec<u32> {
        (0..self.count).map(of).collect()
    }

    /// An `I32` with each thread's own number from `of`.
    pub fn vary(self, b: &mut Builder, of: impl Fn(u32) -> u32) -> Value {
        look_up(b, self.number, &self.table(of))
    }

    /// A `Bool` with each thread's own answer.
    pub fn test(self, b: &mut Builder, holds: impl Fn(u32) -> bool) -> Value {
        let mask = (0..self.count).filter(|&thread| holds(thread)).fold(0, |all, t| all | 1 << t);
        if mask == 0 || mask == u32::MAX >> (32 - self.count) {
            return b.bool(mask != 0);
        }
        let mask = b.i32(mask);
        let moved = b.binary(BinOp::UShr, mask, self.number);
        let bit = b.binary_imm(BinOp::And, moved, 1);
        b.compare_imm(Cond::Ne, bit, 0)
    }

    pub fn convert(self, b: &mut Builder, from: &Fragment, to: Layout) -> Fragment {
        if from.layout == to {
            return from.clone();
        }
        let mut source = Source::new(self, from.layout, from.elements(b));
        let element = |index| source.fetch(b, |thread| to.clamped_place(thread, index));
        let elements = (0..to.length()).map(element).collect();
        Fragment::from_elements(b, to, elements)
    }
}

/// A matrix from which threads fetch each other's elements, within one block.
pub struct Source {
    threads: Threads,
    layout: Layout,
    elements: Vec<Value>,
    fetched: FxHashMap<Vec<Place>, Value>,
}

impl Source {
    pub fn new(threads: Threads, layout: Layout, elements: Vec<Value>) -> Self {
        Self { threads, layout, elements, fetched: FxHashMap::default() }
    }

    /// Gives each thread the element that it wants.
    pub fn fetch(&mut self, b: &mut Builder, wanted: impl Fn(u32) -> Place) -> Value {
        let (threads, period) = (self.threads, self.layout.period());
        let places: Vec<Place> = (0..threads.count).map(wanted).collect();
        if let Some(&known) = self.fetched.get(&places) {
            return known;
        }
        let home = |thread: u32| self.layout.home(places[thread as usize]);
        // For each index in use, whether some thread needs another's element there.
        let mut indices = BTreeMap::<u32, bool>::new();
        for thread in 0..threads.count {
            let (owner, index) = home(thread);
            *indices.entry(index).or_default() |= owner != thread % period;
        }
        let (mut owner, mut result) = (None, None);
        for (index, crosses) in indices {
            let mut element = self.elements[index as usize];
            if crosses && !b.f.op(element).is_leaf() {
                let owner = *owner.get_or_insert_with(|| threads.vary(b, |thread| home(thread).0));
                element = b.inst(threads.shuffle, b.ty(element), &[element, owner]);
            }
            if let Some(other) = result {
                let is_here = threads.test(b, |thread| home(thread).1 == index);
                element = b.select(is_here, element, other);
            }
            result = Some(element);
        }
        let result = result.expect("there is a thread");
        self.fetched.insert(places, result);
        result
    }
}
