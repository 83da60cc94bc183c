//! The verifier. What it accepts, passes and back ends may rely on:
//!
//! - Every block, value, slot, variable and function that reachable code names exists.
//! - No edge leads to the entry block, and an edge's arguments have its target's parameter types.
//! - A parameter or instruction is in one place; a leaf is in none.
//! - A definition dominates its uses. A `Result` follows its call in the same block.
//! - Operands and results have the types that [`Op`] describes; a constant fits its type.
//! - Nothing writes to constant memory or the argument block, whose pointers are never stored or
//!   cast. Alignments are powers of two.
//! - Initial values and relocations lie inside their variable, and a local variable has neither.
//! - A kernel's function returns nothing, and takes what [`argument_type`] gives.

use crate::analysis::{Cfg, Dominators};
use crate::*;
use std::fmt;

/// The first broken rule, and where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyError(String);

impl fmt::Display for VerifyError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for VerifyError {}

impl VerifyError {
    fn within(self, place: impl fmt::Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}

type Verdict = Result<(), VerifyError>;

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(VerifyError(format!($($message)*)));
        }
    };
}

impl Module {
    pub fn verify(&self) -> Verdict {
        for (global, data) in &self.globals {
            self.verify_global(data).map_err(|error| error.within(global))?;
        }
        for (func, FuncData { name, body, .. }) in &self.functions {
            body.verify(Some(self)).map_err(|error| error.within(format!("{func} {name:?}")))?;
        }
        for Kernel { signature, function } in &self.kernels {
            let name = &signature.name;
            require!(self.functions.is_valid(*function), "kernel {name:?} has no function");
            let body = &self.functions[*function].body;
            let expected = signature.arguments.iter().map(|argument| argument_type(argument.kind));
            let fits = body.results.is_empty() && expected.eq(body.param_types(body.entry()));
            require!(fits, "the function of kernel {name:?} does not match its signature");
        }
        Ok(())
    }

    fn verify_global(&self, data: &GlobalData) -> Verdict {
        match data.space {
            Space::Global | Space::Constant => {}
            Space::Local => require!(
                data.initial.is_empty() && data.relocations.is_empty(),
                "a local variable has an initial value"
            ),
            other => require!(false, "a variable cannot be in {other:?} memory"),
        }
        require!(data.align.is_power_of_two(), "the alignment is no power of two");
        require!(data.initial.len() as u64 <= data.size, "the initial value is too long");
        for &(offset, target, _) in &data.relocations {
            require!(offset.saturating_add(8) <= data.size, "a relocation is out of bounds");
            require!(self.globals.is_valid(target), "{target} does not exist");
        }
        Ok(())
    }
}

impl Function {
    /// Without a module, calls and variables are taken on trust.
    pub fn verify(&self, module: Option<&Module>) -> Verdict {
        let places = places(self)?;
        let cfg = Cfg::new(self);
        require!(cfg.predecessors(self.entry()).is_empty(), "an edge leads to the entry block");
        let verifier = Verifier { f: self, module, places, dominators: Dominators::new(&cfg) };
        cfg.order.iter().try_for_each(|&block| verifier.block(block).map_err(|e| e.within(block)))
    }
}

/// A block, and a position in it: parameters are at zero, and instructions count from one.
type Place = (Block, usize);

/// Checks the ids that the analyses index by, and finds where each value is defined.
fn places(f: &Function) -> Result<SecondaryMap<Value, Option<Place>>, VerifyError> {
    let mut places = SecondaryMap::<Value, Option<Place>>::new();
    let mut seen = EntitySet::new();
    let mut work = vec![f.entry()];
    while let Some(block) = work.pop() {
        require!(f.blocks.is_valid(block), "{block} does not exist");
        if !seen.insert(block) {
            continue;
        }
        work.extend(f.successors(block));
        let BlockData { params, insts, .. } = &f.blocks[block];
        for (position, &value) in params.iter().map(|param| (0, param)).chain((1..).zip(insts)) {
            require!(f.values.is_valid(value), "{block}: {value} does not exist");
            let op = f.op(value);
            let belongs = !op.is_leaf() && (op == Op::Param) == (position == 0);
            require!(belongs, "{block}: {value} is a {op}, which does not belong there");
            require!(position > 0 || f.ty(value) != Type::Void, "{block}: {value} is void");
            let earlier = places[value].replace((block, position));
            require!(earlier.is_none(), "{block}: {value} is defined twice");
        }
    }
    Ok(places)
}

struct Verifier<'a> {
    f: &'a Function,
    module: Option<&'a Module>,
    places: SecondaryMap<Value, Option<Place>>,
    dominators: Dominators,
}

