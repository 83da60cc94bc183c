//! What differs between the generations of execution units.

use crate::AluOp::{self, *};
use crate::code::Encoding;
use crate::{Arf, Erratum, Place, Scoreboard, Systolic, Type, Unit, gen9, xe};
use std::ops::Range;

pub struct Platform {
    pub name: &'static str,
    /// For `iga64 -p`.
    pub assembler_name: &'static str,
    pub(crate) encoding: Encoding,
    pub register_bytes: usize,
    /// The registers of a thread whose kernel asks for the large file, which halves the threads.
    pub max_registers: usize,
    /// How many 16-bit flags there are.
    pub flags: u8,
    /// Each has the size of a general register. The large file brings twice as many.
    pub accumulators: u8,
    pub missing_operations: &'static [AluOp],
    pub has_qwords: bool,
    /// Otherwise 64-bit integers are only moved, converted, added and shifted.
    pub has_qword_logic: bool,
    pub has_doubles: bool,
    /// `mov` converts them to and from singles, and some arithmetic mixes them with singles.
    pub has_bfloats: bool,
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
    /// With a floating-point destination or any 64-bit operand, each channel lies at the same bytes
    /// of its register in the destination and in all sources but scalars.
    pub aligns_regions: bool,
    /// A packed destination of bytes or words restricts integer sources with a stride of a dword.
    pub restricts_narrow_integers: bool,
    /// A destination of bytes may lie this far into the dword or word of its channel.
    pub max_byte_offset: usize,
    /// A predicate can look at groups of channels. Otherwise it looks at one channel or at all.
    pub has_predicate_groups: bool,
    /// Otherwise `mach`, `addc` and `subb` always write the accumulator, and nothing else can.
    pub has_accumulator_control: bool,
    pub systolic: Option<Systolic>,
    /// The value of the predicate in the channels that a forward `goto` takes.
    pub goto_takes: bool,
    /// `None` where the hardware finds the dependencies between instructions.
    pub scoreboard: Option<Scoreboard>,
    /// Two threads share one instruction pointer, so they must agree on every `jmpi`.
    pub is_fused: bool,
    /// The bits of `r0.2` that name the group's barrier. With none, the barrier's message instead
    /// has the group's number of threads, from byte 11 of `r0`, in its bytes 10 and 11.
    pub barrier_id_mask: u32,
    /// `sync.bar` has the number of a barrier.
    pub has_named_barriers: bool,
    /// Otherwise local memory serves its messages in order.
    pub has_local_fence: bool,
    pub has_data_ports: bool,
    /// The load-store cache and its [messages](crate::Lsc).
    pub has_lsc: bool,
    /// LSC messages have immediate offsets, and can move 2D blocks.
    pub has_lsc_offsets: bool,
    /// Otherwise an LSC load of a byte or a word leaves the rest of its dword undefined.
    pub extends_narrow_loads: bool,
    /// The most channels of a message.
    pub message_channels: u8,
    /// Where a thread's last message goes.
    pub end_unit: Unit,
    /// Whether that message takes a token, as the others do.
    pub ends_with_token: bool,
    /// A thread starts with few of its inputs, and loads the others itself.
    pub loads_inputs: bool,
    /// The parts of a number that no other running thread has, from the lowest bits up. Empty where
    /// `r0` gives a thread the address of its scratch space.
    pub thread_slot: &'static [SlotField],
    /// The bits of `cr0` that keep the denormals of all formats.
    pub denormal_bits: u32,
    pub errata: &'static [Erratum],
}

/// Bits of the first dword of a register.
pub type SlotField = (Arf, Range<u8>);

