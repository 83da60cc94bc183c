//! The fix library: our own bodies for the built-in functions that clang's SPIR-V back end gets
//! wrong, writes as invalid SPIR-V or leaves as imports.
//!
//! A body is generated as LLVM IR for just the overloads that a program calls, so there is no
//! library to build, store or load. All of it becomes standard SPIR-V.

mod atomic;
mod body;
mod builtin;
mod convert;
mod image;
mod other;
mod sync;

pub(crate) use builtin::Builtin;

use body::Body;
use std::collections::BTreeMap;

/// Functions' texts by name.
type Functions = BTreeMap<String, String>;

pub(crate) struct Fix<'a> {
    builtin: Builtin<'a>,
    remedy: Remedy,
}

enum Remedy {
    /// Calls go to another built-in of the same type, which has this mangled name.
    Rename(String),
    Define(fn(&mut Body)),
    /// SPIR-V wants scopes and orders as constants, so there is a body for each set of values
    /// that calls pass from this argument on.
    Specialize(usize, fn(&mut Body)),
}

impl<'a> Fix<'a> {
    pub fn of(builtin: Builtin<'a>) -> Option<Self> {
        let families =
            [convert::remedy, atomic::remedy, sync::remedy, image::remedy, other::remedy];
        let remedy = families.iter().find_map(|family| family(&builtin))?;
        Some(Self { builtin, remedy })
    }

    /// The function to call instead, which is added to `functions`. `constants` gives the call's
    /// arguments, where they are literal integers.
    pub fn callee(
        &self,
        constants: impl FnOnce() -> Vec<Option<u32>>,
        functions: &mut Functions,
    ) -> String {
        let (constants, write) = match &self.remedy {
            Remedy::Rename(name) => {
                let Builtin { result, parameters, .. } = &self.builtin;
                body::declare(functions, result, name, parameters.iter().copied());
                return name.clone();
            }
            Remedy::Define(write) => (Vec::new(), write),
            Remedy::Specialize(first, write) => {
                (constants().into_iter().skip(*first).collect(), write)
            }
        };
        let mut name = format!("fixed.{}", self.builtin.symbol);
        for constant in &constants {
            name += &constant.map_or(".any".into(), |value| format!(".{value}"));
        }
        if !functions.contains_key(&name) {
            let mut body = Body::new(&self.builtin, constants, functions);
            write(&mut body);
            body.finish(name.clone());
        }
        name
    }
}
