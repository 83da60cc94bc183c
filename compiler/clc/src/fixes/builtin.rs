//! The declaration of a built-in function, and the numeric types that it may take.

use crate::ir::{Kind, Symbol, list_items};
use std::fmt;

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
        let (lanes, text) = match text.strip_prefix("Dv") {
            Some(vector) => leading_number(vector)?,
            None => (1, text),
        };
        let text = text.trim_start_matches('_');
        let scalar = SCALARS.into_iter().find(|scalar| text.starts_with(scalar.code))?;
        Some(Number { scalar, lanes })
    }
}

/// A parameter's type without its attributes.
fn bare_type(parameter: &str) -> &str {
    let marks = [" noundef", " signext", " zeroext", " nofpclass"];
    let end = marks.iter().filter_map(|mark| parameter.find(mark)).min();
    &parameter[..end.unwrap_or(parameter.len())]
}

fn leading_number(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

/// An Itanium name, without the abbreviations that the back end can do without.
pub(super) fn mangle(name: &str, parameters: &str) -> String {
    format!("_Z{}{name}{parameters}", name.len())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scalar {
    name: &'static str,
    code: &'static str,
    ir: &'static str,
    pub class: Class,
    pub bits: u32,
}

const SCALARS: [Scalar; 11] = {
    const fn scalar(texts: [&'static str; 3], class: Class, bits: u32) -> Scalar {
        Scalar { name: texts[0], code: texts[1], ir: texts[2], class, bits }
    }
    [
        scalar(["char", "c", "i8"], Class::Signed, 8),
        scalar(["uchar", "h", "i8"], Class::Unsigned, 8),
        scalar(["short", "s", "i16"], Class::Signed, 16),
        scalar(["ushort", "t", "i16"], Class::Unsigned, 16),
        scalar(["int", "i", "i32"], Class::Signed, 32),
        scalar(["uint", "j", "i32"], Class::Unsigned, 32),
        scalar(["long", "l", "i64"], Class::Signed, 64),
        scalar(["ulong", "m", "i64"], Class::Unsigned, 64),
        scalar(["half", "Dh", "half"], Class::Float, 16),
        scalar(["float", "f", "float"], Class::Float, 32),
        scalar(["double", "d", "double"], Class::Float, 64),
    ]
};

impl Scalar {
    /// The least and the greatest value of an integer type.
    pub fn range(self) -> (i128, i128) {
        match self.class {
            Class::Signed => (-1 << (self.bits - 1), (1 << (self.bits - 1)) - 1),
            _ => (0, (1 << self.bits) - 1),
        }
    }
}

/// A scalar or vector type. It prints as an IR type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Number {
    pub scalar: Scalar,
    pub lanes: u32,
}

impl Number {
    /// Parses a name such as `uchar4`.
    pub fn from_source(name: &str) -> Option<Self> {
        let element = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let scalar = SCALARS.into_iter().find(|scalar| scalar.name == element)?;
        Some(Self { scalar, lanes: name[element.len()..].parse().unwrap_or(1) })
    }

    /// Parses a type such as `<4 x i8>`.
    pub fn from_ir(text: &str, signed: bool) -> Option<Self> {
        let (lanes, element) =
            text.trim_matches(['<', '>']).split_once(" x ").unwrap_or(("1", text));
        let other = if signed { Class::Unsigned } else { Class::Signed };
        let scalar = SCALARS.into_iter().find(|s| s.ir == element && s.class != other)?;
        Some(Self { scalar, lanes: lanes.parse().ok()? })
    }

    pub fn source_name(self) -> String {
        match self.lanes {
            1 => self.scalar.name.into(),
            lanes => format!("{}{lanes}", self.scalar.name),
        }
    }

    pub fn mangled(self) -> String {
        match self.lanes {
            1 => self.scalar.code.into(),
            lanes => format!("Dv{lanes}_{}", self.scalar.code),
        }
    }

    pub fn with_lanes(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    /// The IR type with as many lanes of another element.
    pub fn shaped(self, element: &str) -> String {
        match self.lanes {
            1 => element.into(),
            lanes => format!("<{lanes} x {element}>"),
        }
    }

    /// An integer constant of this type, with `value` in each lane.
    pub fn splat(self, value: i128) -> String {
        match self.lanes {
            1 => value.to_string(),
            _ => format!("splat ({} {value})", self.scalar.ir),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.shaped(self.scalar.ir))
    }
}
