//! Random kernels whose results are fully specified.
//!
//! A kernel is a tree of statements over a few variables, built straight into SSA form. Variables
//! are mixed into a hash along the way, and all are stored at the end. Races are ruled out by
//! construction: a work-item writes only its own cells, and others read them only between barriers.

mod calls;
mod control;
mod cooperation;
mod dice;
mod environment;
mod expression;
mod features;
mod memory;
mod plan;

pub use dice::Dice;
pub use features::Features;

use crate::Case;
use environment::Environment;
use plan::Plan;
use zeolite_ir::*;

/// Whether a value is the same in every work-item of the group.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Uniform,
    Varying,
}

#[derive(Clone, Copy)]
struct Variable {
    value: Value,
    class: Class,
    /// The loop around this place does not carry it.
    frozen: bool,
}

/// The index of the `I32` variable that the others are mixed into.
const HASH: usize = 0;

/// What may be done at a place in the kernel.
#[derive(Clone, Copy)]
struct Permissions {
    /// The whole group is here together.
    converged: bool,
    /// The IR says which work-items of a sub-group are here together.
    structured: bool,
    /// No barrier follows in the kernel, so a work-item may stop.
    may_stop: bool,
    /// Without this, only the function's own arrays are accessed.
    memory: bool,
    depth: u32,
    /// Roughly how often this place runs in one call of its function.
    repeats: u32,
    /// What each work-item may do to the others' cells of each tile.
    tiles: [cooperation::TileUse; 2],
}

/// What lasts for the whole module.
struct Shared {
    dice: Dice,
    features: Features,
    plan: Plan,
    module: Module,
    statements_left: u32,
    callees: Vec<calls::Callee>,
}

/// A kind of statement: its weight, whether it may stand here, and what builds it.
type Statement<G> = (u32, bool, fn(&mut G));

/// Builds one function.
struct Generator<'a> {
    shared: &'a mut Shared,
    b: Builder<'a>,
    environment: Environment,
    variables: Vec<Variable>,
    arrays: Vec<memory::Array>,
    allowed: Permissions,
    /// The places that a `break`, `continue` or `return` can lead to, outermost first.
    exits: Vec<control::Exit>,
    frame: calls::Frame,
    /// Roughly how many statements a call of the function runs.
    work: u32,
}

impl Case {
    pub fn generate(seed: u64, features: Features) -> Self {
        let mut dice = Dice::new(seed);
        let features = features.thinned(&mut dice);
        let mut module = Module::default();
        let plan = Plan::new(&mut dice, &features, &mut module);
        let statements_left = features.size;
        let mut shared = Shared { dice, features, plan, module, statements_left, callees: vec![] };

        let arguments = &shared.plan.signature.arguments;
        let params: Vec<_> = arguments.iter().map(|a| argument_type(a.kind)).collect();
        let mut body = Function::new(&params, &[]);
        let mut b = Builder::at_entry(&mut body);
        let environment = Environment::new(&shared.plan, &mut b, &mut shared.dice);
        let allowed = Permissions {
            converged: true,
            structured: true,
            may_stop: false,
            memory: true,
            depth: 0,
            repeats: 1,
            tiles: Default::default(),
        };
        Generator::new(&mut shared, b, environment, vec![], allowed).kernel();

        let Shared { plan, mut module, .. } = shared;
        let name = plan.signature.name.clone();
        let function = module.functions.push(FuncData::new(name, Linkage::Export, body));
        module.kernels.push(Kernel { signature: plan.signature, function });
        let Plan { header, dynamic_local_bytes, arguments, buffers, .. } = plan;
        Self { seed, module, header, dynamic_local_bytes, arguments, buffers }
    }
}

impl<'a> Generator<'a> {
    fn new(
        shared: &'a mut Shared,
        b: Builder<'a>,
        environment: Environment,
        variables: Vec<Variable>,
        allowed: Permissions,
    ) -> Self {
        let (arrays, exits, frame) = Default::default();
        Self { shared, b, environment, variables, arrays, allowed, exits, frame, work: 0 }
    }

    fn dice(&mut self) -> &mut Dice {
        &mut self.shared.dice
    }

