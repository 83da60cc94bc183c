//! Atomic functions. The back end gives many of them work-group scope or relaxed order where the
//! language promises more, and leaves others as imports.

use super::body::{Body, Value};
use super::builtin::mangle;
use super::sync::{GLOBAL_MEMORY, LOCAL_MEMORY, Order, Scope};
use super::{Builtin, Remedy};
use crate::ir::{Class, Number};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation<'a> {
    Init,
    Load,
    Store,
    /// The named function of the old value and the second argument.
    Update(&'a str),
    /// The named SPIR-V operation with 1.
    Step(&'a str),
    /// The OpenCL 1 form, which takes the expected value and returns the old one.
    Cmpxchg,
    CompareExchange,
    TestAndSet,
    Clear,
}

impl<'a> Operation<'a> {
    /// Also tells whether the function is one of OpenCL 1's, which order nothing.
    fn parse(name: &'a str) -> Option<(Self, bool)> {
        const UPDATES: [&str; 7] = ["add", "sub", "and", "or", "xor", "min", "max"];
        let name = name.strip_prefix("atomic_").or(name.strip_prefix("atom_"))?;
        Some(match name.trim_end_matches("_explicit") {
            "inc" => (Self::Step("IAdd"), true),
            "dec" => (Self::Step("ISub"), true),
            "cmpxchg" => (Self::Cmpxchg, true),
            name if name == "xchg" || UPDATES.contains(&name) => (Self::Update(name), true),
            "init" => (Self::Init, false),
            "load" => (Self::Load, false),
            "store" => (Self::Store, false),
            "exchange" => (Self::Update("xchg"), false),
            "compare_exchange_strong" | "compare_exchange_weak" => (Self::CompareExchange, false),
            "flag_test_and_set" => (Self::TestAndSet, false),
            "flag_clear" => (Self::Clear, false),
            name => {
                let update = name.strip_prefix("fetch_").filter(|name| UPDATES.contains(name))?;
                (Self::Update(update), false)
            }
        })
    }

    /// The arguments before the orders and the scope.
    fn operands(self) -> usize {
        match self {
            Self::Load | Self::Step(_) | Self::TestAndSet | Self::Clear => 1,
            Self::Init | Self::Store | Self::Update(_) => 2,
            Self::Cmpxchg | Self::CompareExchange => 3,
        }
    }
}

pub(super) fn remedy(builtin: &Builtin) -> Option<Remedy> {
    let operands = Operation::parse(builtin.name)?.0.operands();
    let fits = builtin.mangled.starts_with('P') && builtin.parameters.len() >= operands;
    builtin.operand().filter(|_| fits).map(|_| Remedy::Specialize(operands, define))
}

/// One atomic access to the first argument, made on integers wherever that is enough.
struct Access {
    pointer: Value,
    bits: u32,
    order: Order,
    scope: Scope,
}

fn define(body: &mut Body) {
    let (operation, legacy) = Operation::parse(body.builtin.name).expect("checked by `remedy`");
    let access = Access::new(body, operation, legacy);
    let void = Value::new("void", "");
    let result = match operation {
        Operation::Init => {
            body.statement(format!("store {}, {}", body.argument(1), access.pointer));
            void
        }
        Operation::Load => access.call(body, "Load", None),
        Operation::Store => {
            let value = access.integer_argument(body, 1);
            access.call(body, "Store", Some(value))
        }
        Operation::Clear => access.call(body, "Store", Some(Value::int(0))),
        Operation::Step(name) => access.call(body, name, Some(Value::new(access.integer(), 1))),
        Operation::Update(name) => access.update(body, name),
        Operation::TestAndSet => {
            let old = access.call(body, "Exchange", Some(Value::int(1)));
            body.value("i1", format!("icmp ne {old}, 0"))
        }
        Operation::Cmpxchg => {
            let expected = access.integer_argument(body, 1);
            access.compare_exchange(body, expected)
        }
        Operation::CompareExchange => {
            let (integer, slot) = (access.integer(), body.argument(1));
            let expected = body.value(&integer, format!("load {integer}, {slot}"));
            let old = access.compare_exchange(body, expected.clone());
            let equal = body.value("i1", format!("icmp eq {old}, {}", expected.name));
            // After a success another work-item may own the slot, so only a failure writes it.
            body.statement(format!("br {equal}, label %done, label %failed"));
            body.statement(format!("failed: store {old}, {slot}"));
            body.statement("br label %done\ndone:");
            equal
        }
    };
    let result = body.cast("bitcast", result, body.builtin.result);
    body.ret(result);
}

impl Access {
    fn new(body: &Body, operation: Operation, legacy: bool) -> Self {
        let pointer = body.argument(0);
        let orders = if operation == Operation::CompareExchange { 2 } else { 1 };
        let order = match body.constants.first() {
            _ if legacy => Order::Relaxed,
            order => Order::from_source(order.copied().flatten()),
        };
        let scope = match body.constants.get(orders) {
            _ if pointer.ty == "ptr addrspace(3)" => Scope::WorkGroup,
            Some(&scope) => Scope::from_source(scope),
            None => Scope::Device,
        };
        Self { pointer, bits: body.operand().scalar.bits, order, scope }
    }

    fn integer(&self) -> String {
        format!("i{}", self.bits)
    }

    fn integer_argument(&self, body: &mut Body, index: usize) -> Value {
        body.cast("bitcast", body.argument(index), self.integer())
    }

    fn update(&self, body: &mut Body, name: &str) -> Value {
        let value = body.argument(1);
        let (instruction, value) = match (name, body.operand().scalar.class) {
            ("xchg", _) => ("Exchange", self.integer_argument(body, 1)),
            ("add", Class::Float) => ("FAddEXT", value),
            ("sub", Class::Float) => ("FAddEXT", body.value(&value.ty, format!("fneg {value}"))),
            ("min", Class::Float) => ("FMinEXT", value),
            ("max", Class::Float) => ("FMaxEXT", value),
            ("min", Class::Signed) => ("SMin", value),
            ("max", Class::Signed) => ("SMax", value),
            ("min", _) => ("UMin", value),
            ("max", _) => ("UMax", value),
            ("add", _) => ("IAdd", value),
            ("sub", _) => ("ISub", value),
            ("and", _) => ("And", value),
            ("or", _) => ("Or", value),
            _ => ("Xor", value),
        };
        self.call(body, instruction, Some(value))
    }

    /// Returns the old value.
    fn compare_exchange(&self, body: &mut Body, expected: Value) -> Value {
        let desired = self.integer_argument(body, 2);
        let failure = match self.order {
            Order::Release => Order::Relaxed,
            Order::AcquireRelease => Order::Acquire,
            order => order,
        };
        let [success, failure] = [self.order, failure].map(|order| self.semantics(order));
        let scope = Value::int(self.scope as u32);
        let arguments = [self.pointer.clone(), scope, success, failure, desired, expected];
        body.call(
            self.integer(),
            &self.symbol("CompareExchange", &self.integer(), 3, 2),
            &arguments,
        )
    }

    /// Applies `OpAtomic{name}`.
    fn call(&self, body: &mut Body, name: &str, value: Option<Value>) -> Value {
        let ty = value.as_ref().map_or_else(|| self.integer(), |value| value.ty.clone());
        let symbol = self.symbol(name, &ty, 2, value.iter().len());
        let mut arguments =
            vec![self.pointer.clone(), Value::int(self.scope as u32), self.semantics(self.order)];
        arguments.extend(value);
        body.call(if name == "Store" { "void" } else { &ty }, &symbol, &arguments)
    }

    fn semantics(&self, order: Order) -> Value {
        order.semantics(GLOBAL_MEMORY | LOCAL_MEMORY)
    }

    /// The overload for a pointer to `ty`, followed by some `int`s and then some operands.
    fn symbol(&self, name: &str, ty: &str, ints: usize, operands: usize) -> String {
        let space = self.pointer.ty.trim_matches(|c: char| !c.is_ascii_digit());
        let space = if space.is_empty() { String::new() } else { format!("U3AS{space}") };
        let code = Number::from_ir(ty, true).map(Number::mangled).unwrap_or_default();
        let parameters = format!("P{space}{code}{}{}", "i".repeat(ints), code.repeat(operands));
        mangle(&format!("__spirv_Atomic{name}"), &parameters)
    }
}
