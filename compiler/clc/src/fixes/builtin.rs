//! The declaration of a built-in function.

use crate::ir::{Kind, Number, Symbol, leading_number, list_items};

pub(crate) struct Builtin<'a> {
    /// The name in the IR.
    pub symbol: &'a str,
    /// The name in OpenCL C.
    pub name: &'a str,
    /// The mangled parameter types, which unlike the IR's have signs.
    pub mangled: &'a str,
    pub result: &'a str,
    pub parameters: Vec<&'a str>,
}

impl<'a> Builtin<'a> {
    pub fn parse(declaration: &Symbol<'a>) -> Option<Self> {
        if declaration.kind != Kind::Declaration {
            return None;
        }
        let symbol = declaration.name;
        let (name, mangled) = match symbol.strip_prefix("_Z") {
            Some(text) => {
                let (length, rest) = leading_number(text)?;
                rest.split_at_checked(length as usize)?
            }
            // Every other unmangled name is the user's.
            None if symbol.starts_with("llvm.") || symbol.starts_with("__to_") => (symbol, ""),
            None => return None,
        };
        let (before, after) = declaration.text.split_once(" @")?;
        let marks = ["declare ", "spir_func ", "noundef ", "signext ", "zeroext "];
        let result = marks.iter().fold(before, |text, mark| text.trim_start_matches(mark));
        let parameters = list_items(&after[symbol.len()..]).into_iter().map(bare_type).collect();
        Some(Self { symbol, name, mangled, result, parameters })
    }

    /// The type of the first parameter, or what it points to.
    pub fn operand(&self) -> Option<Number> {
        let marks = ["P", "U3AS1", "U3AS2", "U3AS3", "U3AS4", "V", "K", "U7_Atomic"];
        let text = marks.iter().fold(self.mangled, |text, mark| text.trim_start_matches(mark));
        Number::from_mangled(text)
    }
}

/// A parameter's type without its attributes.
fn bare_type(parameter: &str) -> &str {
    let marks = [" noundef", " signext", " zeroext", " nofpclass"];
    let end = marks.iter().filter_map(|mark| parameter.find(mark)).min();
    &parameter[..end.unwrap_or(parameter.len())]
}

/// An Itanium name, without the abbreviations that the back end can do without.
pub(super) fn mangle(name: &str, parameters: &str) -> String {
    format!("_Z{}{name}{parameters}", name.len())
}
