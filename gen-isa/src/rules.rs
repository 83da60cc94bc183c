//! The rules on operands that the encoding does not enforce. Hardware gives no error for code
//! that breaks one; it computes something else.

use crate::code::Syntax;
use crate::gen9::TERNARY_TYPES;
use crate::*;
use std::ops::Range;

/// The rule that an instruction breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Violation(pub &'static str);

type Result = std::result::Result<(), Violation>;

fn require(holds: bool, rule: &'static str) -> Result {
    if holds { Ok(()) } else { Err(Violation(rule)) }
}

/// The first register from which a thread may send its last message.
const END_OF_THREAD_REGISTER: u8 = 112;

impl Platform {
    pub fn check(&self, instruction: &Instruction) -> Result {
        let Channels { count, first, .. } = instruction.channels;
        require(
            count.is_power_of_two() && count <= 32,
            "the execution size is 1, 2, 4, 8, 16 or 32",
        )?;
        require(
            first < 32 && first.is_multiple_of(count.max(4)),
            "the first channel is a multiple of four and of the execution size",
        )?;
        require(
            first.is_multiple_of(8) || self.register_bytes == 32,
            "with wide registers, the first channel is a multiple of eight",
        )?;
        require(instruction.flag.0 < self.flags, "there is no such flag")?;
        require(
            instruction.predicate.is_none_or(|Predicate { mode, .. }| match mode {
                PredicateMode::Own => true,
                PredicateMode::Any | PredicateMode::All => !self.has_predicate_groups,
                _ => self.has_predicate_groups,
            }),
            "this generation lacks the kind of predicate",
        )?;
        check_waits(self, instruction)?;
        match &instruction.operation {
            Operation::Alu(alu) => {
                check_alu(self, alu, count.into(), instruction.predicate.is_some())
            }
            Operation::Send(send) => check_send(self, send, count),
            Operation::Macro(step) => {
                require(self.has_math_macros, "this generation has no math macros")?;
                require(
                    matches!(step.ty, Type::F | Type::DF),
                    "math macros take floats or doubles",
                )?;
                let most = if self.encoding.syntax == Syntax::Gen9 { 1 } else { 2 };
                let length = (usize::from(count) * step.ty.bytes()).div_ceil(self.register_bytes);
                let mut operands = step.sources.iter().chain([&step.destination]);
                require(
                    length <= most
                        && operands
                            .all(|one| usize::from(one.register) + length <= self.max_registers),
                    "an operand of a math macro is one general register, or on Xe2 two",
                )
            }
            Operation::Dpas(dpas) => check_dpas(self, dpas, instruction),
            Operation::Jump(Jump { op: JumpOp::Jmpi, .. }) => {
                require(instruction.channels == Channels::SCALAR, "jmpi has one unmasked channel")
            }
            Operation::Jump(jump) => check_link(jump, instruction.channels),
            Operation::Sync(Synchronize::Barrier(_)) if !self.has_named_barriers => {
                Err(Violation("this generation has no named barriers"))
            }
            Operation::Sync(Synchronize::Barrier(Source::Register { place, .. }))
                if !matches!(place, Place::Arf { kind: Arf::Flag, .. }) =>
            {
                Err(Violation("a barrier's number is an immediate or in a flag register"))
            }
            Operation::Sync(_) | Operation::Wait => {
                require(instruction.predicate.is_none(), "waiting takes no predicate")
            }
            Operation::Branch(_) | Operation::Nop => Ok(()),
        }
    }
}

