//! Walks of the dominator tree, and tables that follow them.

use zeolite_ir::analysis::Dominators;
use zeolite_ir::{Block, EntityRef, Function, SecondaryMap};

/// The blocks with their depth in the tree. Each comes after its dominators, and after every
/// predecessor that is not on a cycle with it.
pub(crate) fn preorder(f: &Function, dominators: &Dominators) -> Vec<(Block, usize)> {
    let mut order = Vec::new();
    let mut stack = vec![(f.entry(), 0)];
    while let Some((block, depth)) = stack.pop() {
        order.push((block, depth));
        stack.extend(dominators.children(block).iter().rev().map(|&child| (child, depth + 1)));
    }
    order
}

/// A table whose scoped entries last while a [`preorder`] walk stays under the block that set them.
pub(crate) struct ScopedMap<K: EntityRef, V: Copy> {
    current: SecondaryMap<K, Option<V>>,
    undo: Vec<(K, Option<V>)>,
    marks: Vec<usize>,
}

impl<K: EntityRef, V: Copy> ScopedMap<K, V> {
    pub fn with_capacity(keys: usize) -> Self {
        Self { current: SecondaryMap::with_capacity(keys), undo: Vec::new(), marks: Vec::new() }
    }

    pub fn enter(&mut self, depth: usize) {
        if let Some(&mark) = self.marks.get(depth) {
            for (key, old) in self.undo.drain(mark..).rev() {
                self.current[key] = old;
            }
        }
        self.marks.resize(depth, self.undo.len());
        self.marks.push(self.undo.len());
    }

    pub fn get(&self, key: K) -> Option<V> {
        self.current[key]
    }

    pub fn set_scoped(&mut self, key: K, value: V) {
        self.undo.push((key, self.current[key].replace(value)));
    }

    pub fn set_lasting(&mut self, key: K, value: V) {
        self.current[key] = Some(value);
    }
}
