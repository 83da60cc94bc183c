//! Cuts a failing case down to a few instructions.

use crate::Case;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

#[derive(Clone, Copy)]
enum Cut {
    /// A branch always takes this edge.
    Edge(Block, usize),
    /// A store or an atomic goes.
    Effect(Value),
    /// An instruction gives way to this operand or, with none, to a constant.
    Result(Value, Option<usize>),
}

impl Case {
    /// Makes every cut after which the case is still sound and `fails` still holds.
    pub fn reduce(&mut self, mut fails: impl FnMut(&Case) -> bool) {
        let mut has_shrunk = true;
        while std::mem::take(&mut has_shrunk) {
            for function in self.module.functions.keys() {
                for cut in cuts(&self.module.functions[function].body) {
                    let before = self.module.functions[function].body.clone();
                    if apply(&mut self.module.functions[function].body, cut)
                        && self.is_sound()
                        && fails(self)
                    {
                        has_shrunk = true;
                    } else {
                        self.module.functions[function].body = before;
                    }
                }
            }
        }
    }
}

/// The later and the larger first. Guards against unspecified results are left whole.
fn cuts(f: &Function) -> Vec<Cut> {
    let cfg = Cfg::new(f);
    let mut insts: Vec<Value> = cfg.insts(f).collect();
    insts.reverse();
    let edges = cfg.order.iter().flat_map(|&block| [0, 1].map(|edge| Cut::Edge(block, edge)));
    let effects =
        insts.iter().filter(|&&inst| f.op(inst).has_effect()).map(|&inst| Cut::Effect(inst));
    let numbers = insts.iter().filter(|&&inst| Type::NUMBERS.contains(&f.ty(inst)));
    let results = numbers.flat_map(|&inst| {
        let has_guard = f.op(inst) == Op::Select || f.ty(inst).is_float();
        let operands = (0..f.args(inst).len()).filter(move |_| !has_guard).map(Some);
        [None].into_iter().chain(operands).map(move |operand| Cut::Result(inst, operand))
    });
    effects.chain(edges).chain(results).collect()
}

/// False if the cut no longer applies.
fn apply(f: &mut Function, cut: Cut) -> bool {
    let cfg = Cfg::new(f);
    let homes = cfg.homes(f);
    match cut {
        Cut::Edge(block, index) => match &f.blocks[block].terminator {
            Terminator::Branch(_, edges) if cfg.is_reachable(block) => {
                f.blocks[block].terminator = Terminator::Jump(edges[index].clone());
            }
            _ => return false,
        },
        Cut::Effect(inst) | Cut::Result(inst, _) => {
            let Some(block) = homes[inst].filter(|_| !matches!(f.op(inst), Op::Barrier(_))) else {
                return false;
            };
            f.blocks[block].insts.retain(|&other| other != inst);
            let instead = match cut {
                Cut::Result(_, Some(operand)) => f.args(inst)[operand],
                _ => f.constant(f.ty(inst), 1),
            };
            let mut substitution = Substitution::default();
            substitution.replace(inst, instead);
            f.substitute(&substitution);
        }
    }
    drop_unused(f);
    true
}

fn drop_unused(f: &mut Function) {
    let order = Cfg::new(f).order;
    let mut used: EntitySet<Value> = EntitySet::new();
    used.extend(order.iter().flat_map(|&block| f.blocks[block].terminator.operands()));
    for &block in order.iter().rev() {
        let mut insts = std::mem::take(&mut f.blocks[block].insts);
        insts.reverse();
        insts.retain(|&inst| {
            let stays = f.op(inst).has_effect() || used.contains(inst);
            used.extend(f.args(inst).iter().copied().filter(|_| stays));
            stays
        });
        insts.reverse();
        f.blocks[block].insts = insts;
    }
}