    fn kernel(&mut self) {
        self.declare(self.environment.item, Class::Varying);
        self.clear_homes();
        self.declare_arrays();
        for _ in 0..self.dice().between(2, plan::MAX_VARIABLES - 3) {
            let ty = if self.dice().percent(10) { Type::Bool } else { self.number_type() };
            let class = self.class(30);
            let value = self.expression(ty, class, 1);
            self.declare(value, class);
        }
        for _ in 0..if self.shared.features.generic { 2 } else { 0 } {
            let pointer = self.generic_pointer();
            self.declare(pointer, Class::Varying);
        }
        self.function_body(self.shared.statements_left);
        self.store_results();
        self.b.ret(&[]);
    }

    fn declare(&mut self, value: Value, class: Class) {
        self.variables.push(Variable { value, class, frozen: false });
    }

    fn class(&mut self, percent_uniform: u32) -> Class {
        if self.dice().percent(percent_uniform) { Class::Uniform } else { Class::Varying }
    }

    fn number_type(&mut self) -> Type {
        let types = self.shared.features.types();
        self.dice().pick(&types)
    }

    fn integer_type(&mut self) -> Type {
        let types = self.shared.features.types();
        self.dice().pick_where(&types, Type::is_int).expect("there are always integers")
    }

    /// Up to `count` statements, and at least one.
    fn statements(&mut self, count: u32) {
        for _ in 0..count {
            self.statement();
            if self.shared.statements_left == 0 {
                break;
            }
        }
    }

    fn spend(&mut self, statements: u32) {
        self.shared.statements_left = self.shared.statements_left.saturating_sub(statements);
    }

    fn statement(&mut self) {
        self.spend(1);
        let (features, allowed) = (self.shared.features, self.allowed);
        self.work += allowed.repeats;
        let nests = allowed.depth < 4 && self.shared.statements_left > 0;
        let sub_groups = allowed.converged || allowed.structured && features.divergent_sub_groups;
        let kinds: [Statement<Self>; 15] = [
            (8, true, Self::assignment),
            (4, allowed.memory, Self::store),
            (2, allowed.memory, Self::load_vector),
            (4, nests && features.branches, Self::conditional),
            (4, nests && features.loops, Self::counted_loop),
            (3, features.branches && !self.exits.is_empty(), Self::early_exit),
            (1, nests && features.irreducible, Self::tangle),
            (1, nests && features.calls, Self::outline),
            (5, features.calls, Self::call),
            (5, self.may_recurse(), Self::recursive_call),
            (2, features.private && allowed.memory, Self::copy_or_fill),
            (2, features.atomics && allowed.memory, Self::atomic),
            (4, nests && features.local && allowed.converged, Self::exchange),
            (2, features.group_operations && allowed.converged, Self::group_operation),
            (3, features.sub_groups && sub_groups, Self::sub_group_operation),
        ];
        let allowed = kinds.iter().filter(|(_, allowed, _)| *allowed);
        let weighted = allowed.flat_map(|&(weight, _, kind)| (0..weight).map(move |_| kind));
        self.dice().pick(&weighted.collect::<Vec<_>>())(self);
    }

    fn assignment(&mut self) {
        let (converged, count) = (self.allowed.converged, self.variables.len() as u32);
        let index = self.dice().below(count) as usize;
        let Variable { value: old, class, frozen } = self.variables[index];
        let ty = self.b.ty(old);
        if index == HASH || frozen || class == Class::Uniform && !converged {
            let (ty, class) = (self.number_type(), self.class(20));
            let value = self.expression(ty, class, 3);
            return self.observe(value);
        }
        self.variables[index].value = if ty.space().is_some() {
            self.generic_pointer()
        } else {
            let class = if self.dice().percent(25) { Class::Uniform } else { class };
            let value = self.expression(ty, class, 2);
            if self.dice().percent(60) { self.combine(old, value) } else { value }
        };
    }

    /// Makes the kernel's results depend on a value.
    fn observe(&mut self, value: Value) {
        let mut bits = self.exact_bits(value);
        if self.b.ty(bits) == Type::I64 {
            let high = self.b.binary_imm(BinOp::UShr, bits, 32);
            bits = self.b.add(bits, high);
        }
        let bits = self.b.resize(Type::I32, bits, false);
        let scaled = self.b.binary_imm(BinOp::Mul, self.variables[HASH].value, 0x0100_0193);
        self.variables[HASH].value = self.b.xor(scaled, bits);
    }
}
