//! Which pointers lead into an object whose size is bounded.
//!
//! A launch is checked against [`PassConfig::extent_limit`] only for its pointer arguments, images and
//! module variables. A pointer that is found in memory, or made from an integer, may lead anywhere.

use crate::edit::split_displacement;
use crate::{OptimizedKernel, PassConfig};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::analysis::{Origin, trace_origins};
use zeolite_ir::*;

/// No private or local object is larger.
const SMALL_OBJECT: u64 = 1 << 30;

/// The pointers that lead into an object of less than 2 GiB, if they are valid.
pub struct SmallObjects(SecondaryMap<Value, Origin<()>>);

impl SmallObjects {
    pub fn new(f: &Function, cfg: &Cfg, config: &PassConfig) -> Self {
        Self(trace_origins(f, cfg, |value| object_limit(f, config, value).map(drop)))
    }

    pub fn hold(&self, f: &Function, pointer: Value) -> bool {
        is_always_small(f.ty(pointer)) || self.0[pointer] == Origin::One(())
    }

    /// For each function of a kernel, whether that is so for all its accesses.
    pub fn hold_throughout(
        kernel: &OptimizedKernel,
        config: &PassConfig,
    ) -> SecondaryMap<Func, bool> {
        let callee_config = config.for_callee();
        let mut unbounded_params = SecondaryMap::<Func, EntitySet<Value>>::new();
        let mut verdicts = SecondaryMap::new();
        for (func, FuncData { body: f, .. }) in &kernel.functions {
            let cfg = Cfg::new(f);
            let is_small = |value| {
                object_limit(f, &callee_config, value).is_some()
                    || f.op(value) == Op::Param
                        && f.params().contains(&value)
                        && !unbounded_params[func].contains(value)
            };
            let small = match func.index() {
                0 => Self::new(f, &cfg, config),
                _ => Self(trace_origins(f, &cfg, |value| is_small(value).then_some(()))),
            };
            verdicts[func] = true;
            for inst in cfg.insts(f) {
                match f.view(inst) {
                    (Op::Load(_) | Op::Store(_) | Op::Atomic(..), args) => {
                        verdicts[func] &= small.hold(f, args[0]);
                    }
                    (Op::Call(callee, _), args) => {
                        let pairs = args.iter().zip(kernel.functions[callee].body.params());
                        let unbounded = pairs.filter(|&(&arg, _)| !small.hold(f, arg));
                        unbounded_params[callee].extend(unbounded.map(|(_, &param)| param));
                    }
                    _ => {}
                }
            }
        }
        verdicts
    }
}

pub(crate) fn is_always_small(pointer: Type) -> bool {
    matches!(pointer, Type::Ptr(Space::Private | Space::Local | Space::Argument))
}

/// For a pointer that is known to be in an object or at its end, a bound on that object's size.
/// What is computed from such a pointer is known to be valid only where it is accessed.
pub fn object_limit(f: &Function, config: &PassConfig, pointer: Value) -> Option<u64> {
    let argument = |value: Value| {
        let mut arguments = f.params().iter().zip(&config.arguments);
        arguments.find(|(param, _)| **param == value).map(|(_, argument)| argument)
    };
    let is_valid = match f.view(pointer) {
        (Op::Slot(_) | Op::Global(_) | Op::Builtin(Builtin::PrintBuffer), _) => true,
        (Op::Param, _) => argument(pointer).is_some(),
        // The one pointer in an image's descriptor is to its pixels.
        (Op::Load(_), &[address]) => {
            argument(split_displacement(f, address).0).is_some_and(zeolite_abi::Argument::is_image)
        }
        _ => false,
    };
    let limit =
        if is_always_small(f.ty(pointer)) { Some(SMALL_OBJECT) } else { config.extent_limit };
    limit.filter(|_| is_valid)
}
