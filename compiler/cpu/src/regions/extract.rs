//! Makes one region into a function.

use super::END;
use super::live_values::{LiveValues, Storage};
use crate::copy::{Translation, copy_blocks, copy_inst};
use crate::frame::Frame;
use crate::storage::{load_own, load_value, store_own, store_value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use zeolite_ir::*;

pub struct RegionExtractor<'a> {
    pub body: &'a Function,
    pub frame: &'a Frame,
    pub live: &'a LiveValues,
    /// The region that follows each block that ended in a barrier.
    pub leads_to: &'a SecondaryMap<Block, Option<u32>>,
}

impl RegionExtractor<'_> {
    /// Returns the function and the regions that it leads to.
    pub fn extract(&self, number: usize, entry: Block) -> (Function, Vec<u32>) {
        let (body, live) = (self.body, self.live);
        let blocks = self.blocks_from(entry);
        let params = [&body.param_types(body.entry())[..], &live.shared].concat();
        let mut f = Function::new(&params, &[&[Type::I32], &live.shared[..]].concat());
        f.slots = body.slots.clone();
        let shared = f.params()[body.params().len()..].to_vec();
        let mut region = RegionBuilder {
            source: self,
            blocks: blocks.iter().copied().collect(),
            values: body.params().iter().copied().zip(f.params().iter().copied()).collect(),
            variables: FxHashMap::default(),
            fixed: FxHashSet::default(),
            loaded: FxHashMap::default(),
        };

        let mut b = Builder::at_entry(&mut f);
        for &input in &live.inputs[number] {
            let keep = live.how[&input];
            let value = match keep {
                Storage::Fixed | Storage::Recomputed => copy_inst(body, input, &mut b, &mut region),
                Storage::Shared(index) => shared[index],
                Storage::PerItem(slot) => {
                    *region.loaded.entry(slot).or_insert(load_own(&mut b, slot, body.ty(input)))
                }
            };
            if keep == Storage::Fixed {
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

struct RegionBuilder<'a> {
    source: &'a RegionExtractor<'a>,
    blocks: FxHashSet<Block>,
    values: FxHashMap<Value, Value>,
    /// An input that the region defines anew, round a loop, is in a slot until it is promoted.
    variables: FxHashMap<Value, Value>,
    /// Inputs for which a new definition would give the same value.
    fixed: FxHashSet<Value>,
    /// What each slot held at the start.
    loaded: FxHashMap<Slot, Value>,
}

impl RegionBuilder<'_> {
    fn defines(&self, value: Value) -> bool {
        self.source.live.homes[value].is_some_and(|home| self.blocks.contains(&home))
    }
}

impl Translation for RegionBuilder<'_> {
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
        let live = self.source.live;
        let next = self.source.leads_to[old];
        let mut results = vec![b.i32(next.unwrap_or(END))];
        results.extend(live.shared.iter().map(|&ty| b.f.undef(ty)));
        let outputs = next.map_or(&[][..], |next| &live.inputs[next as usize]);
        for &output in outputs {
            match live.how[&output] {
                _ if !self.defines(output) => {}
                Storage::Shared(index) => results[1 + index] = self.read(b, output),
                Storage::PerItem(slot) => {
                    let value = self.read(b, output);
                    if self.loaded.get(&slot) != Some(&value) {
                        store_own(b, slot, value);
                    }
                }
                Storage::Fixed | Storage::Recomputed => {}
            }
        }
        b.ret(&results);
    }
}
