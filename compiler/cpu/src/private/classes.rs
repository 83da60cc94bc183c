//! Finds the slots whose lanes can be interleaved.
//!
//! A callee's code serves every slot that is passed to it, so those slots and the parameter form one
//! class with one layout.

use super::alignment::{MAX_ALIGNMENT, alignments};
use rustc_hash::FxHashMap;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_passes::OptimizedKernel;

const PRIVATE: Type = Type::Ptr(Space::Private);

/// The address of a slot, or a callee's parameter that points into one.
pub type Root = (Func, Value);

/// In the order in which they give way to each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LaneLayout {
    /// The lanes alternate, in granules of the widest access's size.
    Interleaved(u32),
    /// Some access is unknown or may be unaligned, so each lane's copy is in one piece.
    Contiguous,
}

#[derive(Default)]
pub struct Classes {
    layouts: FxHashMap<Root, LaneLayout>,
    /// Of each parameter that points into a slot, within that slot.
    alignments: FxHashMap<Root, u32>,
}

/// A private pointer that a call passes.
struct Passed {
    caller: Func,
    pointer: Value,
    param: Root,
}

pub fn root_of(f: &Function, pointer: Value) -> Option<Value> {
    let root = f.pointer_root(pointer);
    let is_root = match f.op(root) {
        Op::Slot(_) => true,
        Op::Param => f.ty(root) == PRIVATE && f.params().contains(&root),
        _ => false,
    };
    is_root.then_some(root)
}

impl Classes {
    pub fn find(kernel: &OptimizedKernel) -> Self {
        let (mut classes, mut passed) = (Self::default(), Vec::new());
        kernel.functions.keys().for_each(|func| classes.visit(kernel, func, &mut passed));

        let mut neighbours = FxHashMap::<Root, Vec<Root>>::default();
        for &Passed { caller, pointer, param } in &passed {
            let Some(root) = root_of(&kernel.functions[caller].body, pointer) else {
                classes.require(param, LaneLayout::Contiguous);
                continue;
            };
            neighbours.entry(param).or_default().push((caller, root));
            neighbours.entry((caller, root)).or_default().push(param);
        }
        let mut work: Vec<Root> = classes.layouts.keys().copied().collect();
        while let Some(root) = work.pop() {
            let (layout, others) = (classes.layouts[&root], neighbours.get(&root));
            work.extend(others.into_iter().flatten().filter(|&&to| classes.require(to, layout)));
        }
        classes
    }

    /// `None` for a slot that nothing uses.
    pub fn layout(&self, root: Root) -> Option<LaneLayout> {
        self.layouts.get(&root).copied()
    }

    /// Whether a parameter may point into the middle of a granule.
    pub fn is_unaligned(&self, param: Root) -> bool {
        matches!((self.layout(param), self.alignments.get(&param)),
            (Some(LaneLayout::Interleaved(granule)), Some(&alignment)) if alignment < granule)
    }

    /// Returns whether that changed the layout.
    fn require(&mut self, root: Root, layout: LaneLayout) -> bool {
        let changes = self.layout(root) < Some(layout);
        if changes {
            self.layouts.insert(root, layout);
        }
        changes
    }

    /// The function's callers must have been visited.
    fn visit(&mut self, kernel: &OptimizedKernel, func: Func, passed: &mut Vec<Passed>) {
        use LaneLayout::*;
        let f = &kernel.functions[func].body;
        let cfg = Cfg::new(f);
        let of_param = |param| self.alignments.get(&(func, param)).copied().unwrap_or(1);
        let known = alignments(f, &cfg, of_param);
        let note = |classes: &mut Self, pointer: Value, layout| {
            root_of(f, pointer).map(|root| classes.require((func, root), layout));
        };
        for &block in &cfg.order {
            for &inst in &f.blocks[block].insts {
                let (op, args) = f.view(inst);
                for (index, &arg) in args.iter().enumerate().filter(|&(_, &a)| f.ty(a) == PRIVATE) {
                    let size = || f.accessed_type(inst).bytes();
                    let layout = match (op, index) {
                        (Op::PtrAdd, _) => Interleaved(1),
                        (Op::Load(_) | Op::Store(_), 0) if known[arg] >= size() => {
                            Interleaved(size())
                        }
                        (Op::Call(callee, _), _) => {
                            let param = (callee, kernel.functions[callee].body.params()[index]);
                            let common = self.alignments.entry(param).or_insert(MAX_ALIGNMENT);
                            *common = known[arg].min(*common);
                            passed.push(Passed { caller: func, pointer: arg, param });
                            Interleaved(1)
                        }
                        _ => Contiguous,
                    };
                    note(self, arg, layout);
                }
            }
            f.blocks[block].terminator.operands().for_each(|value| note(self, value, Contiguous));
        }
    }
}