fn check_waits(platform: &Platform, instruction: &Instruction) -> Result {
    let Waits { distance, token, .. } = instruction.waits;
    let Some(scoreboard) = platform.scoreboard else {
        let is_sync = matches!(instruction.operation, Operation::Sync(_));
        let waits = is_sync || instruction.waits != Waits::NONE;
        return require(!waits, "this generation has no software scoreboard");
    };
    require(distance <= MAX_DISTANCE, "a distance is at most 7")?;
    require(
        token.is_none_or(|(_, number)| number < scoreboard.max_tokens),
        "there is no such token",
    )?;
    let ends = matches!(instruction.operation, Operation::Send(send) if send.end_of_thread);
    match token {
        Some((TokenUse::Take, _)) => {
            require(platform.needs_token(instruction), "only messages and math take tokens")?;
        }
        // One token can stand for a whole chain of `dpas`.
        _ if ends || matches!(instruction.operation, Operation::Dpas(_)) => {}
        _ => require(!platform.needs_token(instruction), "messages and math take a token")?,
    }
    require(
        platform.holds_waits(instruction, instruction.waits),
        match token {
            Some((TokenUse::Sources, _)) => "this distance goes only with a wait for a destination",
            _ => "this instruction cannot count its distance in those pipes",
        },
    )
}

fn check_dpas(platform: &Platform, dpas: &Dpas, instruction: &Instruction) -> Result {
    let Some(systolic) = platform.systolic else {
        return Err(Violation("this generation has no dpas"));
    };
    let (a, b) = (dpas.a.1, dpas.b.1);
    require(systolic.shares_rows || !dpas.shares_rows, "this generation has no dpasw")?;
    require(
        instruction.channels.count == systolic.channels && instruction.predicate.is_none(),
        "dpas has a channel for each dword of a register, and no predicate",
    )?;
    require(dpas.depth == 8 && (1..=8).contains(&dpas.rows), "dpas has 8 steps and up to 8 rows")?;
    require(
        (a == b || !(a.is_float() || b.is_float())) && (a != Precision::TF32 || systolic.has_tf32),
        "A and B are integers, or of one floating-point type that the array has",
    )?;
    let suits = |ty| match (ty, a) {
        (Type::D | Type::UD, _) => !a.is_float(),
        (Type::F, _) => a.is_float(),
        (Type::HF, Precision::HF) | (Type::BF, Precision::BF) => systolic.has_narrow_sums,
        _ => false,
    };
    require(suits(dpas.destination.1) && suits(dpas.addend.1), "the sums do not suit A and B")?;
    let operands = dpas.operands(platform);
    require(
        operands[3].start.is_multiple_of(dpas.inner() * a.bits() / 8),
        "A starts at a multiple of the size of its rows",
    )?;
    require(
        operands.iter().all(|bytes| bytes.end <= platform.max_registers * platform.register_bytes),
        "an operand lies within the register file",
    )
}

fn check_link(jump: &Jump, channels: Channels) -> Result {
    let (place, ty) = match jump.origin {
        _ if jump.is_call() => (jump.link.place, jump.link.ty),
        Source::Register { place, ty, .. } => (place, ty),
        Source::Immediate { .. } => return Err(Violation("ret takes a register")),
    };
    require(channels.count > 1 || channels.no_mask, "a scalar call or return is unmasked")?;
    require(
        matches!(ty, Type::D | Type::UD) && matches!(place, Place::Grf(start) if start % 8 == 0),
        "a link is two dwords of a general register, at a multiple of 8 bytes",
    )
}

fn check_alu(platform: &Platform, alu: &Alu, count: usize, predicated: bool) -> Result {
    check_types(platform, alu, count)?;
    check_opcode(platform, alu, count, predicated)?;
    check_destination(platform, alu, count)?;
    for (index, source) in alu.sources().iter().enumerate() {
        match *source {
            Source::Immediate { ty, .. } => check_immediate(platform, alu, index, ty)?,
            Source::Register { place, region, ty, .. } => {
                require(!ty.is_packed(), "only immediates have packed types")?;
                check_place(platform, place, ty)?;
                require(
                    place != Place::NULL || (alu.destination.place == place && !alu.sets_flag()),
                    "a source is the null register only where there is no result",
                )?;
                require(
                    index == 0 || ty.bytes() > 1 || platform.has_second_byte_source,
                    "only the first source may be of bytes",
                )?;
                let is_ternary = alu.op.arity() == 3;
                if is_ternary && platform.has_general_ternaries {
                    check_ternary_region(place, region, index)?;
                } else if is_ternary {
                    check_ternary_source(place, region, ty, count)?;
                } else {
                    check_region(place, region, count)?;
                }
                if let Place::Grf(start) = place {
                    let byte = |channel| usize::from(start) + region.element(channel) * ty.bytes();
                    check_footprint(platform, byte(0), byte(count - 1), ty)?;
                    check_rows(platform, region, count, byte)?;
                    if count > 1 && region.element(count - 1) > 0 {
                        check_alignment(platform, alu, index, count, byte)?;
                    }
                }
            }
        }
    }
    Ok(())
}

