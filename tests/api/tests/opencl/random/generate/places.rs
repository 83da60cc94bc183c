//! Places: the variables in scope, with all that members, indices and pointers reach from them.

use super::Generator;
use super::types::{Number, Shape, Space, Type, UINT};

/// How far the address of a place may travel.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// It may not be taken.
    Nowhere,
    /// Into a call or a loop, which does not store it.
    Borrowed,
    Lasting,
}

#[derive(Clone)]
pub struct Place {
    /// `[#N]` stands for any index below N.
    pub text: String,
    pub ty: Type,
    pub space: Space,
    pub is_writable: bool,
    pub reach: Reach,
    /// Whether its address is a constant expression.
    pub is_static: bool,
}

impl Place {
    pub fn new(text: String, ty: &Type, space: Space) -> Self {
        let (ty, reach) = (ty.clone(), Reach::Borrowed);
        Self { text, ty, space, is_writable: true, reach, is_static: false }
    }

    /// What can only be read.
    pub fn value(text: &str, ty: &Type) -> Self {
        let place = Self::new(text.into(), ty, Space::Private);
        Self { is_writable: false, reach: Reach::Nowhere, ..place }
    }

    /// A variable of program scope.
    pub fn fixed(text: String, ty: &Type, space: Space) -> Self {
        let place = Self::new(text, ty, space);
        Self { is_writable: false, reach: Reach::Lasting, is_static: true, ..place }
    }

    pub fn part(&self, suffix: &str, ty: &Type) -> Self {
        Self { text: format!("{}{suffix}", self.text), ty: ty.clone(), ..self.clone() }
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.ty.shape, Shape::Number(Number { lanes: 1, .. }) | Shape::Bits | Shape::Float)
    }

    /// Whether a pointer of this kind may point here.
    pub fn suits(&self, space: Space, to: &Type, is_writable: bool) -> bool {
        let is_inside =
            self.space == space || space == Space::Generic && self.space != Space::Constant;
        is_inside && self.ty == *to && (self.is_writable || !is_writable)
    }

    /// Adds this place and all below it.
    pub fn expand(self, follows_pointers: bool, into: &mut Vec<Self>) {
        let member = |index, ty| self.part(&format!(".m{index}"), ty);
        // A pointer would be misaligned, or would break the rule on aliasing.
        let hidden = |place| Self { reach: Reach::Nowhere, ..place };
        let parts = match &self.ty.shape {
            Shape::Number(number) if number.lanes > 1 => {
                let lane = Type::number(number.with_lanes(1));
                let suffixes =
                    [format!("[#{}]", number.lanes), format!(".s{:x}", number.lanes - 1)];
                suffixes.map(|suffix| hidden(self.part(&suffix, &lane))).into()
            }
            Shape::Array(element, count) => vec![self.part(&format!("[#{count}]"), element)],
            Shape::Struct { members, is_packed: false } => {
                members.iter().enumerate().map(|(index, ty)| member(index, ty)).collect()
            }
            Shape::Struct { members, .. } | Shape::Overlay(members) => {
                members.iter().enumerate().map(|(index, ty)| hidden(member(index, ty))).collect()
            }
            Shape::Union { members, active } => vec![member(*active, &members[*active])],
            Shape::Pointer { space, to, is_writable } if follows_pointers => {
                let target = Self::new(format!("(*{})", self.text), to, *space);
                vec![Self { is_writable: *is_writable, reach: Reach::Lasting, ..target }]
            }
            _ => Vec::new(),
        };
        for part in parts {
            part.expand(follows_pointers, into);
        }
        into.push(self);
    }
}

impl Generator {
    pub(super) fn declare(&mut self, place: Place) {
        place.expand(true, &mut self.body.scope);
    }

    /// A place whose indices are still open. The newest are preferred, so that they get used.
    pub(super) fn pick(&mut self, suits: impl Fn(&Place) -> bool) -> Option<Place> {
        let suitable: Vec<_> = self.body.scope.iter().filter(|place| suits(place)).collect();
        let older = if self.dice.percent(30) { suitable.len().saturating_sub(4) } else { 0 };
        self.dice.pick_where(&suitable[older..], |_| true).cloned()
    }

    /// The same with indices, which are expressions of that `depth`.
    pub(super) fn place(&mut self, depth: u32, suits: impl Fn(&Place) -> bool) -> Option<Place> {
        let place = self.pick(suits)?;
        Some(Place { text: self.with_indices(&place.text, depth), ..place })
    }

    /// At depth 0 the indices are constants.
    pub(super) fn with_indices(&mut self, template: &str, depth: u32) -> String {
        let mut pieces = template.split('#');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let (count, rest) = piece.split_once(']').unwrap();
            let count = count.parse().unwrap();
            text += &if depth == 0 || self.dice.percent(55) {
                format!("{}]{rest}", self.dice.below(count))
            } else {
                format!("{} % {count}]{rest}", self.number(UINT, depth - 1))
            };
        }
        text
    }
}
