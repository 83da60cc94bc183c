//! Values and initialisers of any type, and how they reach the hash.

use super::Generator;
use super::places::{Place, Reach};
use super::types::{INT, Number, Shape, Space, Type};

const SHORT: Number = Number { bits: 16, ..INT };
const LONG: Number = Number { bits: 64, ..INT };

fn is_target(place: &Place, pointer: &Type, is_static: bool) -> bool {
    let Shape::Pointer { space, to, is_writable } = &pointer.shape else { return false };
    place.reach == Reach::Lasting
        && (place.is_static || !is_static)
        && place.suits(*space, to, *is_writable)
}

impl Generator {
    /// Whether each pointer in it has something to point to.
    pub(super) fn can_make(&self, ty: &Type, is_static: bool) -> bool {
        match &ty.shape {
            Shape::Array(element, _) => self.can_make(element, is_static),
            Shape::Struct { members, .. } | Shape::Union { members, .. } => {
                members.iter().all(|member| self.can_make(member, is_static))
            }
            Shape::Pointer { .. } => self.body.scope.iter().any(|it| is_target(it, ty, is_static)),
            _ => true,
        }
    }

    /// An expression of any type but an array.
    pub(super) fn value(&mut self, ty: &Type, depth: u32) -> String {
        if let Shape::Number(number) = ty.shape {
            return self.number(number, depth);
        }
        if depth > 0 && self.dice.percent(15) {
            let condition = self.condition(depth - 1);
            return format!("({condition} ? {} : {})", self.value(ty, 0), self.value(ty, 0));
        }
        if self.dice.percent(50)
            && let Some(place) = self.place(depth, |place| place.ty == *ty)
        {
            return place.text;
        }
        match &ty.shape {
            Shape::Bits => format!("({ty}){}", self.number(LONG, depth)),
            Shape::Float => format!("({} * 0.25f)", self.number(SHORT, depth)),
            Shape::Pointer { .. } => self.address(ty, depth, false),
            _ => format!("(({ty}){})", self.initialiser(ty, false)),
        }
    }

    fn address(&mut self, pointer: &Type, depth: u32, is_static: bool) -> String {
        let target = self.place(depth, |place| is_target(place, pointer, is_static)).unwrap();
        let (Place { text, space, ty, .. }, roll) = (target, self.dice.below(10));
        match roll {
            0 => format!("({pointer})({space} {ty} *)(ulong)&{text}"),
            1 => format!("({pointer})(({space} {ty} *)(({space} char *)(&{text} + 1)) - 1)"),
            _ => format!("({pointer})&{text}"),
        }
    }

    /// With `is_static` it is a constant expression.
    pub(super) fn initialiser(&mut self, ty: &Type, is_static: bool) -> String {
        let is_constant = is_static || self.dice.percent(40);
        match &ty.shape {
            Shape::Array(element, count)
                if matches!(element.shape, Shape::Number(Number { bits: 8, lanes: 1, .. }))
                    && self.dice.percent(30) =>
            {
                format!("{:?}", &"a\n%z\\"[..self.dice.between(0, *count.min(&5)) as usize])
            }
            Shape::Array(element, count) => {
                self.braces(&vec![element.clone(); *count as usize], "[", "]", is_static)
            }
            Shape::Struct { members, .. } => self.braces(members, ".m", "", is_static),
            Shape::Overlay(members) => {
                let index = self.dice.below(members.len() as u32) as usize;
                format!("{{.m{index} = {}}}", self.initialiser(&members[index], is_static))
            }
            Shape::Union { members, active } => {
                format!("{{.m{active} = {}}}", self.initialiser(&members[*active], is_static))
            }
            Shape::Pointer { .. } if is_constant => self.address(ty, 0, is_static),
            Shape::Number(number) if is_constant => self.literal(*number),
            Shape::Bits if is_constant => format!("({ty}){}", self.literal(LONG)),
            Shape::Float if is_constant => format!("{} * 0.25f", self.literal(SHORT)),
            _ => self.value(ty, 1),
        }
    }