impl Verifier<'_> {
    fn block(&self, block: Block) -> Verdict {
        let BlockData { insts, terminator, .. } = &self.f.blocks[block];
        for (position, &value) in (1..).zip(insts) {
            let inst = &self.f.values[value];
            self.inst(inst, (block, position))
                .map_err(|error| error.within(format!("{value}:{} = {}", inst.ty, inst.op)))?;
        }
        terminator.operands().try_for_each(|value| self.operand(value, (block, usize::MAX)))?;
        match terminator {
            Terminator::Branch(condition, _) => {
                self.same(&[*condition], &[Type::Bool], "branch")?
            }
            Terminator::Return(values) => self.same(values, &self.f.results, "return")?,
            _ => {}
        }
        let mut edges = terminator.edges().iter();
        edges.try_for_each(|edge| {
            self.same(&edge.args, &self.f.param_types(edge.target), edge.target)
        })
    }

    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.f.ty(value)).collect()
    }

    fn same(&self, values: &[Value], expected: &[Type], user: impl fmt::Display) -> Verdict {
        let found = self.types(values);
        require!(found == expected, "{user} takes {expected:?}, not {found:?}");
        Ok(())
    }

    fn operand(&self, value: Value, (block, position): Place) -> Verdict {
        require!(self.f.values.is_valid(value), "{value} does not exist");
        if self.f.op(value).is_leaf() {
            return self.leaf(value);
        }
        let dominates = self.places[value].is_some_and(|(home, at)| match home == block {
            true => at < position,
            false => self.dominators.dominates(home, block),
        });
        require!(dominates, "no definition of {value} dominates this use");
        Ok(())
    }

    fn leaf(&self, value: Value) -> Verdict {
        let (op, ty) = (self.f.op(value), self.f.ty(value));
        let is_valid = match op {
            Op::Const(bits) => bits & !ty.mask() == 0,
            Op::Slot(slot) => {
                let aligned = self.f.slots.get(slot).is_some_and(|s| s.align.is_power_of_two());
                aligned && ty == Type::Ptr(Space::Private)
            }
            Op::Global(global) => self.module.is_none_or(|module| {
                module.globals.get(global).is_some_and(|data| ty == Type::Ptr(data.space))
            }),
            _ => true,
        };
        require!(is_valid && ty != Type::Void, "{op} is no valid {ty}");
        Ok(())
    }

    fn inst(&self, inst: &Inst, place: Place) -> Verdict {
        inst.args.iter().try_for_each(|&arg| self.operand(arg, place))?;
        match (inst.op, &inst.args[..]) {
            (Op::Call(callee), args) => {
                require!(inst.ty == Type::Void, "a call is void");
                if let Some(module) = self.module {
                    require!(module.functions.is_valid(callee), "{callee} does not exist");
                    let body = &module.functions[callee].body;
                    self.same(args, &body.param_types(body.entry()), callee)?;
                }
            }
            (Op::Result(index), &[call]) => {
                let beside = self.places[call].is_some_and(|(home, _)| home == place.0);
                let (Op::Call(callee), true) = (self.f.op(call), beside) else {
                    return Err(VerifyError(format!("{call} is no call in this block")));
                };
                let gives = |module: &Module| {
                    module.functions[callee].body.results.get(index as usize) == Some(&inst.ty)
                };
                require!(self.module.is_none_or(gives), "{callee} has no such result");
            }
            (op, args) => {
                let types = self.types(args);
                let typed = !types.contains(&Type::Void) && op.accepts(inst.ty, &types);
                require!(typed, "operands {types:?} or the result type do not suit the operation");
            }
        }
        Ok(())
    }
}

