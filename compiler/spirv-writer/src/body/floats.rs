//! The floating-point intrinsics that `OpenCL.std` has no one instruction for.

use super::Body;
use super::memory::Place;
use crate::types::{Operand, Type};
use spirv::{Op, OpenclStd100Op as Std};

impl Body<'_, '_> {
    /// IEEE 754's `minimum` or `maximum`, for which -0 is less than +0. With `skips_nan` it is
    /// `minimumNumber` or `maximumNumber`.
    pub(super) fn extremum(
        &mut self,
        greatest: bool,
        skips_nan: bool,
        a: Operand,
        b: Operand,
    ) -> Operand {
        let (function, merge) =
            if greatest { (Std::fmax, Op::BitwiseAnd) } else { (Std::fmin, Op::BitwiseOr) };
        // Equal values differ at most in their signs.
        let [x, y] = [a, b].map(|x| self.reinterpret(x, x.ty.to_int()));
        let merged = self.binary(merge, x, y);
        let (merged, equal) = (self.reinterpret(merged, a.ty), self.test(Op::FOrdEqual, a, b));
        let plain = self.std(function, &[a, b]);
        let number = self.choose(equal, merged, plain);
        if skips_nan {
            return number;
        }
        let (unordered, nan) = (self.test(Op::Unordered, a, b), self.binary(Op::FAdd, a, b));
        self.choose(unordered, nan, number)
    }

    /// A function that gives its second result, of type `ty`, through a pointer.
    pub(super) fn with_output(&mut self, function: Std, x: Operand, ty: Type) -> [Operand; 2] {
        let output = self.private_variable(ty, 1);
        [self.std(function, &[x, output]), self.load(Place::new(output, ty.bits() / 8), ty)]
    }

    /// `classes` has a bit each for signalling and quiet NaNs, and then for the infinite, normal,
    /// subnormal and zero values, from the negative ones up.
    pub(super) fn is_in_classes(&mut self, x: Operand, classes: u64) -> Operand {
        let sign = 1u64 << (x.ty.bits() - 1);
        let least_normal: u64 = match x.ty.bits() {
            16 => 1 << 10,
            32 => 1 << 23,
            _ => 1 << 52,
        };
        let infinity = sign - least_normal;
        let quiet = infinity + least_normal / 2;
        let bits = self.reinterpret(x, x.ty.to_int());
        let magnitude = self.binary_imm(Op::BitwiseAnd, bits, sign - 1);
        // The magnitudes of each class, and its bits for the two signs.
        let ranges = [
            (0..1, 6, 5),
            (1..least_normal, 7, 4),
            (least_normal..infinity, 8, 3),
            (infinity..infinity + 1, 9, 2),
            (infinity + 1..quiet, 0, 0),
            (quiet..sign, 1, 1),
        ];
        let mut found = self.number(x.ty.to_bool(), 0);
        for (range, positive, negative) in ranges {
            let (tested, start) = match (classes >> positive & 1, classes >> negative & 1) {
                (0, 0) => continue,
                (1, 1) => (magnitude, range.start),
                (_, is_negative) => (bits, range.start + is_negative * sign),
            };
            let above = self.binary_imm(Op::ISub, tested, start);
            let inside = self.test_imm(Op::ULessThan, above, range.end - range.start);
            found = self.binary(Op::LogicalOr, found, inside);
        }
        found
    }
}
