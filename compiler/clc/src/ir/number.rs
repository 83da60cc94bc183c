//! The numeric types, as OpenCL C, the IR and mangled names spell them.

use super::leading_number;
use std::fmt;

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

    /// Parses the type that starts a list of mangled ones, such as `Dv4_h`.
    pub fn from_mangled(text: &str) -> Option<Self> {
        let (lanes, text) = match text.strip_prefix("Dv") {
            Some(vector) => leading_number(vector)?,
            None => (1, text),
        };
        let text = text.trim_start_matches('_');
        let scalar = SCALARS.into_iter().find(|scalar| text.starts_with(scalar.code))?;
        Some(Self { scalar, lanes })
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
