//! Mangled names, which unlike LLVM's types tell signed from unsigned, and what a pointer points
//! to.

use crate::types::{Scalar, Type};
use smallvec::SmallVec;

/// The start of the name that clang gives a kernel's body. Other kernels may call that function,
/// and it has all the kernel's metadata.
pub const KERNEL_BODY: &str = "__clang_ocl_kern_imp_";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parameter {
    /// The type, or what it points to, if that is a number or a vector.
    pub number: Option<Type>,
    pub signed: bool,
    pub is_pointer: bool,
}

pub type Parameters = SmallVec<[Parameter; 6]>;

/// A function's name in the source, and the codes of its parameters if it is overloadable.
pub fn split(symbol: &str) -> (&str, Option<&str>) {
    match symbol.strip_prefix("_Z").and_then(|rest| counted(rest.trim_start_matches('L'))) {
        Some((name, codes)) => (name, Some(codes)),
        None => (symbol, None),
    }
}

/// A symbol's name as the source has it.
pub fn source_name(symbol: &str) -> &str {
    let name = split(symbol).0;
    name.strip_prefix(KERNEL_BODY).unwrap_or(name)
}

/// `None` if one has a type that no built-in function takes.
pub fn parameters(codes: &str) -> Option<Parameters> {
    let mut parser = Parser { rest: if codes == "v" { "" } else { codes }, seen: Vec::new() };
    let mut parameters = Parameters::new();
    while !parser.rest.is_empty() {
        parameters.push(parser.parameter()?);
    }
    Some(parameters)
}

fn number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

/// Splits off a name that follows its length.
fn counted(text: &str) -> Option<(&str, &str)> {
    number(text).and_then(|(length, rest)| rest.split_at_checked(length))
}

struct Parser<'a> {
    rest: &'a str,
    /// The types that a later `S_`, `S0_` and so on stand for.
    seen: Vec<Parameter>,
}

impl Parser<'_> {
    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn parameter(&mut self) -> Option<Parameter> {
        if let Some(scalar) = self.scalar() {
            return Some(scalar);
        }
        if self.take("S") {
            let (digits, rest) = self.rest.split_once('_')?;
            let index = usize::from_str_radix(digits, 36).map_or(0, |index| index + 1);
            self.rest = rest;
            return self.seen.get(index).copied();
        }
        let parameter = if self.take("P") {
            let is_private = !self.rest.starts_with(['U', 'r', 'V', 'K']);
            let pointee = self.parameter()?;
            // The private space has no code, but counts as a qualifier.
            self.seen.extend(is_private.then_some(pointee));
            Parameter { is_pointer: true, ..pointee }
        } else if self.take("Dv") {
            let (lanes, rest) = number(self.rest)?;
            self.rest = rest.strip_prefix('_').filter(|_| lanes <= 16)?;
            let element = self.scalar()?;
            Parameter { number: Some(element.number?.with_lanes(lanes as u32)), ..element }
        } else if self.take("U7_Atomic") || self.qualifiers()? {
            self.parameter()?
        } else {
            self.rest = counted(self.rest)?.1;
            Parameter::default()
        };
        self.seen.push(parameter);
        Some(parameter)
    }

    /// Skips an address space, `restrict`, `volatile` and `const`. Returns whether there was any.
    fn qualifiers(&mut self) -> Option<bool> {
        let before = self.rest.len();
        if self.take("U") {
            self.rest = counted(self.rest)?.1;
        }
        self.rest = self.rest.trim_start_matches(['r', 'V', 'K']);
        Some(self.rest.len() < before)
    }

    fn scalar(&mut self) -> Option<Parameter> {
        use Scalar::{Float, Int};
        let (scalar, signed, length) = match self.rest.as_bytes() {
            [b'v', ..] => (None, false, 1),
            [b'c' | b'a', ..] => (Some(Int(8)), true, 1),
            [b'h', ..] => (Some(Int(8)), false, 1),
            [b's', ..] => (Some(Int(16)), true, 1),
            [b't', ..] => (Some(Int(16)), false, 1),
            [b'i', ..] => (Some(Int(32)), true, 1),
            [b'j', ..] => (Some(Int(32)), false, 1),
            [b'l', ..] => (Some(Int(64)), true, 1),
            [b'm', ..] => (Some(Int(64)), false, 1),
            [b'D', b'h', ..] => (Some(Float(16)), true, 2),
            [b'f', ..] => (Some(Float(32)), true, 1),
            [b'd', ..] => (Some(Float(64)), true, 1),
            _ => return None,
        };
        self.rest = &self.rest[length..];
        let number = scalar.map(|scalar| Type::Number(scalar, 1));
        Some(Parameter { number, signed, is_pointer: false })
    }
}

/// The type that a name such as `uchar4` stands for, and whether it is signed.
pub fn named_type(name: &str) -> Option<(Type, bool)> {
    let element = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let lanes = match &name[element.len()..] {
        "" => 1,
        digits => digits.parse().ok().filter(|lanes| [2, 3, 4, 8, 16].contains(lanes))?,
    };
    let unsigned = element.strip_prefix('u');
    let (_, scalar) = TYPE_NAMES.iter().find(|(name, _)| *name == unsigned.unwrap_or(element))?;
    Some((Type::Number(*scalar, lanes), unsigned.is_none()))
}

/// In the order of the numbers that `VecTypeHint` gives them.
pub const TYPE_NAMES: [(&str, Scalar); 7] = [
    ("char", Scalar::Int(8)),
    ("short", Scalar::Int(16)),
    ("int", Scalar::Int(32)),
    ("long", Scalar::Int(64)),
    ("half", Scalar::Float(16)),
    ("float", Scalar::Float(32)),
    ("double", Scalar::Float(64)),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn substitutions_are_followed() {
        let (name, codes) = split("_Z6remquoDv4_fS_PU3AS1Dv4_iS0_PU3AS4VU7_AtomicjS3_");
        let list = parameters(codes.unwrap()).unwrap();
        let types: Vec<_> = list.iter().map(|p| (p.number.unwrap(), p.is_pointer)).collect();
        let (floats, ints) = (Type::F32.with_lanes(4), Type::I32.with_lanes(4));
        assert_eq!(name, "remquo");
        assert_eq!(types[..4], [(floats, false), (floats, false), (ints, true), (ints, false)]);
        assert_eq!((types[5], list[5].signed), ((Type::I32, false), false));
    }
}
