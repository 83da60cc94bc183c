//! Finds the slots whose lanes can be interleaved.
//!
//! A callee's code serves every slot that is passed to it, so those slots and the parameter form one
//! class with one layout.

use rustc_hash::{FxHashMap, FxHashSet};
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
    /// Some access is unknown, so each lane's copy is in one piece.
    Contiguous,
}

#[derive(Default)]
pub struct Classes {
    layouts: FxHashMap<Root, LaneLayout>,
    /// The parameters that may point into the middle of a granule.
    unaligned: FxHashSet<Root>,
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

        // Callers come first, so their own parameters are known.
        for Passed { caller, pointer, param } in passed {
            let f = &kernel.functions[caller].body;
            if let Some(LaneLayout::Interleaved(granule)) = classes.layout(param)
                && (classes.is_unaligned((caller, f.pointer_root(pointer)))
                    || f.pointer_steps(pointer)
                        .1
                        .iter()
                        .any(|&step| !is_multiple(f, step, granule)))
            {
                classes.unaligned.insert(param);
            }
        }
        classes
    }

    /// `None` for a slot that nothing uses.
    pub fn layout(&self, root: Root) -> Option<LaneLayout> {
        self.layouts.get(&root).copied()
    }

    pub fn is_unaligned(&self, param: Root) -> bool {
        self.unaligned.contains(&param)
    }

    /// Returns whether that changed the layout.
    fn require(&mut self, root: Root, layout: LaneLayout) -> bool {
        let changes = self.layout(root) < Some(layout);
        if changes {
            self.layouts.insert(root, layout);
        }
        changes
    }

    fn visit(&mut self, kernel: &OptimizedKernel, func: Func, passed: &mut Vec<Passed>) {
        use LaneLayout::*;
        let f = &kernel.functions[func].body;
        let mut note = |pointer: Value, layout| {
            root_of(f, pointer).map(|root| self.require((func, root), layout));
        };
        for block in Cfg::new(f).order {
            for &inst in &f.blocks[block].insts {
                let (op, args) = f.view(inst);
                for (index, &arg) in args.iter().enumerate().filter(|&(_, &a)| f.ty(a) == PRIVATE) {
                    let size = || f.accessed_type(inst).bytes();
                    let layout = match (op, index) {
                        (Op::PtrAdd, _) => Interleaved(1),
                        (Op::Load(how) | Op::Store(how), 0) if how.align >= size() => {
                            Interleaved(size())
                        }
                        (Op::Call(callee, _), _) => {
                            let param = (callee, kernel.functions[callee].body.params()[index]);
                            passed.push(Passed { caller: func, pointer: arg, param });
                            Interleaved(1)
                        }
                        _ => Contiguous,
                    };
                    note(arg, layout);
                }
            }
            f.blocks[block].terminator.operands().for_each(|value| note(value, Contiguous));
        }
    }
}

fn is_multiple(f: &Function, value: Value, granule: u32) -> bool {
    let factor = match f.view(value) {
        (Op::Const(bits), _) => Some(bits),
        (Op::Binary(BinOp::Mul), &[_, by]) => f.as_const(by),
        (Op::Binary(BinOp::Shl), &[_, by]) => f.as_const(by).map(|by| 1 << (by % 64)),
        _ => None,
    };
    factor.unwrap_or(1).is_multiple_of(granule.into())
}
