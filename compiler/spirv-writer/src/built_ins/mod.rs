//! OpenCL C's built-in functions. A declared function is one of them only if both its name and its
//! parameters are a built-in's. Any other is the program's own, from another unit.

mod atomics;
mod c_library;
mod conversions;
mod groups;
mod images;
mod math;
mod pipes;
mod relations;
mod transfers;
mod unmangled;
mod work_items;

pub use math::standard_named;

use crate::Result;
use crate::body::Body;
use crate::mangling::{self, Parameters};
use crate::types::{Operand, Operands, Type, Value};
use zeolite_llvm::bitcode::{self as llvm, TypeKind};

struct Call<'a, 'm> {
    name: &'m str,
    parameters: Parameters,
    sources: &'a [llvm::Value<'m>],
    args: Operands,
    result: Type,
}

/// `None` if the call's parameters are not those of a built-in.
type Lowered = Result<Option<Value>>;
type Rule = fn(&mut Body, &Call) -> Lowered;

fn gives(result: Operand) -> Lowered {
    Ok(Some(result.into()))
}

const DONE: Lowered = Ok(Some(Value::NONE));

fn rule(name: &str) -> Option<Rule> {
    work_items::rule(name)
        .or_else(|| math::rule(name))
        .or_else(|| relations::rule(name))
        .or_else(|| conversions::rule(name))
        .or_else(|| transfers::rule(name))
        .or_else(|| atomics::rule(name))
        .or_else(|| groups::rule(name))
        .or_else(|| images::rule(name))
        .or_else(|| pipes::rule(name))
}

pub fn is_named(name: &str) -> bool {
    rule(name).is_some()
}

impl Call<'_, '_> {
    /// Whether the parameters are as `pattern` says, with a letter for each:
    ///
    /// | Letter | Parameter |
    /// |---|---|
    /// | `T` | the function's generic type, a number or a vector, which is the same for each `T` |
    /// | `t` | that type, or its element |
    /// | `i` | any integer or vector of them |
    /// | `u` | a scalar integer |
    /// | `p` | a pointer |
    /// | `o` | an image, a sampler, an event or an enumeration |
    /// | `n` | any number or vector |
    fn takes(&self, pattern: &str) -> bool {
        let generic = pattern.find('T').and_then(|index| self.parameters.get(index));
        let fits = |(letter, parameter): (u8, &mangling::Parameter)| {
            let number = parameter.number.filter(|_| !parameter.is_pointer);
            let is_integer = number.is_some_and(|ty| !ty.is_float());
            match letter {
                b'T' => number.is_some() && generic == Some(parameter),
                b't' => generic.is_some_and(|generic| {
                    number.is_some()
                        && [generic.number, generic.number.map(Type::element)].contains(&number)
                }),
                b'i' => is_integer,
                b'u' => is_integer && number.is_some_and(|ty| ty.lanes() == 1),
                b'p' => parameter.is_pointer,
                b'o' => !parameter.is_pointer && number.is_none(),
                _ => number.is_some(),
            }
        };
        pattern.len() == self.parameters.len() && pattern.bytes().zip(&self.parameters).all(fits)
    }

    /// The value of an argument, if it is a constant.
    fn known(&self, index: usize) -> Option<u64> {
        self.sources.get(index)?.bits()
    }
}

impl<'m> Body<'_, 'm> {
    /// Translates a call of a declared function, if that is a built-in.
    pub fn built_in(
        &mut self,
        inst: llvm::Value<'m>,
        callee: llvm::Value<'m>,
        sources: &[llvm::Value<'m>],
    ) -> Lowered {
        let (name, Some(codes)) = mangling::split(callee.name()) else {
            return unmangled::lower(self, inst, callee, sources);
        };
        let (Some(rule), Some(parameters)) = (rule(name), mangling::parameters(codes)) else {
            return Ok(None);
        };
        let result = match (inst.ty().kind(), self.module().shape(inst.ty())?) {
            (TypeKind::Void, _) => Type::Void,
            (_, Value::One(result)) => result.ty,
            _ => return Ok(None),
        };
        let Some(args) =
            self.plain_arguments(sources)?.filter(|args| args.len() == parameters.len())
        else {
            return Ok(None);
        };
        let lowered = rule(self, &Call { name, parameters, sources, args, result })?;
        // The program may declare the same parameters with another result.
        Ok(lowered.filter(|value| value.one().map_or(Type::Void, |given| given.ty) == result))
    }

    /// `None` if one is in parts, as no built-in's is.
    fn plain_arguments(&mut self, sources: &[llvm::Value<'m>]) -> Result<Option<Operands>> {
        sources.iter().map(|&arg| Ok(self.value(arg)?.one().ok())).collect()
    }
}
