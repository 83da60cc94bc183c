//! A kernel's control flow without its checks, which must not change what counts as a wait.

use crate::eliminate_dead_code;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// A copy in which every check passes, with the same numbers for the blocks and values that remain.
/// It serves analyses only. `None` if the function has no checks.
pub fn without_checks(f: &Function, cfg: &Cfg) -> Option<Function> {
    let is_check = |block: Block| f.blocks[block].hint == Hint::Check;
    if !cfg.order.iter().any(|&block| is_check(block)) {
        return None;
    }
    let (mut copy, mut substitution) = (f.clone(), Substitution::default());
    let mut reached = EntitySet::new();
    reached.insert(f.entry());
    for &block in &cfg.order {
        if !reached.contains(block) {
            continue;
        }
        let may_run = |from: Block| reached.contains(from) || !is_before(cfg, from, block);
        let edges = cfg.incoming(&copy, block).filter(|&(from, _)| may_run(from));
        if let [(_, only)] = edges.collect::<Vec<_>>()[..] {
            for (&param, &arg) in copy.blocks[block].params.iter().zip(&only.args) {
                substitution.replace(param, arg);
            }
        }
        copy.blocks[block].insts.retain(|&inst| f.op(inst) != Op::Check);
        if let Terminator::Branch(condition, edges) = &copy.blocks[block].terminator {
            let known = f.as_const(substitution.resolve(*condition)).map(|holds| holds == 0);
            let passed = edges.iter().position(|edge| is_check(edge.target)).map(|side| side == 0);
            if let Some(takes_second) = known.or(passed) {
                let edge = edges[usize::from(takes_second)].clone();
                copy.blocks[block].terminator = Terminator::Jump(edge);
            }
        }
        reached.extend(copy.successors(block));
    }
    copy.substitute(&substitution);
    eliminate_dead_code(&mut copy);
    Some(copy)
}

fn is_before(cfg: &Cfg, a: Block, b: Block) -> bool {
    cfg.position(a) < cfg.position(b)
}
