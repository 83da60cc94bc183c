//! Expressions of integers and vectors. Each has exactly the type that was asked for.

use super::Generator;
use super::places::Place;
use super::types::{INT, Number, Shape, UINT};

const COMPARISONS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];

impl Generator {
    pub(super) fn number(&mut self, ty: Number, depth: u32) -> String {
        if depth > 0 && self.dice.percent(15) {
            self.built_in(ty, depth - 1)
        } else if ty.lanes > 1 {
            self.vector(ty, depth)
        } else if depth == 0 || self.dice.percent(20) {
            format!("({ty}){}", self.leaf(ty, depth))
        } else {
            format!("({ty})({})", self.operation(ty, depth - 1))
        }
    }

    pub(super) fn literal(&mut self, ty: Number) -> String {
        if ty.lanes > 1 {
            let count = if self.dice.percent(30) { 1 } else { ty.lanes };
            return format!(
                "(({ty})({}))",
                self.list(count, |this| this.literal(ty.with_lanes(1)))
            );
        }
        let (low, high) = ty.range();
        let bits = match self.dice.below(10) {
            0..3 => self.dice.below(9).into(),
            3 => self.dice.pick(&[low, high, -1]) as u64,
            4 => 1 << self.dice.below(ty.bits),
            _ => self.dice.bits(),
        };
        format!("({ty}){:#x}", bits & u64::MAX >> (64 - ty.bits))
    }

    /// True for some work-items and false for others, as a rule.
    pub(super) fn condition(&mut self, depth: u32) -> String {
        let ty = self.scalar_type();
        match self.dice.below(if depth == 0 { 7 } else { 10 }) {
            0..3 => format!("({} & {})", self.number(ty, depth), 1 << self.dice.below(4)),
            3 => format!("(get_local_id(0) % {} != 1)", self.dice.between(2, 5)),
            4..7 => {
                let comparison = self.dice.pick(&COMPARISONS);
                format!("({} {comparison} {})", self.number(ty, depth), self.number(ty, 0))
            }
            7 => self.pointer_comparison().unwrap_or_else(|| format!("!{}", self.condition(0))),
            _ => {
                let operator = self.dice.pick(&["&&", "||"]);
                format!("({} {operator} {})", self.condition(depth - 1), self.condition(depth - 1))
            }
        }
    }

    fn pointer_comparison(&mut self) -> Option<String> {
        let pointer = self.place(1, |place| matches!(place.ty.shape, Shape::Pointer { .. }))?;
        Some(format!("({} == {})", pointer.text, self.value(&pointer.ty, 0)))
    }

    /// A scalar of any integer type.
    fn leaf(&mut self, ty: Number, depth: u32) -> String {
        let place = if self.dice.percent(85) { self.place(depth, Place::is_scalar) } else { None };
        match place {
            Some(place) if place.ty.shape == Shape::Float => format!("(int)({} * 4)", place.text),
            Some(place) => place.text,
            None => self.literal(ty),
        }
    }

