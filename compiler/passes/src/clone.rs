//! Copies regions of control flow, folding constants and leaving out the branches they decide.

use std::collections::VecDeque;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

pub(crate) struct Cloner<'s> {
    /// `None` copies within the function, where values from outside the region stay as they are.
    source: Option<&'s Function>,
    values: SecondaryMap<Value, Option<Value>>,
    blocks: SecondaryMap<Block, Option<Block>>,
    /// Of the call that the copy takes the place of.
    call: Option<Position>,
    /// The last position that was met, and what it became.
    inlined: Option<(Position, Position)>,
}

impl<'s> Cloner<'s> {
    pub fn from(source: &'s Function) -> Self {
        Self {
            source: Some(source),
            values: SecondaryMap::with_capacity(source.values.len()),
            blocks: SecondaryMap::with_capacity(source.blocks.len()),
            ..Self::within()
        }
    }

    pub fn inlining(source: &'s Function, call: Option<Position>) -> Self {
        Self { call, ..Self::from(source) }
    }

    pub fn within() -> Self {
        let (values, blocks) = Default::default();
        Self { source: None, values, blocks, call: None, inlined: None }
    }

    /// Appends to `into` a copy of `head` with `args` for its parameters, and copies the blocks
    /// `inside` that it leads to. Other edges, and those back to `head`, keep their targets.
    /// Returns the blocks written, `into` first.
    pub fn copy(
        &mut self,
        f: &mut Function,
        (head, args): (Block, &[Value]),
        into: Block,
        inside: impl Fn(Block) -> bool,
    ) -> Vec<Block> {
        for (&param, &arg) in self.source.unwrap_or(f).blocks[head].params.iter().zip(args) {
            self.values[param] = Some(arg);
        }
        let mut work = VecDeque::from([(head, into)]);
        let mut done = Vec::new();
        while let Some((old, new)) = work.pop_front() {
            self.copy_insts(f, old, new);
            let mut terminator = self.copy_terminator(f, old);
            for edge in terminator.edges_mut() {
                if edge.target != head && inside(edge.target) {
                    edge.target = self.blocks[edge.target].unwrap_or_else(|| {
                        let copy = self.add_block_like(f, edge.target);
                        work.push_back((edge.target, copy));
                        copy
                    });
                }
            }
            f.blocks[new].terminator = terminator;
            done.push((old, new));
        }
        let forget = |(old, new)| {
            self.blocks[old] = None;
            new
        };
        done.into_iter().map(forget).collect()
    }

    fn add_block_like(&mut self, f: &mut Function, old: Block) -> Block {
        let new = f.add_block(&self.source.unwrap_or(f).param_types(old));
        f.blocks[new].hint = self.source.unwrap_or(f).blocks[old].hint;
        let params = &self.source.unwrap_or(f).blocks[old].params;
        for (&param, &copy) in params.iter().zip(&f.blocks[new].params) {
            self.values[param] = Some(copy);
        }
        self.blocks[old] = Some(new);
        new
    }

    fn copy_insts(&mut self, f: &mut Function, old: Block, new: Block) {
        let count = self.source.unwrap_or(f).blocks[old].insts.len();
        f.blocks[new].insts.reserve(count);
        for index in 0..count {
            let source = self.source.unwrap_or(f);
            let value = source.blocks[old].insts[index];
            let Inst { op, ty, flags, ref args } = source.values[value];
            let mut args = Values::from_slice(args);
            args.iter_mut().for_each(|arg| *arg = self.operand(f, *arg));
            let position = self.position(self.source.unwrap_or(f).position(value));
            let mut b = Builder { position, ..Builder::new(f, new) };
            self.values[value] = Some(b.append(Inst { op, ty, flags, args }));
        }
    }

    fn position(&mut self, own: Option<&Position>) -> Option<Position> {
        let (Some(own), Some(call)) = (own, &self.call) else {
            return own.or(self.call.as_ref()).cloned();
        };
        self.inlined.take_if(|(last, _)| last != own);
        Some(self.inlined.get_or_insert_with(|| (own.clone(), own.inlined_at(call))).1.clone())
    }

    fn copy_terminator(&mut self, f: &mut Function, old: Block) -> Terminator {
        let mut terminator = self.source.unwrap_or(f).blocks[old].terminator.clone();
        terminator.map_operands(|value| self.operand(f, value));
        if let Terminator::Branch(condition, edges) = &terminator
            && let Some(holds) = f.as_const(*condition)
        {
            return Terminator::Jump(edges[usize::from(holds == 0)].clone());
        }
        terminator
    }

    pub fn operand(&mut self, f: &mut Function, value: Value) -> Value {
        let (None, Some(source)) = (self.values[value], self.source) else {
            return self.values[value].unwrap_or(value);
        };
        let leaf = match source.op(value) {
            Op::Slot(slot) => f.add_slot(source.slots[slot].size, source.slots[slot].align),
            op => f.leaf(op, source.ty(value)),
        };
        self.values[value] = Some(leaf);
        leaf
    }
}

/// Numbers the function's blocks, values and slots anew, without its garbage.
pub fn compact(f: &mut Function) {
    let entry = f.entry();
    let mut new = Function::new(&f.param_types(entry), &f.results);
    let params = new.params().to_vec();
    Cloner::from(f).copy(&mut new, (entry, &params), entry, |_| true);
    new.inlining = f.inlining;
    *f = new;
}

/// Every pass's tables are as long as the function has ever been, so much garbage slows them all.
pub(crate) fn compact_if_sparse(f: &mut Function) {
    const NEGLIGIBLE: usize = 1024;
    let size_of = |&block: &Block| 1 + f.blocks[block].params.len() + f.blocks[block].insts.len();
    let total = f.values.len() + f.blocks.len();
    if total > NEGLIGIBLE && total > 2 * Cfg::new(f).order.iter().map(size_of).sum::<usize>() {
        compact(f);
    }
}
