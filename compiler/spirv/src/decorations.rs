//! The decorations that change a module's meaning. The rest are hints, and are dropped.

use crate::binary::{Id, Operands, alignment};
use crate::error::{Result, error, refuse};
use spirv::{Decoration, FPFastMathMode, FPRoundingMode, FunctionParameterAttribute};
use zeolite_ir::FloatFlags;

/// The number that `HostAccessINTEL` had before it was registered.
const OLD_HOST_ACCESS: u32 = 6147;

#[derive(Clone, Copy, Default)]
pub struct Decorations<'m> {
    pub builtin: Option<u32>,
    pub spec_id: Option<u32>,
    pub alignment: Option<u32>,
    pub alignment_id: Option<Id>,
    /// A name and a linkage type.
    pub linkage: Option<Operands<'m>>,
    /// The name by which the host asks for a variable.
    pub host_name: Option<Operands<'m>>,
    pub rounding: Option<FPRoundingMode>,
    pub fast_math: Option<FPFastMathMode>,
    pub no_contraction: bool,
    pub saturated: bool,
    pub packed: bool,
    pub constant: bool,
    pub referenced_indirectly: bool,
    pub by_value: bool,
    /// The parameter points to where the result goes.
    pub returned: bool,
    pub restrict: bool,
    pub no_write: bool,
}

impl<'m> Decorations<'m> {
    /// Adds a decoration, given as its number and operands.
    pub fn add(&mut self, decoration: Operands<'m>) -> Result<()> {
        let (number, operands) = (decoration.word(0)?, decoration.skip(1));
        let kind = match number {
            OLD_HOST_ACCESS => Some(Decoration::HostAccessINTEL),
            _ => Decoration::from_u32(number),
        };
        let Some(kind) = kind else { return Ok(()) };
        match kind {
            Decoration::BuiltIn => self.builtin = Some(operands.word(0)?),
            Decoration::SpecId => self.spec_id = Some(operands.word(0)?),
            Decoration::Alignment => self.alignment = alignment(operands.word(0)?),
            Decoration::AlignmentId => self.alignment_id = Some(operands.word(0)?),
            Decoration::LinkageAttributes => self.linkage = Some(operands),
            Decoration::HostAccessINTEL => self.host_name = Some(operands.skip(1)),
            Decoration::FPRoundingMode => self.rounding = Some(rounding(operands.word(0)?)?),
            Decoration::FPFastMathMode => {
                self.fast_math = Some(FPFastMathMode::from_bits_truncate(operands.word(0)?));
            }
            Decoration::NoContraction => self.no_contraction = true,
            Decoration::SaturatedConversion => self.saturated = true,
            Decoration::CPacked => self.packed = true,
            Decoration::Constant => self.constant = true,
            Decoration::ReferencedIndirectlyINTEL => self.referenced_indirectly = true,
            Decoration::VectorComputeFunctionINTEL | Decoration::VectorComputeVariableINTEL => {
                refuse!(Unsupported, "{kind:?}: ESIMD kernels need Intel's compiler")
            }
            Decoration::Restrict => self.restrict = true,
            Decoration::FuncParamAttr => {
                use FunctionParameterAttribute::*;
                match FunctionParameterAttribute::from_u32(operands.word(0)?) {
                    Some(ByVal) => self.by_value = true,
                    Some(Sret) => self.returned = true,
                    Some(NoAlias) => self.restrict = true,
                    Some(NoWrite | NoReadWrite) => self.no_write = true,
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn add_group(&mut self, group: &Self) {
        macro_rules! merge {
            ($($option:ident)*; $($flag:ident)*) => {
                $(self.$option = self.$option.or(group.$option);)*
                $(self.$flag |= group.$flag;)*
            };
        }
        merge!(builtin spec_id alignment alignment_id linkage host_name rounding fast_math;
            no_contraction saturated packed constant referenced_indirectly by_value returned
            restrict no_write);
    }

    /// The fast-math flags of an instruction in a function that has `flags`.
    pub fn float_flags(&self, mut flags: FloatFlags) -> FloatFlags {
        use FPFastMathMode as Mode;
        if let Some(mode) = self.fast_math {
            let all = Mode::NOT_NAN | Mode::NOT_INF | Mode::NSZ | Mode::ALLOW_REASSOC;
            flags.relaxed |= mode.contains(Mode::FAST) || mode.contains(all);
            flags.contract |= mode.intersects(Mode::FAST | Mode::ALLOW_CONTRACT);
        }
        if self.no_contraction {
            (flags.contract, flags.relaxed) = (false, false);
        }
        flags
    }
}

pub fn rounding(number: u32) -> Result<FPRoundingMode> {
    FPRoundingMode::from_u32(number).ok_or_else(|| error!(Invalid, "rounding mode {number}"))
}