    /// A scalar of any integer type, from operands of type `ty`.
    fn operation(&mut self, ty: Number, depth: u32) -> String {
        let wrapping = Number { bits: ty.bits.max(32), ..UINT };
        let (a, roll) = (self.number(ty, depth), self.dice.below(100));
        let other = if roll < 60 { ty } else { self.scalar_type() };
        let b = self.number(other, depth);
        let mut one_of = |operators: &[&'static str]| self.dice.pick(operators);
        match roll {
            0..20 => format!("({wrapping}){a} {} {b}", one_of(&["+", "-", "*"])),
            20..30 => format!("({a} >> 2) {} ({b} >> 2)", one_of(&["+", "-"])),
            30..34 => format!("(short){a} * (char){b}"),
            34..38 => format!("{a} {} (({b} & 0x7f) | 1)", one_of(&["/", "%"])),
            38..44 => format!("{a} {} {}", one_of(&["/", "%"]), one_of(&["3", "8", "-7", "1000"])),
            44..48 => format!("{}({wrapping}){a}", one_of(&["-", "~", "!"])),
            48..58 => format!("{} ? {a} : {b}", self.condition(depth)),
            58..60 => format!("(int)((short){a} * 0.5f + (char){b})"),
            60..72 => format!("{a} {} {b}", one_of(&["&", "|", "^", "^"])),
            // OpenCL C takes the count modulo the width.
            72..77 => format!("{a} >> {b}"),
            77..82 => format!("({wrapping}){a} << {b}"),
            82..86 => format!("{a} {} {b}", one_of(&COMPARISONS)),
            86..88 => format!("(ulong){a} * {:#x}ULL", self.dice.bits()),
            88..91 => {
                let bits = format!("unsigned _BitInt({})", self.dice.between(1, 64));
                format!("({bits}){a} {} ({bits}){b}", self.dice.pick(&["+", "-", "*", "<"]))
            }
            91..94 => {
                let name = one_of(&["bitreverse", "bswap"]);
                format!("__builtin_{name}{}({a})", ty.bits.max(16))
            }
            94..96 => match self.pick(|place| place.ty.weight > 1) {
                Some(place) => format!("{a} ^ sizeof({})", place.ty),
                None => a,
            },
            _ => {
                let vector = self.vector_type(4);
                format!("{}.s{}", self.vector(vector, depth + 1), self.dice.below(vector.lanes))
            }
        }
    }

    /// In parentheses, so that a component may follow.
    fn vector(&mut self, ty: Number, depth: u32) -> String {
        if depth == 0 || self.dice.percent(20) {
            return self.vector_leaf(ty, depth);
        }
        let (unsigned, depth) = (ty.signed(false), depth - 1);
        let a = self.number(ty, depth);
        match self.dice.below(10) {
            0..4 => {
                let operator = self.dice.pick(&["+", "-", "*", "<<"]);
                let other = if self.dice.percent(25) { unsigned.with_lanes(1) } else { unsigned };
                let b = self.number(other, depth);
                format!("(as_{ty}(as_{unsigned}({a}) {operator} {b}))")
            }
            4..6 => {
                let operator = self.dice.pick(&["&", "|", "^", ">>", "^ ~"]);
                format!("({a} {operator} {})", self.number(ty, depth))
            }
            6 => {
                let operator = self.dice.pick(&["<", ">=", "==", "&&", "||"]);
                format!("(as_{ty}({a} {operator} {}))", self.number(ty, depth))
            }
            7 => {
                let mask = self.number(ty.signed(true), depth);
                format!("({mask} ? {a} : {})", self.number(ty, depth))
            }
            8 => format!("({a} {} ({ty})7)", self.dice.pick(&["/", "%"])),
            _ => format!("({a}.{})", self.swizzle(ty.lanes, ty.lanes)),
        }
    }

    fn vector_leaf(&mut self, ty: Number, depth: u32) -> String {
        let lanes_of = |place: &Place| match place.ty.shape {
            Shape::Number(number) if number.with_lanes(ty.lanes) == ty => number.lanes,
            _ => 0,
        };
        if self.dice.percent(70)
            && let Some(place) = self.place(depth, |place| lanes_of(place) > 1)
        {
            return match lanes_of(&place) {
                lanes if lanes == ty.lanes => format!("({})", place.text),
                lanes if lanes == 2 * ty.lanes => {
                    format!("({}.{})", place.text, self.dice.pick(&["lo", "hi", "even", "odd"]))
                }
                lanes => format!("({}.{})", place.text, self.swizzle(lanes, ty.lanes)),
            };
        }
        match self.dice.below(5) {
            0 => self.literal(ty),
            1 if ty.lanes != 3 => {
                let bits = ty.bits * ty.lanes;
                let fits = |width: u32| (1..=4).contains(&(bits / width));
                let Some(width) = self.dice.pick_where(&[8, 16, 32, 64], fits) else {
                    return self.literal(ty);
                };
                let source = Number { bits: width, lanes: bits / width, ..INT };
                format!("(as_{ty}({}))", self.number(source, 0))
            }
            1 | 2 => format!("(({ty})({}))", self.number(ty.with_lanes(1), 0)),
            _ => {
                let halves = [ty.lanes / 2, ty.lanes - ty.lanes / 2];
                let [low, high] = halves.map(|lanes| self.number(ty.with_lanes(lanes), 0));
                format!("(({ty})({low}, {high}))")
            }
        }
    }

    fn swizzle(&mut self, lanes: u32, count: u32) -> String {
        (0..count).fold("s".into(), |text, _| format!("{text}{:x}", self.dice.below(lanes)))
    }
}
