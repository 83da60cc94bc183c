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
        require(instruction.flag.0 < 4, "there are four flags")?;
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
                let registers = step.sources.iter().chain([&step.destination]);
                require(
                    usize::from(count) * step.ty.bytes() <= GRF_BYTES
                        && registers
                            .into_iter()
                            .all(|operand| usize::from(operand.register) < GRF_COUNT),
                    "an operand of a math macro is one general register",
                )
            }
            Operation::Dpas(_) => require(self.systolic.is_some(), "this generation has no dpas"),
            Operation::Jump(Jump { op: JumpOp::Jmpi, .. }) => {
                require(instruction.channels == Channels::SCALAR, "jmpi has one unmasked channel")
            }
            Operation::Jump(jump) => check_link(jump, instruction.channels),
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
    require(token.is_none_or(|(_, number)| number < scoreboard.tokens), "there is no such token")?;
    let ends = matches!(instruction.operation, Operation::Send(send) if send.end_of_thread);
    match token {
        Some((TokenUse::Take, _)) => {
            require(platform.needs_token(instruction), "only messages and math take tokens")
        }
        _ if platform.needs_token(instruction) && !ends => {
            Err(Violation("messages and math take a token"))
        }
        Some((wait, _)) => require(
            distance == 0 || (wait == TokenUse::Destination && !ends),
            "a distance goes only with a wait for a destination",
        ),
        None => Ok(()),
    }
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
                require(place != Place::NULL, "a source is not the null register")?;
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
                    check_footprint(byte(0), byte(count - 1), ty)?;
                    check_rows(region, count, byte)?;
                }
            }
        }
    }
    Ok(())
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
            require(platform.has_doubles || ty != Type::DF, "this generation has no doubles")?;
            require(
                platform.has_qwords || !matches!(ty, Type::Q | Type::UQ),
                "this generation has no 64-bit integers",
            )?;
        }
        require(
            alu.op.arity() < 3 || from.is_float() == to.is_float(),
            "three sources are not converted between integers and floating-point",
        )?;
        require(
            from.is_float() == alu.sources[0].ty().is_float() || alu.op == AluOp::Smov,
            "sources are all integers or all floating-point",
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
        Mach | Addc | Subb => {
            require(count <= 8, "the integer accumulator has eight channels")?;
            // Without that, `mach` gives the low half, on the generations that need it for this.
            let gives_low_half = alu.op == Mach && !platform.multiplies_dwords;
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
        Mov | Movi | Add | Mul | Mac | Add3 | Bfn | Dp4a | Macl => Ok(()),
    }
}

fn check_destination(platform: &Platform, alu: &Alu, count: usize) -> Result {
    let Destination { place, stride, ty } = alu.destination;
    require(matches!(stride, 1 | 2 | 4), "a destination's stride is 1, 2 or 4")?;
    let step = usize::from(stride) * ty.bytes();
    if alu.op.arity() == 3 && platform.has_general_ternaries {
        let is_aligned = match place {
            Place::Grf(start) => start % 8 == 0,
            Place::Arf { byte, .. } => byte % 8 == 0,
            Place::Indirect { .. } => false,
        };
        require(
            is_aligned && stride <= 2,
            "three sources need a direct destination of stride 1 or 2, at a multiple of 8 bytes",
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
    check_footprint(start, start + (count - 1) * step, ty)?;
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
    let packs_halves =
        ty == Type::HF && (stride == 2 || (stride == 1 && count <= 8 && start % 16 == 0));
    let execution = execution_bytes(alu);
    require(
        execution <= ty.bytes()
            || copies_bytes
            || packs_halves
            || (step == execution && start % execution == 0)
            || (ty.bytes() == 1 && step >= execution && start % execution <= 1),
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
fn check_footprint(first: usize, last: usize, ty: Type) -> Result {
    require(first.is_multiple_of(ty.bytes()), "an operand is aligned to its type")?;
    require(last / GRF_BYTES < GRF_COUNT, "an operand lies within the register file")?;
    require(last / GRF_BYTES - first / GRF_BYTES < 2, "an operand spans at most two registers")
}

fn check_rows(region: Region, count: usize, byte: impl Fn(usize) -> usize) -> Result {
    let width = usize::from(region.width).min(count);
    let register = |channel| byte(channel) / GRF_BYTES;
    require(
        (0..count).step_by(width).all(|row| register(row) == register(row + width - 1)),
        "a row of a region lies within one register",
    )
}

fn check_send(platform: &Platform, send: &Send, count: u8) -> Result {
    require(count <= 16, "a message has at most 16 channels")?;
    let descriptor = send.resolve(|_| 0);
    let run = |first: u8, length: usize| usize::from(first)..usize::from(first) + length;
    let overlap = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start) < a.end.min(b.end);
    let payload = run(send.payload, descriptor.payload_length());
    let response = send.response.map_or(0..0, |first| run(first, descriptor.response_length()));
    let tail = match send.tail {
        Tail::Split { register, length } => run(register, length.into()),
        Tail::Joined(_) => 0..0,
    };
    require(
        [&payload, &tail, &response].iter().all(|registers| registers.end <= GRF_COUNT),
        "a message lies within the register file",
    )?;
    require(
        !overlap(&payload, &tail) || platform.encoding.syntax == Syntax::Xe,
        "the two payloads of a split send do not overlap",
    )?;
    require(
        response.end < GRF_COUNT || !overlap(&payload, &response),
        "a reply that overlaps its payload stays out of r127",
    )?;
    require(
        !send.end_of_thread || send.payload >= END_OF_THREAD_REGISTER,
        "a thread's last message comes from r112 or above",
    )
}
