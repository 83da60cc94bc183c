//! Declarations, assignments and calls.

use super::places::{Place, Reach};
use super::types::{Number, Shape, Space, Type};
use super::{Body, Generator};

#[derive(Clone)]
pub struct Function {
    name: String,
    parameters: Vec<Parameter>,
    result: Type,
    /// How many statements it has, with those of its callees.
    cost: i32,
    /// Whether only the whole group may call it.
    is_uniform: bool,
}

#[derive(Clone)]
enum Parameter {
    Value(Type),
    /// A pointer to a place like this one.
    Borrowed(Place),
}

impl Generator {
    pub(super) fn statement(&mut self) {
        self.budget -= 1;
        let is_deep = self.body.depth > 4;
        let done = match self.dice.below(if is_deep { 55 } else { 100 }) {
            0..20 => None,
            20..28 => self.update(),
            28..36 => self.local_variable(),
            36..38 => self.copy_bytes(),
            38..40 => self.overflow(),
            40..45 => self.atomic(),
            45..55 => self.exit(),
            55..58 => self.reuse_union(),
            58..67 => self.call(),
            67..75 => self.exchange(),
            _ => self.control(),
        };
        if done.is_none() {
            self.assignment();
        }
    }

    fn assignment(&mut self) {
        let Some(Place { text, ty, .. }) = self.place(2, |place| place.is_writable) else {
            let ty = self.scalar_type();
            let value = self.number(ty, 2);
            return self.mix(&value);
        };
        if let Shape::Number(number) = ty.shape {
            let value = self.number(number, if number.lanes > 4 { 1 } else { 2 });
            self.line(format!("{text} = {value};"));
        } else if let Some(place) = self.place(0, |place| place.is_writable && place.ty == ty) {
            // Its parts are assigned one by one, which must not move the place.
            self.fill(&place.text, &ty);
        }
    }

    fn update(&mut self) -> Option<()> {
        let place =
            self.place(2, |it| it.is_writable && matches!(it.ty.shape, Shape::Number(_)))?;
        let (Shape::Number(ty), text) = (place.ty.shape.clone(), place.text) else { return None };
        if ty.lanes > 2 && self.dice.percent(50) {
            let first = self.dice.below(ty.lanes);
            let second = (first + self.dice.between(1, ty.lanes - 1)) % ty.lanes;
            let value = self.number(ty.with_lanes(2), 1);
            self.line(format!("{text}.s{first:x}{second:x} = {value};"));
            return Some(());
        }
        // A narrow scalar is promoted, and so cannot overflow.
        let wraps = !ty.is_signed || ty.bits < 32 && ty.lanes == 1;
        let operators = ["^=", "|=", "&=", ">>=", "+=", "-=", "++", "--"];
        let operator = self.dice.pick(&operators[..if wraps { 8 } else { 4 }]);
        let value = if operator.ends_with('=') { self.number(ty, 1) } else { String::new() };
        self.line(format!("{text} {operator} {value};"));
        Some(())
    }

    /// Declares and initialises a variable, which is not yet in scope.
    pub(super) fn private_variable(&mut self, ty: &Type) -> Place {
        let name = self.name("v");
        if self.dice.percent(25) {
            self.line(format!("{ty} {name};"));
            self.fill(&name, ty);
        } else {
            let value = self.initialiser(ty, false);
            self.line(format!("{ty} {name} = {value};"));
        }
        Place::new(name, ty, Space::Private)
    }

    fn local_variable(&mut self) -> Option<()> {
        let ty = self.any_type(8, false);
        let variable = if self.dice.percent(25) {
            let (name, value) = (self.name("v"), self.initialiser(&ty, false));
            let qualifier = self.dice.pick(&["const", "const", "volatile"]);
            self.line(format!("{qualifier} {ty} {name} = {value};"));
            Place { is_writable: qualifier != "const", ..Place::value(&name, &ty) }
        } else {
            self.private_variable(&ty)
        };
        self.with_variable(variable);
        Some(())
    }

    /// Goes on for a few statements, and then hashes the variable.
    fn with_variable(&mut self, variable: Place) {
        self.declare(variable.clone());
        for _ in 0..self.dice.below(3) {
            self.statement();
        }
        self.hash(&variable.text, &variable.ty);
    }

    /// Uses each member of a union in turn.
    fn reuse_union(&mut self) -> Option<()> {
        let (ty, name) = (self.union_type(8, false), self.name("u"));
        let Shape::Union { members, .. } = &ty.shape else { return None };
        self.line(format!("{ty} {name};"));
        for index in [1, 2 * self.dice.below(2) as usize] {
            let (text, known) = (format!("{name}.m{index}"), self.body.scope.len());
            self.fill(&text, &members[index]);
            self.with_variable(Place::new(text, &members[index], Space::Private));
            self.body.scope.truncate(known);
        }
        Some(())
    }

