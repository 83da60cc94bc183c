//! Writes the IR of one fix.

use super::{Builtin, Functions};
use crate::ir::Number;
use std::fmt::{self, Display};

/// A value and its type. It prints as a typed operand.
#[derive(Clone)]
pub(super) struct Value {
    pub ty: String,
    pub name: String,
}

impl Value {
    pub fn new(ty: impl Display, name: impl Display) -> Self {
        Self { ty: ty.to_string(), name: name.to_string() }
    }

    pub fn int(value: u32) -> Self {
        Self::new("i32", value)
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

pub(super) struct Body<'a> {
    pub builtin: &'a Builtin<'a>,
    /// For a specialized body, the trailing arguments that are known.
    pub constants: Vec<Option<u32>>,
    functions: &'a mut Functions,
    text: String,
    values: u32,
}

impl<'a> Body<'a> {
    pub fn new(
        builtin: &'a Builtin<'a>,
        constants: Vec<Option<u32>>,
        functions: &'a mut Functions,
    ) -> Self {
        Self { builtin, constants, functions, text: String::new(), values: 0 }
    }

    /// The first parameter's type, which the family has checked for.
    pub fn operand(&self) -> Number {
        self.builtin.operand().expect("a fix that needs a numeric operand is chosen only with one")
    }

    pub fn argument(&self, index: usize) -> Value {
        Value::new(self.builtin.parameters[index], format!("%argument{index}"))
    }

    pub fn statement(&mut self, instruction: impl Display) {
        self.text += &format!("  {instruction}\n");
    }

    pub fn value(&mut self, ty: impl Display, instruction: impl Display) -> Value {
        self.values += 1;
        let value = Value::new(ty, format!("%v{}", self.values));
        self.statement(format!("{} = {instruction}", value.name));
        value
    }

    /// Applies a conversion instruction, unless the value has that type already.
    pub fn cast(&mut self, instruction: &str, value: Value, to: impl Display) -> Value {
        if value.ty == to.to_string() {
            return value;
        }
        self.value(&to, format!("{instruction} {value} to {to}"))
    }

    /// Calls a built-in that the back end handles well.
    pub fn call(&mut self, result: impl Display, symbol: &str, arguments: &[Value]) -> Value {
        let result = result.to_string();
        declare(self.functions, &result, symbol, arguments.iter().map(|value| value.ty.as_str()));
        let instruction = format!("call spir_func {result} @{symbol}({})", join(arguments));
        if result == "void" {
            self.statement(instruction);
            return Value::new(result, "");
        }
        self.value(result, instruction)
    }

    pub fn ret(&mut self, value: Value) {
        self.statement(format!("ret {value}"));
    }

    pub fn finish(self, name: String) {
        let result = self.builtin.result;
        let parameters = join((0..self.builtin.parameters.len()).map(|i| self.argument(i)));
        let text = format!(
            "define internal spir_func {result} @{name}({parameters}) alwaysinline {{\n{}}}\n",
            self.text
        );
        self.functions.insert(name, text);
    }
}

pub(super) fn declare<'t>(
    functions: &mut Functions,
    result: &str,
    symbol: &str,
    parameters: impl Iterator<Item = &'t str>,
) {
    if !functions.contains_key(symbol) {
        let text = format!("declare spir_func {result} @{symbol}({})\n", join(parameters));
        functions.insert(symbol.into(), text);
    }
}

fn join(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
