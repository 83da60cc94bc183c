//! Types. Every compound one has a `typedef`, so that a declaration is always `TYPE NAME`.

use super::Generator;
use super::places::Reach;
use std::fmt::{self, Display, Formatter};
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Private,
    Local,
    Global,
    Constant,
    Generic,
}

impl Display for Space {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(["private", "local", "global", "constant", "generic"][*self as usize])
    }
}

/// An integer, or a vector of them.
#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    pub bits: u32,
    pub is_signed: bool,
    pub lanes: u32,
}

pub const INT: Number = Number { bits: 32, is_signed: true, lanes: 1 };
pub const UINT: Number = Number { is_signed: false, ..INT };

impl Number {
    pub fn with_lanes(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    pub fn signed(self, is_signed: bool) -> Self {
        Self { is_signed, ..self }
    }

    pub fn range(self) -> (i128, i128) {
        let low = if self.is_signed { -1 << (self.bits - 1) } else { 0 };
        (low, low + (1 << self.bits) - 1)
    }
}

impl Display for Number {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let name = ["char", "short", "int", "long"][self.bits.ilog2() as usize - 3];
        write!(f, "{}{name}", if self.is_signed { "" } else { "u" })?;
        if self.lanes > 1 { write!(f, "{}", self.lanes) } else { Ok(()) }
    }
}

#[derive(Clone, PartialEq)]
pub enum Shape {
    Number(Number),
    /// `bool`, or a `_BitInt`.
    Bits,
    /// Holds a quarter of a `short`, so that arithmetic on it is exact.
    Float,
    Array(Type, u32),
    Struct {
        members: Vec<Type>,
        is_packed: bool,
    },
    /// Its members have one size and no padding, so any of them may be read.
    Overlay(Vec<Type>),
    /// Only the `active` member is used.
    Union {
        members: Vec<Type>,
        active: usize,
    },
    Pointer {
        space: Space,
        to: Type,
        is_writable: bool,
    },
}

pub struct Definition {
    name: String,
    pub shape: Shape,
    /// How many scalars it holds.
    pub weight: u32,
}

#[derive(Clone)]
pub struct Type(Rc<Definition>);

impl Type {
    fn new(name: String, shape: Shape) -> Self {
        let weights = |members: &[Type]| members.iter().map(|ty| ty.weight).collect::<Vec<_>>();
        let weight = match &shape {
            Shape::Number(number) => number.lanes,
            Shape::Array(element, count) => element.weight * count,
            Shape::Struct { members, .. } => weights(members).iter().sum(),
            Shape::Overlay(members) | Shape::Union { members, .. } => {
                weights(members).into_iter().max().unwrap()
            }
            Shape::Bits | Shape::Float | Shape::Pointer { .. } => 1,
        };
        Self(Rc::new(Definition { name, shape, weight }))
    }

    pub fn number(number: Number) -> Self {
        Self::new(number.to_string(), Shape::Number(number))
    }

    pub fn is_array(&self) -> bool {
        matches!(self.shape, Shape::Array(..))
    }

    /// Whether an initialiser may leave it out.
    pub fn may_be_zero(&self) -> bool {
        match &self.shape {
            Shape::Array(element, _) => element.may_be_zero(),
            Shape::Struct { members, .. } => members.iter().all(Self::may_be_zero),
            Shape::Union { .. } | Shape::Pointer { .. } => false,
            Shape::Number(_) | Shape::Bits | Shape::Float | Shape::Overlay(_) => true,
        }
    }
}

impl std::ops::Deref for Type {
    type Target = Definition;

    fn deref(&self) -> &Definition {
        &self.0
    }
}

impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Generator {
    pub(super) fn scalar_type(&mut self) -> Number {
        let bits = self.dice.pick(&[8, 8, 16, 16, 32, 32, 32, 64]);
        Number { bits, is_signed: self.dice.percent(50), lanes: 1 }
    }

    pub(super) fn vector_type(&mut self, most_lanes: u32) -> Number {
        let lanes = self.dice.pick_where(&[2, 2, 2, 3, 3, 3, 4, 4, 4, 8, 16], |n| n <= most_lanes);
        self.scalar_type().with_lanes(lanes.unwrap_or(1))
    }

    /// A type of about `weight` scalars at most, for which a value can be made here.
    pub(super) fn any_type(&mut self, weight: u32, is_static: bool) -> Type {
        let roll = self.dice.below(if weight < 2 { 40 } else { 120 });
        let made = match roll {
            0..15 => None,
            15..18 => Some(Type::new("float".into(), Shape::Float)),
            18..20 => Some(Type::new("bool".into(), Shape::Bits)),
            20..22 => Some(self.bit_int_type()),
            22..40 => self.pointer_type(is_static),
            40..52 => Some(Type::number(self.vector_type(weight))),
            52..74 => {
                let count = self.dice.between(1, weight.min(5));
                let element = self.any_type(weight / count, is_static);
                Some(self.array_type(&element, count))
            }
            74..96 => Some(self.struct_type(weight, is_static)),
            96..102 => Some(self.overlay_type(weight)),
            102..110 => Some(self.union_type(weight, is_static)),
            _ => {
                let suits = |ty: &&Type| ty.weight <= weight && self.can_make(ty, is_static);
                let known: Vec<_> = self.types.iter().filter(suits).collect();
                self.dice.pick_where(&known, |_| true).cloned()
            }
        };
        made.unwrap_or_else(|| Type::number(self.scalar_type()))
    }

    fn bit_int_type(&mut self) -> Type {
        let sign = self.dice.pick(&["signed", "unsigned"]);
        Type::new(format!("{sign} _BitInt({})", self.dice.between(2, 64)), Shape::Bits)
    }

    fn pointer_type(&mut self, is_static: bool) -> Option<Type> {
        let target = self.pick(|it| it.reach == Reach::Lasting && (it.is_static || !is_static))?;
        let is_generic = self.is_modern && target.space != Space::Constant && self.dice.percent(30);
        let space = if is_generic { Space::Generic } else { target.space };
        let (to, is_writable) = (target.ty, target.is_writable && self.dice.percent(80));
        let shape = Shape::Pointer { space, to: to.clone(), is_writable };
        Some(self.define("P", shape, |name| format!("{space} {to} *{name}")))
    }

    fn array_type(&mut self, element: &Type, count: u32) -> Type {
        self.define("A", Shape::Array(element.clone(), count), |name| {
            format!("{element} {name}[{count}]")
        })
    }

    fn struct_type(&mut self, weight: u32, is_static: bool) -> Type {
        let count = self.dice.between(1, weight.min(4));
        let members: Vec<_> =
            (0..count).map(|_| self.any_type(weight / count, is_static)).collect();
        let is_packed = self.dice.percent(15);
        let head = if is_packed { "struct __attribute__((packed))" } else { "struct" };
        let text = self.record(head, &members, 10);
        self.define("S", Shape::Struct { members, is_packed }, |name| format!("{text} {name}"))
    }

    fn overlay_type(&mut self, weight: u32) -> Type {
        let bytes = self.dice.pick_where(&[2, 4, 8, 16], |bytes| bytes <= weight).unwrap();
        let mut member = || {
            let scalar = self.scalar_type();
            let scalar = Number { bits: scalar.bits.min(8 * bytes), ..scalar };
            let count = 8 * bytes / scalar.bits;
            if self.dice.percent(50) {
                Type::number(scalar.with_lanes(count))
            } else {
                self.array_type(&Type::number(scalar), count)
            }
        };
        let members = vec![member(), member(), member()];
        let text = self.record("union", &members, 0);
        self.define("O", Shape::Overlay(members), |name| format!("{text} {name}"))
    }

    pub(super) fn union_type(&mut self, weight: u32, is_static: bool) -> Type {
        let members = [weight / 2, 1, weight / 2].map(|weight| self.any_type(weight, is_static));
        let (text, active) = (self.record("union", &members, 10), self.dice.below(3) as usize);
        let shape = Shape::Union { members: members.into(), active };
        self.define("U", shape, |name| format!("{text} {name}"))
    }

    /// The members are named `m0`, `m1` and so on.
    fn record(&mut self, head: &str, members: &[Type], chance_of_alignment: u32) -> String {
        let mut text = format!("{head} {{");
        for (index, member) in members.iter().enumerate() {
            let aligned = format!(" __attribute__((aligned({})))", self.dice.pick(&[2, 8, 32]));
            text +=
                &format!(" {member} m{index}{};", self.sometimes(chance_of_alignment, &aligned));
        }
        text + " }"
    }

    fn define(&mut self, stem: &str, shape: Shape, text: impl FnOnce(&str) -> String) -> Type {
        if let Some(known) = self.types.iter().find(|known| known.shape == shape) {
            return known.clone();
        }
        let name = self.global_name(stem);
        self.top += &format!("typedef {};\n", text(&name));
        self.types.push(Type::new(name, shape));
        self.types.last().unwrap().clone()
    }
}
