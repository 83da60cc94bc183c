//! Turns `base[index]`, where an `int` index moves in equal steps, into a pointer that a loop carries.
//!
//! The IR's sums may wrap, so LLVM must extend and scale the index anew for each access. But two
//! valid accesses to an object of less than 2 GiB are less than 2^31 elements apart. So if every
//! iteration makes the access, the step of the extended index is the extension of its step.

use std::collections::{HashMap, HashSet};
use zeolite_ir::analysis::{Cfg, Dominators, Evolution, Inductions, Loop, Loops};
use zeolite_ir::*;
use zeolite_passes::{PassConfig, SmallObjects};

/// Each pointer takes two registers.
const MAX_POINTERS: usize = 6;

pub fn carry_pointers(f: &mut Function, config: &PassConfig) {
    zeolite_passes::canonicalize_loops(f);
    let cfg = Cfg::new(f);
    let dominators = Dominators::new(&cfg);
    let (loops, homes) = (Loops::new(&cfg, &dominators), cfg.homes(f));
    let small = &SmallObjects::new(f, &cfg, config);
    let outer: HashSet<Loop> = loops.all.values().filter_map(|data| data.parent).collect();
    for (id, data) in loops.all.iter().filter(|&(id, _)| !outer.contains(&id)) {
        let (header, latch) = (data.header, data.latches[0]);
        let preheader = dominators.parent(header).expect("a header is not the entry");
        let inductions = Inductions { loops: &loops, homes: &homes, id };
        let mut reducer = StrengthReducer {
            f,
            header,
            preheader,
            latch,
            inductions,
            small,
            pointers: HashMap::new(),
        };
        for &block in data.blocks.iter().filter(|&&block| dominators.dominates(block, latch)) {
            reducer.rewrite(block);
        }
    }
    zeolite_passes::eliminate_dead_code(f);
}

/// An `I32` that is `start + step * iteration`. Both are computed in the preheader.
#[derive(Clone, Copy)]
struct Progression {
    start: Value,
    step: Value,
}

struct StrengthReducer<'a> {
    f: &'a mut Function,
    header: Block,
    preheader: Block,
    latch: Block,
    inductions: Inductions<'a>,
    small: &'a SmallObjects,
    /// The header's parameter that stands for each address.
    pointers: HashMap<Value, Value>,
}

impl StrengthReducer<'_> {
    /// Only the accesses get the new pointers: elsewhere the old ones need not be valid.
    fn rewrite(&mut self, block: Block) {
        let mut index = 0;
        while let Some(&inst) = self.f.blocks[block].insts.get(index) {
            index += 1;
            let (Op::Load(_) | Op::Store(_), &[address, ..]) = self.f.view(inst) else { continue };
            let (indexed, displacement) = match self.f.view(address) {
                (Op::PtrAdd, &[base, offset]) if self.f.as_const(offset).is_some() => {
                    (base, offset)
                }
                _ => (address, self.f.constant(Type::I64, 0)),
            };
            if let Some(pointer) = self.pointer_for(indexed) {
                let displaced = Inst::new(Op::PtrAdd, self.f.ty(pointer), &[pointer, displacement]);
                let displaced = self.f.values.push(displaced);
                self.f.blocks[block].insts.insert(index - 1, displaced);
                self.f.values[inst].args[0] = displaced;
                index += 1;
            }
        }
    }

    fn pointer_for(&mut self, address: Value) -> Option<Value> {
        if let Some(&pointer) = self.pointers.get(&address) {
            return Some(pointer);
        }
        let (Op::PtrAdd, &[base, offset]) = self.f.view(address) else { return None };
        let (wide, scale) = match self.f.view(offset) {
            (Op::Binary(BinOp::Shl), &[wide, by]) => (wide, 1 << (self.f.as_const(by)? % 64)),
            (Op::Binary(BinOp::Mul), &[wide, by]) => (wide, self.f.as_const(by)?),
            _ => (offset, 1),
        };
        let (Op::Cast(extension @ (CastOp::SignExtend | CastOp::ZeroExtend)), &[index]) =
            self.f.view(wide)
        else {
            return None;
        };
        let is_global = matches!(self.f.ty(base), Type::Ptr(Space::Global | Space::Constant));
        let suits = is_global && self.f.ty(index) == Type::I32 && (1..1 << 30).contains(&scale);
        if !suits
            || !self.small.hold(self.f, base)
            || !self.inductions.is_outside(base)
            || self.inductions.is_outside(index)
            || self.pointers.len() == MAX_POINTERS
        {
            return None;
        }
        let evolution = self.inductions.evolution(self.f, index)?;
        let Progression { start, step } = self.expand(&evolution)?;

        let mut b = Builder::new(self.f, self.preheader);
        let [start, step] =
            [(start, extension == CastOp::SignExtend), (step, true)].map(|(narrow, signed)| {
                let wide = b.resize(Type::I64, narrow, signed);
                b.binary_imm(BinOp::Mul, wide, scale)
            });
        let first = b.ptr_add(base, start);
        let pointer = self.f.add_param(self.header, self.f.ty(base));
        let next = Builder::new(self.f, self.latch).ptr_add(pointer, step);
        self.edge_from(self.preheader).args.push(first);
        self.edge_from(self.latch).args.push(next);
        self.pointers.insert(address, pointer);
        Some(pointer)
    }

    fn edge_from(&mut self, block: Block) -> &mut Edge {
        let mut edges = self.f.blocks[block].terminator.edges_mut().iter_mut();
        edges.find(|edge| edge.target == self.header).expect("loops are canonical")
    }

    /// Computes the start and the step in the preheader.
    fn expand(&mut self, evolution: &Evolution) -> Option<Progression> {
        match evolution {
            &Evolution::Invariant(start) if self.inductions.is_outside(start) => {
                Some(Progression { start, step: self.f.constant(Type::I32, 0) })
            }
            Evolution::Variable(variable) => {
                let start = self.edge_from(self.preheader).args[variable.position];
                Some(Progression { start, step: variable.update.step })
            }
            Evolution::Binary(op, operands) => {
                let (a, b) = (self.expand(&operands[0])?, self.expand(&operands[1])?);
                let mut builder = Builder::new(self.f, self.preheader);
                let other = if matches!(op, BinOp::Add | BinOp::Sub) { b.step } else { b.start };
                let step = builder.binary(*op, a.step, other);
                Some(Progression { start: builder.binary(*op, a.start, b.start), step })
            }
            _ => None,
        }
    }
}