pub static GEN9: Platform = Platform {
    name: "Gen9",
    assembler_name: "9",
    encoding: gen9::ENCODING,
    register_bytes: 32,
    max_registers: 128,
    flags: 4,
    accumulators: 2,
    missing_operations: &[Movi, Ror, Rol, Dp4a, Add3, Bfn, Macl],
    has_qwords: true,
    has_qword_logic: true,
    has_doubles: true,
    has_bfloats: false,
    has_math_macros: true,
    multiplies_dwords: true,
    has_second_byte_source: true,
    half_to_single_channels: 8,
    has_general_ternaries: false,
    aligns_regions: false,
    restricts_narrow_integers: false,
    max_byte_offset: 1,
    has_predicate_groups: true,
    has_accumulator_control: true,
    systolic: None,
    goto_takes: false,
    scoreboard: None,
    is_fused: false,
    barrier_id_mask: 0x8F00_0000,
    has_named_barriers: false,
    has_local_fence: false,
    has_data_ports: true,
    has_lsc: false,
    has_lsc_offsets: false,
    extends_narrow_loads: false,
    message_channels: 16,
    end_unit: Unit::Spawner,
    ends_with_token: false,
    loads_inputs: false,
    thread_slot: &[],
    denormal_bits: 0x4C0,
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
    missing_operations: &[Smov, Lrp, Fdiv, Pow, Add3, Bfn, Macl],
    has_qwords: false,
    has_qword_logic: false,
    has_doubles: false,
    has_math_macros: false,
    multiplies_dwords: false,
    has_second_byte_source: false,
    half_to_single_channels: 16,
    has_general_ternaries: true,
    goto_takes: true,
    scoreboard: Some(Scoreboard { tokens: 16, max_tokens: 16, depths: [10, 0, 0, 0] }),
    is_fused: true,
    barrier_id_mask: 0x7F00_0000,
    has_local_fence: true,
    errata: &[
        Erratum::AccumulatorAtEnd,
        Erratum::WritesAtEnd,
        Erratum::AddressesOfIdleChannels,
        Erratum::UnmaskedWithoutChannels,
    ],
    ..GEN9
};

pub static XE_HPG: Platform = Platform {
    name: "Xe-HPG",
    assembler_name: "12p71",
    encoding: xe::HPG_ENCODING,
    max_registers: 256,
    accumulators: 4,
    missing_operations: &[Smov, Lrp, Fdiv, Pow, Quotient, Remainder, Macl],
    has_bfloats: true,
    aligns_regions: true,
    systolic: Some(Systolic {
        channels: 8,
        shares_rows: true,
        has_tf32: false,
        has_narrow_sums: false,
    }),
    scoreboard: Some(Scoreboard { tokens: 16, max_tokens: 16, depths: [10, 10, 14, 0] }),
    barrier_id_mask: 0,
    has_lsc: true,
    end_unit: Unit::Gateway,
    loads_inputs: true,
    thread_slot: &[(Arf::State, 0..3), (Arf::State, 4..6), (Arf::State, 7..14)],
    errata: &[
        Erratum::AddressesOfIdleChannels,
        Erratum::AddressWriteAfterRead,
        Erratum::UncachedWritesAtEnd,
        Erratum::FenceWithoutFlush,
        Erratum::LocalStoreAfterLoad,
    ],
    ..XE_LP
};

pub static XE2: Platform = Platform {
    name: "Xe2",
    assembler_name: "2",
    encoding: xe::XE2_ENCODING,
    register_bytes: 64,
    flags: 8,
    missing_operations: &[Smov, Lrp, Fdiv, Pow, Quotient, Remainder],
    has_qwords: true,
    has_doubles: true,
    has_math_macros: true,
    half_to_single_channels: 32,
    restricts_narrow_integers: true,
    max_byte_offset: 3,
    has_predicate_groups: false,
    has_accumulator_control: false,
    systolic: Some(Systolic {
        channels: 16,
        shares_rows: false,
        has_tf32: true,
        has_narrow_sums: true,
    }),
    scoreboard: Some(Scoreboard { tokens: 16, max_tokens: 32, depths: [10, 10, 14, 18] }),
    is_fused: false,
    has_named_barriers: true,
    has_data_ports: false,
    has_lsc_offsets: true,
    extends_narrow_loads: true,
    message_channels: 32,
    thread_slot: &[(Arf::State, 0..3), (Arf::State, 4..7), (Arf::MessageControl, 0..8)],
    denormal_bits: 0x4000_04C0,
    ends_with_token: true,
    errata: &[Erratum::AddressesOfIdleChannels, Erratum::StaleSecondFactor],
    ..XE_HPG
};

impl Platform {
    /// The start of a general register.
    pub const fn register(&self, number: u8) -> Place {
        Place::Grf(number as u16 * self.register_bytes as u16)
    }

    /// The dwords in a register, which are also the channels of the integer accumulator.
    pub const fn register_dwords(&self) -> usize {
        self.register_bytes / 4
    }

    pub fn has_type(&self, ty: Type) -> bool {
        match ty {
            Type::Q | Type::UQ => self.has_qwords,
            Type::DF => self.has_doubles,
            Type::BF => self.has_bfloats,
            _ => true,
        }
    }

    pub fn has_operation(&self, op: AluOp) -> bool {
        !self.missing_operations.contains(&op)
    }

    pub fn has_erratum(&self, erratum: Erratum) -> bool {
        self.errata.contains(&erratum)
    }
}
