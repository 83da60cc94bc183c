//! Takes address arithmetic out of short conditional blocks.
//!
//! The assembler predicates such a block, so its instructions take their time whether it runs or
//! not. Ahead of their branches, the guarded taps of a filter can share one address.

use zeolite_ir::analysis::{Cfg, Dominators};
use zeolite_ir::*;

const MAX_INSTRUCTIONS: usize = 24;

pub fn hoist_addresses(f: &mut Function) {
    let cfg = Cfg::new(f);
    let dominators = Dominators::new(&cfg);
    for &arm in &cfg.order[1..] {
        let head = dominators.parent(arm).expect("only the entry has none");
        let BlockData { params, insts, terminator: Terminator::Jump(onward), hint: Hint::None } =
            &f.blocks[arm]
        else {
            continue;
        };
        let is_next = |block| f.successors(head).any(|next| next == block);
        if params.is_empty()
            && insts.len() <= MAX_INSTRUCTIONS
            && is_next(arm)
            && is_next(onward.target)
        {
            hoist(f, arm, head);
        }
    }
}

fn hoist(f: &mut Function, arm: Block, head: Block) {
    use BinOp::*;
    let mut staying = Vec::new();
    for inst in std::mem::take(&mut f.blocks[arm].insts) {
        let (op, args) = f.view(inst);
        let is_indexing = matches!(
            op,
            Op::PtrAdd
                | Op::Binary(Add | Sub | Mul | Shl)
                | Op::Cast(CastOp::SignExtend | CastOp::ZeroExtend)
        );
        match is_indexing && !args.iter().any(|arg| staying.contains(arg)) {
            true => f.blocks[head].insts.push(inst),
            false => staying.push(inst),
        }
    }
    f.blocks[arm].insts = staying;
}
