//! Makes one region into a function.

use super::END;
use super::keep::{Keep, Keeping};
use crate::copy::{Translation, copy_blocks, copy_inst};
use crate::frame::Frame;
use crate::storage::{load_own, load_value, store_own, store_value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use zeolite_ir::*;

pub struct Source<'a> {
    pub body: &'a Function,
    pub frame: &'a Frame,
    pub keeping: &'a Keeping,
    /// The region that follows each block that ended in a barrier.
    pub leads_to: &'a SecondaryMap<Block, Option<u32>>,
}

impl Source<'_> {
    /// Returns the function and the regions that it leads to.
    pub fn extract(&self, number: usize, entry: Block) -> (Function, Vec<u32>) {
        let (body, keeping) = (self.body, self.keeping);
        let blocks = self.blocks_from(entry);
        let params = [&body.param_types(body.entry())[..], &keeping.shared].concat();
        let mut f = Function::new(&params, &[&[Type::I32], &keeping.shared[..]].concat());
        f.slots = body.slots.clone();
        let shared = f.params()[body.params().len()..].to_vec();
        let mut region = Region {
            source: self,
            blocks: blocks.iter().copied().collect(),
            values: body.params().iter().copied().zip(f.params().iter().copied()).collect(),
            variables: FxHashMap::default(),
            fixed: FxHashSet::default(),
            loaded: FxHashMap::default(),
        };

        let mut b = Builder::at_entry(&mut f);
        for &input in &keeping.inputs[number] {
            let keep = keeping.how[&input];
            let value = match keep {
                Keep::Fixed | Keep::Recomputed => copy_inst(body, input, &mut b, &mut region),
                Keep::Shared(index) => shared[index],
                Keep::PerItem(slot) => {
                    *region.loaded.entry(slot).or_insert(load_own(&mut b, slot, body.ty(input)))
                }
            };
            if keep == Keep::Fixed {
                region.fixed.insert(input);
            } else if region.defines(input) {
                region.variables.insert(input, b.f.add_slot(8, 8));
            }
            region.write(&mut b, input, value);
        }
        copy_blocks(body, &blocks, |block| self.is_end(block), &mut b, &mut region);
        self.frame.attach(&mut f);
        if !region.variables.is_empty() {
            zeolite_passes::promote(&mut f);
        }
        let ends = blocks.iter().filter(|&&block| self.is_end(block));
        let successors: BTreeSet<u32> =
            ends.map(|&end| self.leads_to[end].unwrap_or(END)).collect();
        (f, successors.into_iter().collect())
    }

    fn is_end(&self, block: Block) -> bool {
        self.leads_to[block].is_some() || self.body.successors(block).next().is_none()
    }

    /// In reverse post-order.
    fn blocks_from(&self, entry: Block) -> Vec<Block> {
        let (mut order, mut seen) = (Vec::new(), FxHashSet::from_iter([entry]));
        let mut stack = vec![entry];
        while let Some(&block) = stack.last() {
            let mut onward = self.body.successors(block).filter(|_| !self.is_end(block));
            match onward.find(|&next| seen.insert(next)) {
                Some(next) => stack.push(next),
                None => order.extend(stack.pop()),
            }
        }
        order.reverse();
        order
    }
}

struct Region<'a> {
    source: &'a Source<'a>,
    blocks: FxHashSet<Block>,
    values: FxHashMap<Value, Value>,
    /// An input that the region defines anew, round a loop, is in a slot until it is promoted.
    variables: FxHashMap<Value, Value>,
    /// Inputs for which a new definition would give the same value.
    fixed: FxHashSet<Value>,
    /// What each slot held at the start.
    loaded: FxHashMap<Slot, Value>,
}

impl Region<'_> {
    fn defines(&self, value: Value) -> bool {
        self.source.keeping.homes[value].is_some_and(|home| self.blocks.contains(&home))
    }
}

impl Translation for Region<'_> {
    fn read(&mut self, b: &mut Builder, old: Value) -> Value {
        let (op, ty) = (self.source.body.op(old), self.source.body.ty(old));
        match self.variables.get(&old) {
            Some(&variable) => load_value(b, variable, ty, false),
            None if op.is_leaf() => b.f.leaf(op, ty),
            None => self.values[&old],
        }
    }

    fn write(&mut self, b: &mut Builder, old: Value, new: Value) {
        match self.variables.get(&old) {
            Some(&variable) => store_value(b, variable, new, false),
            None => drop(self.values.insert(old, new)),
        }
    }

    fn replace(&mut self, _: &mut Builder, old: Value) -> Option<Value> {
        self.fixed.contains(&old).then(|| self.values[&old])
    }

    fn end(&mut self, b: &mut Builder, old: Block) {
        let keeping = self.source.keeping;
        let next = self.source.leads_to[old];
        let mut results = vec![b.i32(next.unwrap_or(END))];
        results.extend(keeping.shared.iter().map(|&ty| b.f.undef(ty)));
        let outputs = next.map_or(&[][..], |next| &keeping.inputs[next as usize]);
        for &output in outputs {
            match keeping.how[&output] {
                _ if !self.defines(output) => {}
                Keep::Shared(index) => results[1 + index] = self.read(b, output),
                Keep::PerItem(slot) => {
                    let value = self.read(b, output);
                    if self.loaded.get(&slot) != Some(&value) {
                        store_own(b, slot, value);
                    }
                }
                Keep::Fixed | Keep::Recomputed => {}
            }
        }
        b.ret(&results);
    }
}
