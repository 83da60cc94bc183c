//! What differs between the generations of execution units.

use crate::code::Encoding;
use crate::{AluOp, Erratum, Scoreboard, gen9, xe};

pub struct Platform {
    pub name: &'static str,
    /// For `iga64 -p`.
    pub assembler_name: &'static str,
    pub(crate) encoding: Encoding,
    pub missing_operations: &'static [AluOp],
    pub has_qwords: bool,
    pub has_doubles: bool,
    /// The steps of correctly rounded division and square root.
    pub has_math_macros: bool,
    /// Otherwise the second source of `mul` has at most 16 bits.
    pub multiplies_dwords: bool,
    /// Whether a source other than the first may be of bytes.
    pub has_second_byte_source: bool,
    /// The most channels in which an instruction turns halves into singles.
    pub half_to_single_channels: u8,
    /// Three sources may be integers for `mad`, have regions, and be 16-bit immediates.
    pub has_general_ternaries: bool,
    /// The value of the predicate in the channels that a forward `goto` takes.
    pub goto_takes: bool,
    /// `None` where the hardware finds the dependencies between instructions.
    pub scoreboard: Option<Scoreboard>,
    /// Two threads share one instruction pointer, so they must agree on every `jmpi`.
    pub is_fused: bool,
    /// The bits of `r0.2` that name the group's barrier.
    pub barrier_id_mask: u32,
    /// Otherwise local memory serves its messages in order.
    pub has_local_fence: bool,
    pub errata: &'static [Erratum],
}

pub static GEN9: Platform = Platform {
    name: "Gen9",
    assembler_name: "9",
    encoding: gen9::ENCODING,
    missing_operations: &[AluOp::Ror, AluOp::Rol],
    has_qwords: true,
    has_doubles: true,
    has_math_macros: true,
    multiplies_dwords: true,
    has_second_byte_source: true,
    half_to_single_channels: 8,
    has_general_ternaries: false,
    goto_takes: false,
    scoreboard: None,
    is_fused: false,
    barrier_id_mask: 0x8F00_0000,
    has_local_fence: false,
    errata: &[
        Erratum::WideWriteAfterPower,
        Erratum::SwitchAfterCall,
        Erratum::UnreadFlagAtEnd,
        Erratum::LostBarrierSignal,
    ],
};

pub static XE_LP: Platform = Platform {
    name: "Xe-LP",
    assembler_name: "12p1",
    encoding: xe::LP_ENCODING,
    missing_operations: &[AluOp::Smov, AluOp::Lrp, AluOp::Fdiv, AluOp::Pow],
    has_qwords: false,
    has_doubles: false,
    has_math_macros: false,
    multiplies_dwords: false,
    has_second_byte_source: false,
    half_to_single_channels: 16,
    has_general_ternaries: true,
    goto_takes: true,
    scoreboard: Some(Scoreboard { tokens: 16, depth: 10 }),
    is_fused: true,
    barrier_id_mask: 0x7F00_0000,
    has_local_fence: true,
    errata: &[
        Erratum::AccumulatorAtEnd,
        Erratum::WritesAtEnd,
        Erratum::AddressesOfIdleChannels,
        Erratum::UnmaskedWithoutChannels,
    ],
};

impl Platform {
    pub fn has_operation(&self, op: AluOp) -> bool {
        !self.missing_operations.contains(&op)
    }

    pub fn has_erratum(&self, erratum: Erratum) -> bool {
        self.errata.contains(&erratum)
    }
}
