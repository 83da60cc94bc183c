//! Folding, algebra and value numbering, in one walk down the dominator tree.
//!
//! Each instruction is rewritten after its operands, with what the branches above it imply. A rule
//! builds its result through [`Simplifier::emit`], so the parts are simplified and numbered too.
//!
//! The canonical forms:
//! - a constant is the right operand of a commutative operation, and is added, never subtracted;
//! - multiplication by a power of two is `Shl`, and division by a constant is multiplication;
//! - an ordered comparison with a constant is strict;
//! - in a chain of `PtrAdd` the constant offset is outermost, and a cast to generic outside that.

mod addresses;
mod bitwise;
mod blocks;
mod casts;
mod compare;
mod division;
mod facts;
mod float;
mod induction;
mod integer;
mod memory;
mod pointers;
mod select;
mod terms;

use crate::PassConfig;
use crate::control_flow::clean_control_flow;
use crate::dead_code::sweep;
use crate::edit::use_counts;
use crate::extents::SmallObjects;
use crate::scopes::ScopedMap;
use facts::Facts;
use rustc_hash::FxHashMap;
use zeolite_ir::analysis::{Cfg, Dominators};
use zeolite_ir::*;

/// Another walk follows one that changed the control flow, but only so many times.
const MAX_WALKS: usize = 6;
/// How deep rules may call each other.
const MAX_RULE_DEPTH: u32 = 12;

/// Not for lock-step code, whose blocks must stay as they are.
pub fn simplify(f: &mut Function, module: &Module) {
    simplify_with(f, module, &PassConfig::default());
}

/// [`simplify`], with what is known of the launch.
pub fn simplify_with(f: &mut Function, module: &Module, config: &PassConfig) {
    run(f, module, config, Stage::Late);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Divisions stay whole, since more may yet be learnt of their operands.
    Early,
    Late,
}

pub(crate) fn run(f: &mut Function, module: &Module, config: &PassConfig, stage: Stage) {
    for _ in 0..MAX_WALKS {
        let mut cfg = Cfg::new(f);
        let dominators = Dominators::new(&cfg);
        let size = cfg.order.iter().map(|&block| f.blocks[block].insts.len()).sum();
        let is_pointer = |&param: &Value| f.ty(param).space().is_some();
        let passes_pointers = |&block: &Block| f.blocks[block].params.iter().any(is_pointer);
        let traces = config.extent_limit.is_some() && cfg.order[1..].iter().any(passes_pointers);
        let mut simplifier = Simplifier {
            small_objects: traces.then(|| SmallObjects::new(f, &cfg, config)),
            accesses: FxHashMap::default(),
            module,
            config,
            stage,
            cfg: &cfg,
            dominators: &dominators,
            uses: use_counts(f, &cfg),
            facts: ScopedMap::with_capacity(f.values.len()),
            replaced: SecondaryMap::with_capacity(f.values.len()),
            homes: SecondaryMap::with_capacity(f.values.len()),
            doubling: EntitySet::new(),
            numbered: FxHashMap::with_capacity_and_hasher(size, Default::default()),
            block: f.entry(),
            flags: FloatFlags::default(),
            depth: 0,
            f,
        };
        let outcome = simplifier.walk();
        if outcome.decided_branch {
            cfg = Cfg::new(f);
        }
        sweep(f, &cfg);
        for _ in 0..MAX_WALKS {
            if !clean_control_flow(f, &cfg) {
                break;
            }
            cfg = Cfg::new(f);
            sweep(f, &cfg);
        }
        if !(outcome.decided_branch || outcome.constant_loop_param) {
            break;
        }
    }
}

/// An instruction of at most three operands, by value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ExpressionKey {
    op: Op,
    ty: Type,
    flags: FloatFlags,
    args: [u32; 3],
}

impl ExpressionKey {
    fn new(op: Op, ty: Type, flags: FloatFlags, operands: &[Value]) -> Self {
        let mut args = [0; 3];
        args.iter_mut().zip(operands).for_each(|(arg, operand)| *arg = operand.as_u32());
        Self { op, ty, flags, args }
    }
}