fn check_place(platform: &Platform, place: Place, ty: Type) -> Result {
    match place {
        Place::Arf { kind: Arf::Flag, number, .. } => {
            require(2 * number < platform.flags, "there is no such flag")
        }
        Place::Arf { byte, .. } => require(
            usize::from(byte).is_multiple_of(ty.bytes()),
            "an operand is aligned to its type",
        ),
        Place::Grf(_) | Place::Indirect { .. } => Ok(()),
    }
}

/// Where the units cannot move a channel sideways. `byte` gives a channel's place in the source.
fn check_alignment(
    platform: &Platform,
    alu: &Alu,
    index: usize,
    count: usize,
    byte: impl Fn(usize) -> usize,
) -> Result {
    let (Destination { place, stride, ty: to }, from) = (alu.destination, alu.sources[index].ty());
    let Place::Grf(start) = place else { return Ok(()) };
    let (start, step, size) =
        (usize::from(start), usize::from(stride) * to.bytes(), platform.register_bytes);
    // Halves and bfloats that are mixed with singles may be packed.
    let is_mixed = to.is_float()
        && from.is_float()
        && to.bytes().min(from.bytes()) < execution_bytes(alu).max(to.bytes()).min(4);
    if platform.aligns_regions
        && !is_mixed
        && (to.is_float() || to.bytes().max(execution_bytes(alu)) == 8)
    {
        return require(
            (0..count).all(|channel| byte(channel) % size == (start + channel * step) % size),
            "floating-point and 64-bit channels keep their place in the register",
        );
    }
    let source_step = byte(1) - byte(0);
    let gathers =
        step < 4 && from.bytes() < 4 && (source_step >= 4 || step == 1 && source_step >= 2);
    if !platform.restricts_narrow_integers || !gathers || index == 2 {
        return Ok(());
    }
    // The destination takes a register's worth of the source at a time.
    let piece = size / source_step;
    require(
        (0..count).all(|channel| byte(channel) == byte(0) + channel * source_step)
            && source_step <= 4 * step
            && start / step % piece == byte(0) % size / source_step,
        "strided bytes and words are packed only into the matching part of a register",
    )
}

/// The size of the type in which an instruction computes.
fn execution_bytes(alu: &Alu) -> usize {
    alu.sources().iter().map(|source| source.ty().bytes()).fold(2, usize::max)
}

fn check_types(platform: &Platform, alu: &Alu, count: usize) -> Result {
    let to = alu.destination.ty;
    require(!to.is_packed(), "only immediates have packed types")?;
    for from in alu.sources().iter().map(|source| source.ty()) {
        for ty in [from, to] {
            let lack = match ty {
                Type::DF => "this generation has no doubles",
                Type::BF => "this generation has no bfloats",
                _ => "this generation has no 64-bit integers",
            };
            require(platform.has_type(ty), lack)?;
        }
        require(
            alu.op.arity() < 3 || from.is_float() == to.is_float(),
            "three sources are not converted between integers and floating-point",
        )?;
        require(
            from.is_float() == alu.sources[0].ty().is_float() || alu.op == AluOp::Smov,
            "sources are all integers or all floating-point",
        )?;
        require(
            (from != Type::BF && to != Type::BF)
                || [from, to].iter().all(|ty| matches!(ty, Type::F | Type::BF)),
            "bfloats mix only with singles",
        )?;
        let too_far = |wide: Type, narrow: Type| {
            wide.bytes() == 8 && (narrow.bytes() == 1 || narrow == Type::HF)
        };
        require(
            !too_far(from, to) && !too_far(to, from),
            "64-bit types do not convert to or from bytes and halves",
        )?;
        require(
            (from, to) != (Type::HF, Type::F) || count <= platform.half_to_single_channels.into(),
            "halves give singles in fewer channels",
        )?;
    }
    Ok(())
}