impl Op {
    /// The typing rule of an instruction other than a call and its results.
    pub fn accepts(self, ty: Type, args: &[Type]) -> bool {
        use Type::{Bool, I8, I32, I64, Ptr, Void};
        let storable = |ty: Type| !matches!(ty, Void | Bool | Ptr(Space::Argument));
        let writes = |access: Access, to: Space| {
            ty == Void && access.align.is_power_of_two() && !to.is_read_only()
        };
        match (self, args) {
            (Op::Builtin(builtin), []) => ty == builtin.ty() && builtin_exists(builtin),
            (Op::Unary(op), &[a]) => a == ty && op.accepts(ty),
            (Op::Binary(op), &[a, b]) => a == ty && b == ty && op.accepts(ty),
            (Op::Fma, &[a, b, c]) => ty.is_float() && [a, b, c] == [ty; 3],
            (Op::Compare(cond), &[a, b]) => ty == Bool && a == b && cond.accepts(a),
            (Op::Select, &[Bool, a, b]) => a == ty && b == ty,
            (Op::Cast(op), &[from]) => op.accepts(ty, from),
            (Op::PtrAdd, &[pointer @ Ptr(_), I64]) => pointer == ty,
            (Op::InSpace(space), [Ptr(Space::Generic)]) => ty == Bool && is_in_generic(space),
            (Op::Load(access), [Ptr(_)]) => storable(ty) && access.align.is_power_of_two(),
            (Op::Store(access), &[Ptr(to), value]) => writes(access, to) && storable(value),
            (Op::Copy(access), &[Ptr(to), Ptr(_), I64]) => writes(access, to),
            (Op::Fill(access), &[Ptr(to), I8, I64]) => writes(access, to),
            (Op::Atomic(AtomicOp::Load, ..), [Ptr(_)]) => storable(ty),
            (Op::Atomic(op, ..), &[Ptr(to), value, ref rest @ ..]) => {
                !to.is_read_only() && storable(value) && atomic_accepts(op, ty, value, rest)
            }
            (Op::Fence(..), []) => ty == Void,
            (Op::Barrier(scope), []) => ty == Void && scope <= Scope::Group,
            (Op::Collective(scope, scan, op), &[a]) => {
                let scoped = match scan {
                    Scan::Clustered(size) => scope == Scope::SubGroup && size.is_power_of_two(),
                    _ => scope <= Scope::Group,
                };
                scoped && a == ty && op.accepts(ty) && op.identity(ty).is_some()
            }
            (Op::Shuffle, &[a, I32]) | (Op::GroupBroadcast, &[a, I64]) => a == ty,
            (Op::Ballot, [Bool]) => ty == I32,
            (Op::AnyLane, [Bool]) => ty == Bool,
            (Op::SetMask, [Bool]) => ty == Void,
            _ => false,
        }
    }
}

fn is_in_generic(space: Space) -> bool {
    matches!(space, Space::Private | Space::Local | Space::Global)
}

fn builtin_exists(builtin: Builtin) -> bool {
    Builtin::all().any(|known| known == builtin)
}

fn atomic_accepts(op: AtomicOp, ty: Type, value: Type, rest: &[Type]) -> bool {
    use BinOp::*;
    match (op, rest) {
        (AtomicOp::Store, []) => ty == Type::Void,
        (AtomicOp::Exchange, []) => ty == value,
        (AtomicOp::CompareExchange, &[new]) => ty.is_int() && [value, new] == [ty; 2],
        (AtomicOp::Update(op), []) => {
            let exists = op == Sub || op.identity(ty).is_some() && !matches!(op, Mul | FMul);
            exists && ty == value && op.accepts(ty)
        }
        _ => false,
    }
}

impl UnOp {
    pub fn accepts(self, ty: Type) -> bool {
        use UnOp::*;
        match self {
            Abs | LeadingZeros | TrailingZeros | PopCount | BitReverse => ty.is_int(),
            FNeg | FAbs | Sqrt | Floor | Ceil | Trunc | Round => ty.is_float(),
            ApproxRecip | ApproxRsqrt | ApproxExp2 | ApproxLog2 | ApproxSin | ApproxCos => {
                ty == Type::F32
            }
        }
    }
}

impl BinOp {
    pub fn accepts(self, ty: Type) -> bool {
        match ty {
            Type::Bool => matches!(self, Self::And | Self::Or | Self::Xor),
            _ if self.is_float() => ty.is_float(),
            _ => ty.is_int(),
        }
    }
}

impl Cond {
    pub fn accepts(self, ty: Type) -> bool {
        match ty {
            Type::Bool => matches!(self, Self::Eq | Self::Ne),
            _ => self.is_float() == ty.is_float(),
        }
    }
}

impl CastOp {
    pub fn accepts(self, to: Type, from: Type) -> bool {
        use Space::{Constant, Generic, Global};
        match (self, from, to) {
            (_, Type::Ptr(Space::Argument), _) | (_, _, Type::Ptr(Space::Argument)) => false,
            (Self::Truncate, ..) => from.is_int() && to.is_int() && to.bits() < from.bits(),
            (Self::ZeroExtend | Self::SignExtend, ..) => {
                (from.is_int() || from == Type::Bool) && to.is_int() && from.bits() < to.bits()
            }
            (Self::FloatResize, Type::F64, Type::F16) => false,
            (Self::FloatResize, ..) => from.is_float() && to.is_float() && from != to,
            (Self::FloatToSigned | Self::FloatToUnsigned, ..) => from.is_float() && to.is_int(),
            (Self::SignedToFloat | Self::UnsignedToFloat, ..) => from.is_int() && to.is_float(),
            (Self::Bits, Type::Ptr(_), other) | (Self::Bits, other, Type::Ptr(_)) => {
                other == Type::I64
            }
            (Self::Bits, ..) => from != to && from.bits() == to.bits(),
            (Self::Space, Type::Ptr(a), Type::Ptr(b)) => {
                let pair = (a.min(b), a.max(b));
                a != b && (pair.1 == Generic || pair == (Global, Constant))
            }
            (Self::Space, ..) => false,
        }
    }
}