struct Simplifier<'a> {
    f: &'a mut Function,
    module: &'a Module,
    config: &'a PassConfig,
    stage: Stage,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    /// An estimate, to tell whether a rewrite would leave the old instruction alive as well.
    uses: SecondaryMap<Value, u32>,
    facts: ScopedMap<Value, Facts>,
    replaced: SecondaryMap<Value, Option<Value>>,
    /// The block of each value that the walk has passed.
    homes: SecondaryMap<Value, Option<Block>>,
    /// Loop counters that start as a power of two and are only shifted.
    doubling: EntitySet<Value>,
    numbered: FxHashMap<ExpressionKey, Value>,
    /// As the walk began, if any pointer is a block's parameter.
    small_objects: Option<SmallObjects>,
    accesses: FxHashMap<addresses::LinearForm, addresses::EarlierAccess>,
    block: Block,
    /// Of the instruction that is being rewritten.
    flags: FloatFlags,
    depth: u32,
}

impl Simplifier<'_> {
    fn visit(&mut self, value: Value) {
        let Inst { mut op, ty, flags, ref args } = self.f.values[value];
        let mut args = Values::from_slice(args);
        args.iter_mut().for_each(|arg| *arg = self.operand(*arg));
        self.flags = flags;
        let known_values = self.f.values.len();
        if !op.is_pure() {
            self.strip_generic_casts(op, &mut args);
            if self.does_nothing(op, &args) {
                return;
            }
            op = self.copy_as_fill(op, &mut args);
            if matches!(op, Op::Load(_) | Op::Store(_) | Op::Atomic(..)) {
                args[0] = self.simplify_accessed(args[0]);
            }
        }
        let reads_constant =
            matches!(op, Op::Load(access) if !access.volatile) && self.never_changes(args[0]);
        if op.is_pure() || reads_constant {
            let new = self.number(op, ty, &mut args, Some(value));
            self.replace(value, new);
        } else {
            self.f.values[value] = Inst { op, ty, flags, args };
            self.append(value);
        }
        self.f.share_position(value, known_values);
    }

    fn resolve(&self, value: Value) -> Value {
        self.replaced[value].unwrap_or(value)
    }

    /// What stands for a value here, where a branch may have shown it to be a constant.
    fn operand(&mut self, value: Value) -> Value {
        let value = self.resolve(value);
        match self.facts.get(value) {
            Some(facts) if facts.min == facts.max => {
                self.constant(self.ty(value), facts.min as u64)
            }
            _ => value,
        }
    }

    fn replace(&mut self, old: Value, new: Value) {
        if old != new {
            self.replaced[old] = Some(new);
            self.uses[new] += self.uses[old];
        }
    }

    fn append(&mut self, value: Value) {
        self.homes[value] = Some(self.block);
        self.f.blocks[self.block].insts.push(value);
    }

    /// Whether a value that the walk has passed may be used in the current block.
    fn is_available(&self, value: Value) -> bool {
        match self.homes[value] {
            Some(home) => self.dominators.dominates(home, self.block),
            None => self.f.op(value).is_leaf(),
        }
    }

    fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.number(op, ty, &mut Values::from_slice(args), None)
    }

    /// The simplest value for an instruction. If it has to be built, `reuse` is overwritten.
    fn number(&mut self, op: Op, ty: Type, args: &mut Values, reuse: Option<Value>) -> Value {
        let is_fixed_estimate = !self.config.may_change_floats && op.is_estimate(self.flags);
        if !is_fixed_estimate {
            self.order_operands(op, args);
        }
        if !is_fixed_estimate && self.depth < MAX_RULE_DEPTH {
            self.depth += 1;
            let simpler = self.fold(op, ty, args).or_else(|| self.apply_rules(op, ty, args));
            self.depth -= 1;
            if let Some(simpler) = simpler {
                return simpler;
            }
        }
        let facts = self.derive_facts(op, ty, args);
        if let Some(bits) = facts.and_then(|facts| facts.constant(ty)) {
            return self.constant(ty, bits);
        }
        let flags = if ty.is_float() && op.is_pure() { self.flags } else { FloatFlags::default() };
        let key = ExpressionKey::new(op, ty, flags, args);
        if let Some(known) = self.lookup(key) {
            return self.operand(known);
        }
        let inst = Inst { op, ty, flags, args: std::mem::take(args) };
        let value = match reuse {
            Some(value) => {
                self.f.values[value] = inst;
                value
            }
            None => self.f.values.push(inst),
        };
        if let Some(facts) = facts {
            self.facts.set_lasting(value, facts);
        }
        self.numbered.insert(key, value);
        self.append(value);
        value
    }

    fn lookup(&self, key: ExpressionKey) -> Option<Value> {
        self.numbered.get(&key).copied().filter(|&known| self.is_available(known))
    }

    fn order_operands(&self, op: Op, args: &mut [Value]) {
        let commutes = match op {
            Op::Binary(op) => op.is_commutative(),
            Op::Compare(cond) => {
                matches!(cond, Cond::Eq | Cond::Ne | Cond::FEq | Cond::FNe | Cond::FUnordered)
            }
            op => op == Op::Fma,
        };
        let rank = |value: Value| (self.f.as_const(value).is_some(), value);
        if commutes && rank(args[0]) > rank(args[1]) {
            args.swap(0, 1);
        }
    }

    fn fold(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let mut bits = [0; 3];
        for (bits, &arg) in bits.iter_mut().zip(args) {
            *bits = match self.f.op(arg) {
                Op::Const(bits) => bits,
                Op::Undef
                    if matches!(op, Op::Cast(CastOp::Bits | CastOp::Truncate | CastOp::Space)) =>
                {
                    return Some(self.f.undef(ty));
                }
                Op::Undef => 0,
                _ => return None,
            };
        }
        let result = eval::evaluate(op, ty, self.ty(*args.first()?), &bits)?;
        Some(self.constant(ty, result))
    }

    fn apply_rules(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        match (op, args) {
            (Op::Unary(op), &[a]) if ty.is_float() => self.float_unary(op, a),
            (Op::Unary(UnOp::Abs), &[a]) => self.is_non_negative(a).then_some(a),
            (Op::Binary(op), &[a, b]) if op.is_float() => self.float_binary(op, a, b),
            (Op::Binary(op), &[a, b]) => self.integer_binary(op, a, b),
            (Op::Fma, &[a, b, c]) => self.float_fma(a, b, c),
            (Op::Compare(cond), &[a, b]) if cond.is_float() => self.float_compare(cond, a, b),
            (Op::Compare(cond), &[a, b]) => self.integer_compare(cond, a, b),
            (Op::Select, &[condition, a, b]) => self.simplify_select(condition, a, b),
            (Op::Cast(op), &[a]) => self.simplify_cast(op, ty, a),
            (Op::PtrAdd, &[pointer, offset]) => self.simplify_ptr_add(pointer, offset),
            (Op::InSpace(space), &[pointer]) => self.simplify_in_space(space, pointer),
            (Op::Load(access), &[address]) => self.simplify_constant_load(access, ty, address),
            _ => None,
        }
    }

    fn derive_facts(&self, op: Op, ty: Type, args: &[Value]) -> Option<Facts> {
        if !ty.is_int() {
            return None;
        }
        Some(match (op, args) {
            (Op::Builtin(builtin), _) => {
                let (least, most) = self.config.bounds(builtin)?;
                Facts::range(ty, least, most)
            }
            (Op::Unary(op), &[a]) => Facts::unary(op, ty, self.facts(a)),
            (Op::Binary(op), &[a, b]) => Facts::binary(op, ty, self.facts(a), self.facts(b)),
            (Op::Cast(op), &[a]) => Facts::cast(op, ty, self.ty(a), self.facts(a)),
            (Op::Select, &[_, a, b]) => self.facts(a).either(self.facts(b)),
            _ => return None,
        })
    }

    fn facts(&self, value: Value) -> Facts {
        match self.f.op(value) {
            Op::Const(bits) => Facts::exactly(self.ty(value), bits),
            _ => self.facts.get(value).unwrap_or_else(|| Facts::unknown(self.ty(value))),
        }
    }

    fn is_non_negative(&self, value: Value) -> bool {
        self.facts(value).min >= 0
    }

    fn has_one_use(&self, value: Value) -> bool {
        self.uses[value] <= 1
    }

    fn ty(&self, value: Value) -> Type {
        self.f.ty(value)
    }
}
