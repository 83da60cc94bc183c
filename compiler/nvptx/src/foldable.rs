//! Which values LLVM or the assembler might come to know, after unrolling or following a branch.
//!
//! They would work an estimate of such a value out exactly, and so give other bits than the
//! hardware gives to a variant that knows less.

use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Kernel,
    Callee,
}

pub fn foldable_values(f: &Function, group_size: Option<[u32; 3]>, role: Role) -> EntitySet<Value> {
    let cfg = Cfg::new(f);
    let mut foldable = EntitySet::new();
    foldable.extend(f.values.keys().filter(|&value| f.op(value).is_leaf()));
    // Constants pass through calls, in both directions.
    foldable.extend(f.params().iter().copied().filter(|_| role == Role::Callee));
    // Each sweep follows the back edges once more.
    for sweep in 0.. {
        let mut changed = false;
        for &block in &cfg.order {
            for &inst in &f.blocks[block].insts {
                let is_foldable = |&value: &Value| foldable.contains(value);
                let may_fold = match f.view(inst) {
                    (Op::Builtin(Builtin::GlobalId(_) | Builtin::GroupId(_)), _) => false,
                    (Op::Builtin(Builtin::LocalId(d)), _) => {
                        group_size.is_some_and(|size| size[usize::from(d)] == 1)
                    }
                    (Op::Result(_), _) => true,
                    (Op::Select, args) => args[1..].iter().any(is_foldable),
                    (Op::Load(_), &[address]) => {
                        f.ty(address) == Type::Ptr(Space::Private) || is_foldable(&address)
                    }
                    (op, args) => op.is_pure() && args.iter().all(is_foldable),
                };
                if may_fold {
                    foldable.insert(inst);
                }
            }
            for edge in f.blocks[block].terminator.edges() {
                for (&arg, &param) in edge.args.iter().zip(&f.blocks[edge.target].params) {
                    if foldable.contains(arg) || sweep == MAX_SWEEPS {
                        changed |= foldable.insert(param);
                    }
                }
            }
        }
        if !changed {
            break;
        }
    }
    foldable
}

/// After this many, every block parameter counts as foldable.
const MAX_SWEEPS: u32 = 8;