fn check_opcode(platform: &Platform, alu: &Alu, count: usize, predicated: bool) -> Result {
    use AluOp::*;
    let types = || alu.sources().iter().map(|source| source.ty());
    let dwords = || types().all(|ty| matches!(ty, Type::D | Type::UD));
    let unmodified = || !alu.sources().iter().any(|source| source.is_modified());
    let float = alu.sources[0].ty().is_float();
    require(!alu.op.is_math() || alu.condition.is_none(), "math takes no condition")?;
    require(platform.has_operation(alu.op), "this generation lacks the instruction")?;
    require(
        platform.has_accumulator_control
            || alu.write_accumulator == matches!(alu.op, Mach | Addc | Subb),
        "mach, addc and subb write the accumulator, and nothing else can",
    )?;
    match alu.op {
        Ror | Rol => require(!float && types().all(|ty| ty.bytes() > 1), "words or dwords rotate"),
        Not | And | Or | Xor | Shr | Shl | Asr | Avg => require(!float, "this takes integers"),
        Cmp => require(alu.condition.is_some(), "cmp needs a condition"),
        Sel => require(predicated != alu.condition.is_some(), "sel has a predicate or a condition"),
        Mul if !float => {
            let [first, second, _] = alu.sources.map(|source| source.ty().bytes());
            require(first < 8 && second < 8, "integer multiplication takes at most 32 bits")?;
            require(
                second < 4 || platform.multiplies_dwords,
                "the second factor has at most 16 bits",
            )?;
            require(second < 4 || first == 4, "the dword of a mixed product is the first source")
        }
        Mach | Macl | Addc | Subb => {
            require(
                count <= platform.register_dwords(),
                "the integer accumulator has the channels of one register",
            )?;
            // Without that, `mach` gives the low half, on the generations that need it for this.
            let gives_low_half = matches!(alu.op, Mach | Macl) && !platform.multiplies_dwords;
            require(
                alu.write_accumulator || gives_low_half,
                "mach, addc and subb write the accumulator",
            )
        }
        Quotient | Remainder => {
            require(dwords() && unmodified(), "integer division takes plain dwords")?;
            require(count <= 8, "integer division has at most eight channels")
        }
        Frc | Rndu | Rndd | Rnde | Rndz => {
            require(alu.sources[0].ty() == Type::F, "rounding takes single precision")
        }
        Inv | Log | Exp | Sqrt | Rsqrt | Sin | Cos | Fdiv | Pow => {
            require(types().all(|ty| matches!(ty, Type::F | Type::HF)), "math takes floats")
        }
        Mad if !float && platform.has_general_ternaries => {
            require(alu.sources[2].ty().bytes() < 4, "the second factor has at most 16 bits")
        }
        Csel if platform.has_general_ternaries => Ok(()),
        Mad | Lrp | Csel => require(float, "mad, lrp and csel take floating-point"),
        Bfe | Bfi1 | Bfi2 | Bfrev => require(dwords(), "bit fields are in dwords"),
        Lzd | Fbh | Fbl | Cbit => {
            require(!float && execution_bytes(alu) <= 4, "bits are counted in at most a dword")
        }
        Smov => require(
            matches!(alu.sources[1], Source::Immediate { .. }),
            "smov takes its channels from an immediate",
        ),
        Add3 => require(
            !float && types().all(|ty| matches!(ty.bytes(), 2 | 4)),
            "add3 takes words and dwords",
        ),
        Bfn => require(
            !float
                && unmodified()
                && !alu.saturate
                && matches!(
                    alu.condition,
                    None | Some(Condition::Equal | Condition::Greater | Condition::Less)
                ),
            "bfn takes plain integers, and tests only for zero or a sign",
        ),
        Dp4a => require(!float && alu.sources[1].ty().bytes() == 4, "dp4a takes dwords"),
        Movi => require(
            matches!(alu.sources[0], Source::Register { place: Place::Indirect { .. }, .. }),
            "movi has an indirect source",
        ),
        Mov | Add | Mul | Mac => Ok(()),
    }
}

