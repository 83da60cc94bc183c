//! The build flags that change what a module means.

use zeolite_ir::FloatFlags;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Single-precision division and square root round correctly.
    pub correctly_rounded: bool,
    /// Multiplications and additions may be fused even where the module says `ContractionOff`.
    pub fuse: bool,
    pub relaxed: bool,
    /// No flag sets this. Nothing is linked with the unit, so if it has kernels, exported functions
    /// that they cannot call are left empty. In OpenCL C programs those are often most of the code.
    pub alone: bool,
    /// Nor this: instructions get their source positions.
    pub positions: bool,
    /// Nor this: the code will be checked. Each branch follows a [`zeolite_ir::Op::Decides`].
    pub for_checks: bool,
    /// Nor this: the room that a function has for its variable-length arrays.
    pub stack_bytes: u64,
}

impl Options {
    /// Reads Level Zero's and OpenCL's flags, and ignores those that it does not know.
    pub fn parse(flags: &str) -> Self {
        let mut options = Self::default();
        let (mut finite, mut unsafe_math) = (false, false);
        for flag in flags.split_whitespace() {
            let name = flag.strip_prefix("-cl-").or_else(|| flag.strip_prefix("-ze-"));
            match name.unwrap_or_default() {
                "fp32-correctly-rounded-divide-sqrt" => options.correctly_rounded = true,
                "mad-enable" => options.fuse = true,
                "finite-math-only" => finite = true,
                "unsafe-math-optimizations" => unsafe_math = true,
                "fast-relaxed-math" => (finite, unsafe_math) = (true, true),
                _ => {}
            }
        }
        options.fuse |= unsafe_math;
        options.relaxed = finite && unsafe_math;
        options
    }

    pub(crate) fn float_flags(self, contraction_off: bool) -> FloatFlags {
        FloatFlags {
            contract: self.fuse || !contraction_off,
            approximate: !self.correctly_rounded,
            relaxed: self.relaxed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_flags_change_nothing() {
        let flags = " -ze-opt-level=2 -g -igc_opts 'A=1, B=2' fast-relaxed-math";
        assert_eq!(Options::parse(flags), Options::default());
    }

    #[test]
    fn relaxed_math_needs_both_its_halves() {
        assert!(Options::parse("-cl-fast-relaxed-math").relaxed);
        assert!(Options::parse("-cl-finite-math-only -cl-unsafe-math-optimizations").relaxed);
        assert!(!Options::parse("-cl-unsafe-math-optimizations").relaxed);
    }
}