    /// Leaves some parts out, and names the others where it must.
    fn braces(&mut self, parts: &[Type], before: &str, after: &str, is_static: bool) -> String {
        let (mut items, mut has_gap) = (Vec::new(), false);
        for (index, part) in parts.iter().enumerate() {
            let is_needed = !part.may_be_zero() || items.is_empty() && index + 1 == parts.len();
            if !is_needed && self.dice.percent(20) {
                has_gap = true;
                continue;
            }
            let value = self.initialiser(part, is_static);
            items.push(if has_gap { format!("{before}{index}{after} = {value}") } else { value });
        }
        format!("{{{}}}", items.join(", "))
    }

    /// Assigns to all of a place whose indices are settled.
    pub(super) fn fill(&mut self, text: &str, ty: &Type) {
        match &ty.shape {
            Shape::Array(element, count) => {
                self.for_each(*count, |this, index| {
                    this.fill(&format!("{text}[{index}]"), element)
                });
            }
            Shape::Struct { members, .. } if self.dice.percent(60) => {
                for (index, member) in members.iter().enumerate() {
                    self.fill(&format!("{text}.m{index}"), member);
                }
            }
            Shape::Union { members, active } if self.dice.percent(60) => {
                self.fill(&format!("{text}.m{active}"), &members[*active]);
            }
            _ => {
                let value = self.value(ty, 1);
                self.line(format!("{text} = {value};"));
            }
        }
    }

    /// Folds the scalars of a place into the hash. Of what a pointer points to it takes a sample.
    pub(super) fn hash(&mut self, text: &str, ty: &Type) {
        match &ty.shape {
            Shape::Number(number) if number.lanes > 1 => {
                let step = number.lanes.div_ceil(4);
                for lane in (self.dice.below(step)..number.lanes).step_by(step as usize) {
                    self.hash(&format!("{text}.s{lane:x}"), &Type::number(number.with_lanes(1)));
                }
            }
            Shape::Number(Number { bits: 64, .. }) | Shape::Bits => {
                self.mix(&format!("(uint){text} + 5 * (uint)((long){text} >> 32)"));
            }
            Shape::Number(_) => self.mix(text),
            Shape::Float => self.mix(&format!("(int)({text} * 4)")),
            Shape::Array(element, count) => {
                self.for_each(*count, |this, index| {
                    this.hash(&format!("{text}[{index}]"), element)
                });
            }
            Shape::Struct { members, .. } => {
                for (index, member) in members.iter().enumerate() {
                    self.hash(&format!("{text}.m{index}"), member);
                }
            }
            Shape::Overlay(members) => {
                let index = self.dice.below(members.len() as u32) as usize;
                self.hash(&format!("{text}.m{index}"), &members[index]);
            }
            Shape::Union { members, active } => {
                self.hash(&format!("{text}.m{active}"), &members[*active]);
            }
            Shape::Pointer { .. } => {
                self.hash_sample(Place::new(text.into(), ty, Space::Private), true)
            }
        }
    }

    /// Folds one scalar below a place into the hash, if it has any.
    pub(super) fn hash_sample(&mut self, place: Place, follows_pointers: bool) {
        let mut parts = Vec::new();
        place.expand(follows_pointers, &mut parts);
        let parts: Vec<_> = parts.iter().collect();
        if let Some(part) = self.dice.pick_where(&parts, Place::is_scalar) {
            let text = self.with_indices(&part.text, 1);
            self.hash(&text, &part.ty);
        }
    }

    pub(super) fn mix(&mut self, value: &str) {
        self.line(format!("h = h * 33 + (uint)({value});"));
    }

    fn for_each(&mut self, count: u32, body: impl FnOnce(&mut Self, &str)) {
        let (index, known) = (self.name("i"), self.body.scope.len());
        self.open(format!("for (int {index} = 0; {index} < {count}; {index}++)"));
        self.declare(Place::value(&index, &Type::number(INT)));
        body(self, &index);
        self.body.scope.truncate(known);
        self.close("");
    }
}