fn check_destination(platform: &Platform, alu: &Alu, count: usize) -> Result {
    let Destination { place, stride, ty } = alu.destination;
    require(matches!(stride, 1 | 2 | 4), "a destination's stride is 1, 2 or 4")?;
    check_place(platform, place, ty)?;
    let step = usize::from(stride) * ty.bytes();
    if alu.op.arity() == 3 && platform.has_general_ternaries {
        let is_aligned = match place {
            Place::Indirect { .. } => false,
            _ if platform.aligns_regions => true,
            Place::Grf(start) => start % 8 == 0,
            Place::Arf { byte, .. } => byte % 8 == 0,
        };
        require(
            is_aligned && stride <= 2,
            "three sources need a direct destination of stride 1 or 2, on Xe-LP at a multiple of 8 bytes",
        )?;
    } else if alu.op.arity() == 3 {
        require(
            matches!(place, Place::Grf(start) if count == 1 || start % 16 == 0) && stride == 1,
            "three sources need a packed destination at a multiple of 16 bytes",
        )?;
        require(TERNARY_TYPES.contains(&ty), "three sources give floating-point or dwords")?;
    }
    let Place::Grf(start) = place else { return Ok(()) };
    let start = usize::from(start);
    check_footprint(platform, start, start + (count - 1) * step, ty)?;
    if count == 1 {
        return Ok(());
    }
    let from = alu.sources[0].ty();
    if (from == Type::HF && !ty.is_float()) || (ty == Type::HF && !from.is_float()) {
        return require(
            step == 4 && start % 4 == 0,
            "a conversion between halves and integers writes at dwords",
        );
    }
    let copies_bytes = alu.op == AluOp::Mov
        && (ty.bytes(), from.bytes()) == (1, 1)
        && !alu.saturate
        && !alu.sources[0].is_modified();
    let packs_halves = matches!(ty, Type::HF | Type::BF)
        && (stride == 2 || (stride == 1 && count <= platform.register_dwords() && start % 16 == 0));
    let execution = execution_bytes(alu);
    require(
        execution <= ty.bytes()
            || copies_bytes
            || packs_halves
            || (step == execution && start % execution == 0)
            || (ty.bytes() == 1
                && step >= execution
                && start % execution <= platform.max_byte_offset),
        "a narrower destination has the stride and alignment of the execution type",
    )
}

fn check_immediate(platform: &Platform, alu: &Alu, index: usize, ty: Type) -> Result {
    let arity = alu.op.arity();
    if arity == 3 && platform.has_general_ternaries {
        let fits = index != 1 && ty.bytes() == 2 && !ty.is_packed();
        return require(fits, "of three sources, the first or the last may be a 16-bit immediate");
    }
    require(arity < 3 && index == arity - 1, "an immediate is the last of one or two sources")?;
    require(ty.bytes() > 1, "there are no byte immediates")?;
    require(ty.bytes() < 8 || arity == 1, "a 64-bit immediate is the only source")?;
    require(
        !ty.is_packed() || !matches!(alu.destination.place, Place::Grf(start) if start % 16 != 0),
        "a packed immediate needs a destination at a multiple of 16 bytes",
    )
}

fn check_ternary_region(place: Place, region: Region, index: usize) -> Result {
    require(!matches!(place, Place::Indirect { .. }), "three sources are direct")?;
    let Region { vertical, horizontal, .. } = region;
    let is_encodable = match vertical {
        Some(stride @ (0 | 1 | 2 | 4)) if index == 2 => region == Region::ternary(stride, 0),
        Some(stride @ (0 | 1 | 4 | 8)) if index < 2 => {
            region == Region::ternary(stride, horizontal)
                && (horizontal == 0 || stride > horizontal)
        }
        _ => false,
    };
    require(is_encodable, "the width of one of three sources follows from its strides")
}

