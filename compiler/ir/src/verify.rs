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
//! - A function's address is not null, and its by-value parameters can point to private memory.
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
        for (func, data) in &self.functions {
            let verdict = data.body.verify(Some(self)).and_then(|()| verify_address(data));
            verdict.map_err(|error| error.within(format!("{func} {:?}", data.name)))?;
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

fn verify_address(FuncData { body, address, .. }: &FuncData) -> Verdict {
    let Some(FunctionAddress { id, by_value, .. }) = address else { return Ok(()) };
    require!(*id != 0, "its address is null");
    for ByValue { param, align, .. } in by_value {
        let space = body.params().get(*param).and_then(|&param| body.ty(param).space());
        let suits = matches!(space, Some(Space::Private | Space::Generic));
        require!(suits && align.is_power_of_two(), "parameter {param} cannot be by value");
    }
    Ok(())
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
type Position = (Block, usize);

/// Checks the ids that the analyses index by, and finds where each value is defined.
fn places(f: &Function) -> Result<SecondaryMap<Value, Option<Position>>, VerifyError> {
    let mut places = SecondaryMap::<Value, Option<Position>>::new();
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
    places: SecondaryMap<Value, Option<Position>>,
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

    fn operand(&self, value: Value, (block, position): Position) -> Verdict {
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

    fn inst(&self, inst: &Inst, place: Position) -> Verdict {
        inst.args.iter().try_for_each(|&arg| self.operand(arg, place))?;
        match (inst.op, &inst.args[..]) {
            (Op::Call(callee, _), args) => {
                require!(inst.ty == Type::Void, "a call is void");
                if let Some(module) = self.module {
                    require!(module.functions.is_valid(callee), "{callee} does not exist");
                    let body = &module.functions[callee].body;
                    self.same(args, &body.param_types(body.entry()), callee)?;
                }
            }
            (Op::Result(index), &[call]) => {
                let beside = self.places[call].is_some_and(|(home, _)| home == place.0);
                if let (Op::Warp(op), true) = (self.f.op(call), beside) {
                    require!(op.result(index) == Some(inst.ty), "{call} has no such result");
                    return Ok(());
                }
                let (Op::Call(callee, _), true) = (self.f.op(call), beside) else {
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
