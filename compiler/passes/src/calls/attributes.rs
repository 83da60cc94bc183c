//! Sums up a function for its callers.

use crate::edit::heads_cycle;
use crate::{find_waits, make_reducible};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// The attributes of calls to a function whose own calls have theirs. `None` if it has to be
/// inlined: barriers, sub-group operations, matrices and waits all shape the kernel around them.
pub fn if_callable(f: &Function) -> Option<CallAttributes> {
    if crate::matrices::involves_matrix(f) {
        return None;
    }
    let attributes = infer(f);
    let waits = || {
        let mut f = f.clone();
        make_reducible(&mut f);
        !find_waits(&mut f).is_empty()
    };
    (attributes.non_convergent && (attributes.no_sync || !waits())).then_some(attributes)
}

fn infer(f: &Function) -> CallAttributes {
    let cfg = Cfg::new(f);
    let may_not_return =
        |&block: &Block| heads_cycle(&cfg, block) || f.blocks[block].terminator == Terminator::Stop;
    let returns = !cfg.order.iter().any(may_not_return);
    let start = CallAttributes { pure: returns, ..CallAttributes::ALL };
    cfg.insts(f).fold(start, |all, inst| all.intersect(of_instruction(f, inst)))
}

fn of_instruction(f: &Function, inst: Value) -> CallAttributes {
    use Builtin::*;
    const ALL: CallAttributes = CallAttributes::ALL;
    let is_unseen = |address: &Value| {
        matches!(f.op(f.pointer_root(*address)), Op::Slot(_))
            || f.ty(*address).space().is_some_and(Space::is_read_only)
    };
    let access = |access: Access, addresses: &[Value]| {
        let is_private = |&address: &Value| f.ty(address) == Type::Ptr(Space::Private);
        let is_plain = !access.volatile || addresses.iter().all(is_private);
        let pure = !access.volatile && addresses.iter().all(is_unseen);
        CallAttributes { pure, no_sync: is_plain, uniform: is_plain, ..ALL }
    };
    match f.view(inst) {
        (Op::Call(_, attributes), _) => attributes,
        (op, _) if op.is_convergent() => CallAttributes::default(),
        (Op::Load(how) | Op::Store(how) | Op::Fill(how), args) => access(how, &args[..1]),
        (Op::Copy(how), args) => access(how, &args[..2]),
        (
            Op::Builtin(GlobalId(_) | LocalId(_) | SubGroupLocalId | SubGroupId | SubGroupSize),
            _,
        ) => CallAttributes { uniform: false, ..ALL },
        // No work-item waits for what another prints.
        (Op::Atomic(..), args) if f.op(f.pointer_root(args[0])) == Op::Builtin(PrintBuffer) => {
            CallAttributes { pure: false, uniform: false, ..ALL }
        }
        (Op::SurfaceStore(_), _) => CallAttributes { pure: false, ..ALL },
        (Op::Check, _) => CallAttributes { pure: false, uniform: false, ..ALL },
        (Op::Decides | Op::KeepAlive, _) => CallAttributes { pure: false, ..ALL },
        (op, _) if op.has_effect() => CallAttributes { non_convergent: true, ..Default::default() },
        _ => ALL,
    }
}