    /// Moves all but one element of an array, or copies a whole place.
    fn copy_bytes(&mut self) -> Option<()> {
        let has_address = |place: &Place| place.reach != Reach::Nowhere;
        let to = self.place(1, |it| has_address(it) && it.is_writable && it.ty.weight > 1)?;
        let line = if let Shape::Array(element, count) = &to.ty.shape {
            let (first, text) = (self.dice.below(2), to.text);
            let size = format!("{} * sizeof({element})", count - 1);
            format!("__builtin_memmove({text} + {first}, {text} + {}, {size});", 1 - first)
        } else {
            let from = self.place(1, |place| has_address(place) && place.ty == to.ty)?;
            format!("__builtin_memmove(&{}, &{}, sizeof({}));", to.text, from.text, to.ty)
        };
        self.line(line);
        Some(())
    }

    fn overflow(&mut self) -> Option<()> {
        let (ty, name) = (self.scalar_type(), self.name("v"));
        // Mixed signs would take 65 bits.
        let other = Number { bits: self.scalar_type().bits, ..ty };
        let (a, b) = (self.number(ty, 1), self.number(other, 1));
        let operation = self.dice.pick(&["add", "sub", "mul"]);
        self.line(format!("{ty} {name};"));
        self.mix(&format!("__builtin_{operation}_overflow({a}, {b}, &{name})"));
        self.with_variable(Place::new(name, &Type::number(ty), Space::Private));
        Some(())
    }

    fn call(&mut self) -> Option<()> {
        let known: Vec<_> = self.functions.iter().filter(|it| self.can_call(it)).collect();
        let function = match self.dice.pick_where(&known, |_| true).cloned() {
            Some(function) if self.dice.percent(60) => {
                self.budget -= function.cost;
                function
            }
            _ if self.body.calls_deep < 2 => self.function(),
            _ => return None,
        };
        let mut arguments = String::from("&h");
        for parameter in &function.parameters {
            arguments += &match parameter {
                Parameter::Value(ty) => format!(", {}", self.value(ty, 1)),
                Parameter::Borrowed(like) => {
                    format!(", &{}", self.place(1, |it| lends(it, like))?.text)
                }
            };
        }
        let (name, ty) = (self.name("v"), &function.result);
        self.line(format!("{ty} {name} = {}({arguments});", function.name));
        self.with_variable(Place::new(name, ty, Space::Private));
        Some(())
    }

    fn can_call(&self, function: &Function) -> bool {
        let has = |parameter: &Parameter| match parameter {
            Parameter::Value(ty) => self.can_make(ty, false),
            Parameter::Borrowed(like) => self.body.scope.iter().any(|place| lends(place, like)),
        };
        (self.body.is_uniform || !function.is_uniform) && function.parameters.iter().all(has)
    }

    fn parameter(&mut self) -> Parameter {
        if self.dice.percent(50)
            && let Some(mut like) = self.pick(|place| place.reach != Reach::Nowhere)
        {
            if self.is_modern && like.space != Space::Constant && self.dice.percent(40) {
                like.space = Space::Generic;
            }
            return Parameter::Borrowed(like);
        }
        match self.pick(|place| !place.ty.is_array()) {
            Some(place) if self.can_make(&place.ty, false) => Parameter::Value(place.ty),
            _ => Parameter::Value(Type::number(self.vector_type(4))),
        }
    }

    /// Writes a new function that can be called from here.
    fn function(&mut self) -> Function {
        let parameters: Vec<_> = (0..self.dice.between(1, 3)).map(|_| self.parameter()).collect();
        let (budget, is_uniform) = (self.budget, self.body.is_uniform && self.dice.percent(30));
        let (scope, calls_deep) = (self.statics.clone(), self.body.calls_deep + 1);
        let body = Body { scope, is_uniform, calls_deep, ..Body::default() };
        let caller = std::mem::replace(&mut self.body, body);

        let mut head = String::from("private uint *hash");
        for parameter in &parameters {
            let name = self.name("p");
            let place = match parameter {
                Parameter::Value(ty) => {
                    head += &format!(", {ty} {name}");
                    Place::new(name, ty, Space::Private)
                }
                Parameter::Borrowed(Place { ty, space, is_writable, .. }) => {
                    head += &format!(", {space} {ty} *{name}");
                    Place {
                        is_writable: *is_writable,
                        ..Place::new(format!("(*{name})"), ty, *space)
                    }
                }
            };
            self.declare(place);
        }
        let result = Some(self.any_type(6, false)).filter(|ty| !ty.is_array());
        let result = result.unwrap_or_else(|| Type::number(self.scalar_type()));
        let name = self.global_name("f");
        let prefix = self.dice.pick(&[
            "",
            "static ",
            "static inline ",
            "__attribute__((noinline)) ",
            "__attribute__((always_inline)) ",
        ]);
        self.open(format!("{prefix}{result} {name}({head})"));
        self.line("uint h = *hash, fuel = 4;");
        if !is_uniform {
            let value = self.value(&result, 1);
            self.body.exits.push(format!("{{ *hash = ~h; return {value}; }}"));
        }
        for _ in 0..self.dice.between(1, 3) {
            self.statement();
        }
        let value = self.value(&result, 2);
        self.line(format!("*hash = h; return {value};"));
        self.close("");

        self.top += &std::mem::replace(&mut self.body, caller).text;
        let cost = budget - self.budget;
        self.functions.push(Function { name, parameters, result, cost, is_uniform });
        self.functions.last().unwrap().clone()
    }
}

fn lends(place: &Place, like: &Place) -> bool {
    place.reach != Reach::Nowhere && place.suits(like.space, &like.ty, like.is_writable)
}