fn check_ternary_source(place: Place, region: Region, ty: Type, count: usize) -> Result {
    let Place::Grf(start) = place else {
        return Err(Violation("three sources lie in general registers"));
    };
    require(TERNARY_TYPES.contains(&ty), "three sources are floating-point or dwords")?;
    if region == Region::SCALAR {
        require(ty != Type::DF || count <= 2, "three sources cannot broadcast a double")
    } else {
        require(
            region == Region::PACKED && start % 16 == 0,
            "three sources are scalar, or packed at a multiple of 16 bytes",
        )
    }
}

fn check_region(place: Place, region: Region, count: usize) -> Result {
    let Region { vertical, width, horizontal } = region;
    require(
        matches!(vertical, None | Some(0 | 1 | 2 | 4 | 8 | 16 | 32))
            && matches!(width, 1 | 2 | 4 | 8 | 16)
            && matches!(horizontal, 0 | 1 | 2 | 4),
        "a region's strides and width are small powers of two",
    )?;
    require(usize::from(width) <= count, "a region is no wider than the execution size")?;
    require(width > 1 || horizontal == 0, "a region of width 1 has horizontal stride 0")?;
    let Some(vertical) = vertical else {
        return require(
            matches!(place, Place::Indirect { address, .. }
                if usize::from(address) + count / usize::from(width) <= 16),
            "an address per row takes words of a0, which has 16",
        );
    };
    require(count > 1 || vertical == 0, "a scalar instruction reads the region <0;1,0>")?;
    require(
        usize::from(width) != count || horizontal == 0 || vertical == width * horizontal,
        "a region of one row has the vertical stride width * horizontal",
    )?;
    require(vertical > 0 || horizontal > 0 || width == 1, "a broadcast has width 1")
}

/// `first` and `last` are the offsets of an operand's outermost elements.
fn check_footprint(platform: &Platform, first: usize, last: usize, ty: Type) -> Result {
    let size = platform.register_bytes;
    require(first.is_multiple_of(ty.bytes()), "an operand is aligned to its type")?;
    require(last / size < platform.max_registers, "an operand lies within the register file")?;
    require(last / size - first / size < 2, "an operand spans at most two registers")
}

fn check_rows(
    platform: &Platform,
    region: Region,
    count: usize,
    byte: impl Fn(usize) -> usize,
) -> Result {
    let width = usize::from(region.width).min(count);
    let register = |channel| byte(channel) / platform.register_bytes;
    require(
        (0..count).step_by(width).all(|row| register(row) == register(row + width - 1)),
        "a row of a region lies within one register",
    )
}

fn check_send(platform: &Platform, send: &Send, count: u8) -> Result {
    require(count <= platform.message_channels, "a message has too many channels")?;
    require(
        match send.extended {
            Extended::Immediate(bits) => bits == 0 || platform.encoding.syntax == Syntax::Xe,
            Extended::Register { .. } => {
                platform.encoding.syntax == Syntax::Xe
                    && !(platform.has_lsc_offsets && send.unit == Unit::Global)
            }
            Extended::SurfaceState { offset, .. } => {
                platform.has_lsc && (offset == 0 || platform.has_lsc_offsets)
            }
        },
        "this generation lacks the form of extended descriptor",
    )?;
    let descriptor = send.resolve(|_| 0);
    let run = |first: u8, length: usize| usize::from(first)..usize::from(first) + length;
    let overlap = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start) < a.end.min(b.end);
    let payload = run(send.payload, descriptor.payload_length());
    let response = send.response.map_or(0..0, |first| run(first, descriptor.response_length()));
    let tail = match send.tail {
        Tail::Split { register, .. } => run(register, descriptor.tail_length.into()),
        Tail::Joined(_) => 0..0,
    };
    require(
        [&payload, &tail, &response]
            .iter()
            .all(|registers| registers.end <= platform.max_registers),
        "a message lies within the register file",
    )?;
    require(
        !overlap(&payload, &tail) || platform.encoding.syntax == Syntax::Xe,
        "the two payloads of a split send do not overlap",
    )?;
    require(
        response.end < GRF_COUNT || platform.has_lsc || !overlap(&payload, &response),
        "a reply that overlaps its payload stays out of r127",
    )?;
    require(
        !send.end_of_thread || send.payload >= END_OF_THREAD_REGISTER,
        "a thread's last message comes from r112 or above",
    )
}
