//! The parts of the IR that a test lets the generator use.

use super::Dice;
use zeolite_ir::Type;

/// What a generated kernel may contain, beyond integer and `F32` arithmetic on global memory.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    /// Roughly the most statements.
    pub size: u32,
    /// 8- and 16-bit integers.
    pub narrow: bool,
    pub half: bool,
    pub double: bool,
    /// Correctly rounded floating-point division and square root.
    pub float_division: bool,
    pub branches: bool,
    pub loops: bool,
    /// Cycles with several entries.
    pub irreducible: bool,
    pub calls: bool,
    /// With `calls`, functions that call themselves and each other, a few levels deep.
    pub recursion: bool,
    /// With `calls`, calls through pointers. The module then has dispatchers for a pass to define.
    pub indirect_calls: bool,
    /// Private arrays, copies and fills.
    pub private: bool,
    /// Local memory and barriers.
    pub local: bool,
    pub generic: bool,
    pub module_variables: bool,
    pub atomics: bool,
    /// 64-bit and floating-point atomics.
    pub wide_atomics: bool,
    /// Collectives and broadcasts over the group.
    pub group_operations: bool,
    pub sub_groups: bool,
    /// Sub-group operations that only some of a sub-group's work-items reach.
    pub divergent_sub_groups: bool,
    /// Grids whose last groups are smaller.
    pub non_uniform: bool,
}

impl Features {
    pub const ALL: Self = Self::every(true);
    pub const NONE: Self = Self::every(false);

    const fn every(on: bool) -> Self {
        Self {
            size: 48,
            narrow: on,
            half: on,
            double: on,
            float_division: on,
            branches: on,
            loops: on,
            irreducible: on,
            calls: on,
            recursion: on,
            indirect_calls: on,
            private: on,
            local: on,
            generic: on,
            module_variables: on,
            atomics: on,
            wide_atomics: on,
            group_operations: on,
            sub_groups: on,
            divergent_sub_groups: on,
            non_uniform: on,
        }
    }

    /// Leaves out a random part. Back ends treat a kernel without barriers, say, in another way,
    /// and small cases are the easiest to read.
    pub(super) fn thinned(mut self, dice: &mut Dice) -> Self {
        self.size = dice.between(self.size.div_ceil(12), self.size);
        let common = [&mut self.narrow, &mut self.branches, &mut self.loops];
        common.into_iter().for_each(|feature| *feature &= dice.percent(85));
        self.calls &= dice.percent(60);
        for feature in [
            &mut self.half,
            &mut self.double,
            &mut self.irreducible,
            &mut self.recursion,
            &mut self.indirect_calls,
            &mut self.private,
            &mut self.local,
            &mut self.generic,
            &mut self.module_variables,
            &mut self.atomics,
            &mut self.group_operations,
            &mut self.sub_groups,
            &mut self.non_uniform,
        ] {
            *feature &= dice.percent(45);
        }
        self
    }

    pub(super) fn types(&self) -> Vec<Type> {
        let allowed = |ty: &Type| match ty {
            Type::I8 | Type::I16 => self.narrow,
            Type::F16 => self.half,
            Type::F64 => self.double,
            _ => true,
        };
        Type::NUMBERS.iter().copied().filter(allowed).chain([Type::I32; 2]).collect()
    }
}
