//! Bits to instructions.

use super::fields::*;
use crate::*;

type Result<T> = std::result::Result<T, DecodeError>;

pub fn decode(word: Word) -> Result<Instruction> {
    let count =
        known("execution size", word.get(CHANNELS_LOG2), |log| (log <= 5).then(|| 1 << log))?;
    let first = 4 * word.get(FIRST_CHANNEL) as u8;
    let invert = word.is_set(PREDICATE_INVERT);
    let mode = word.optional("predicate", PREDICATE, PredicateMode::from_code)?;
    let mut instruction = Instruction {
        channels: Channels { count, first, no_mask: word.is_set(NO_MASK) },
        predicate: mode.map(|mode| Predicate { mode, invert }),
        flag: Flag(word.get(FLAG) as u8),
        hints: Hints {
            atomic: word.is_set(ATOMIC),
            breakpoint: word.is_set(BREAKPOINT),
            ..Hints::default()
        },
        waits: Waits::NONE,
        operation: operation(word)?,
    };
    let needs_token = XE_LP.needs_token(&instruction);
    instruction.waits = known("dependency", word.get(WAITS), |code| waits(code, needs_token))?;
    Ok(instruction)
}

fn waits(code: u32, needs_token: bool) -> Option<Waits> {
    let (kind, number) = (code >> 4, code as u8 & 0xF);
    let (distance, wait) = match kind {
        0 if number <= MAX_DISTANCE => return Some(Waits { distance: number, ..Waits::NONE }),
        token::DESTINATION => (0, TokenUse::Destination),
        token::SOURCES => (0, TokenUse::Sources),
        token::TAKE => (0, TokenUse::Take),
        token::WITH_DISTANCE.. => (
            (kind - token::WITH_DISTANCE) as u8,
            if needs_token { TokenUse::Take } else { TokenUse::Destination },
        ),
        _ => return None,
    };
    Some(Waits { distance, token: Some((wait, number)), ..Waits::NONE })
}

/// The code that an operation has in [`AluOp`] and its like.
pub fn operation_code(word: Word) -> u32 {
    match word.get(OPCODE) {
        OPCODE_MATH => MATH_BASE + word.get(FUNCTION),
        code @ LOGIC_BASE.. => code - LOGIC_BASE,
        0..0x20 => 0,
        code => code,
    }
}

fn operation(word: Word) -> Result<Operation> {
    let code = operation_code(word);
    if let Some(op) = BranchOp::from_code(code) {
        if !word.is_set(SOURCES[0].is_immediate) {
            return Err(DecodeError::Unsupported("a branch to an address in a register"));
        }
        return Ok(Operation::Branch(Branch {
            op,
            jip: word.get(IMMEDIATE) as i32,
            uip: if op.has_uip() { word.get(UIP) as i32 } else { 0 },
            branch_control: word.is_set(WRITE_ACCUMULATOR),
        }));
    }
    if let Some(op) = JumpOp::from_code(code) {
        return jump(word, op).map(Operation::Jump);
    }
    match word.get(OPCODE) {
        OPCODE_SEND => send(word).map(Operation::Send),
        OPCODE_SYNC => synchronize(word),
        OPCODE_NOP => Ok(Operation::Nop),
        opcode => {
            alu(word, known("opcode", opcode, |_| AluOp::from_code(code))?).map(Operation::Alu)
        }
    }
}

fn ty(code: u32, types: &[Type]) -> Result<Type> {
    known("type", code, |code| types.iter().copied().find(|&ty| type_code(ty) == code))
}

fn register(word: Word, fields: &RegisterFields) -> Result<Place> {
    if word.is_set(fields.is_general) {
        return Ok(Place::Grf(word.gather(&[fields.byte, fields.register]) as u16));
    }
    let code = word.get(fields.register);
    let kind = known("architecture register", code, |code| Arf::from_code(code >> 4))?;
    Ok(Place::Arf { kind, number: code as u8 & 0xF, byte: word.get(fields.byte) as u8 })
}

fn place(word: Word, fields: &PlaceFields) -> Result<Place> {
    if !word.is_set(fields.indirect) {
        return register(word, &fields.direct);
    }
    let offset = (word.get(fields.offset) as i16) << 6 >> 6;
    Ok(Place::Indirect { address: word.get(fields.address) as u8, offset })
}

fn source(word: Word, fields: &SourceFields) -> Result<Source> {
    let code = word.get(fields.place.ty);
    if word.is_set(fields.is_immediate) {
        let ty = ty(code, &IMMEDIATE_TYPES)?;
        let bits = match ty {
            Type::UW | Type::W | Type::HF => word.wide(IMMEDIATE) & 0xFFFF,
            Type::UQ | Type::Q | Type::DF => word.gather(&[IMMEDIATE, UIP]),
            _ => word.wide(IMMEDIATE),
        };
        return Ok(Source::Immediate { ty, bits });
    }
    Ok(Source::Register {
        place: place(word, &fields.place)?,
        region: word.region(&fields.region)?,
        ty: ty(code, &REGISTER_TYPES)?,
        negate: word.is_set(fields.negate),
        absolute: word.is_set(fields.absolute),
    })
}

fn ternary_type(word: Word, field: Field) -> Result<Type> {
    ty(word.gather(&[field, ternary::IS_FLOAT]) as u32, &REGISTER_TYPES)
}

fn ternary_source(word: Word, fields: &ternary::SourceFields) -> Result<Source> {
    let ty = ternary_type(word, fields.ty)?;
    if fields.is_immediate.is_some_and(|field| word.is_set(field)) {
        return Ok(Source::Immediate { ty, bits: word.wide(fields.immediate) });
    }
    let horizontal = stride(word.get(fields.horizontal));
    let region = match fields.vertical {
        [] => Region::ternary(horizontal, 0),
        code => Region::ternary(ternary::VERTICAL_STRIDES[word.gather(code) as usize], horizontal),
    };
    let (negate, absolute) = (word.is_set(fields.negate), word.is_set(fields.absolute));
    Ok(Source::Register { place: register(word, &fields.direct)?, region, ty, negate, absolute })
}

fn alu(word: Word, op: AluOp) -> Result<Alu> {
    let mut sources = [Source::NULL; 3];
    let destination = if op.arity() == 3 {
        for (source, fields) in sources.iter_mut().zip(&ternary::SOURCES) {
            *source = ternary_source(word, fields)?;
        }
        Destination {
            place: register(word, &DESTINATION.direct)?,
            stride: 1 << word.get(ternary::DESTINATION_IS_STRIDED),
            ty: ternary_type(word, ternary::DESTINATION_TYPE)?,
        }
    } else {
        for (place, fields) in sources[..op.arity()].iter_mut().zip(&SOURCES) {
            *place = source(word, fields)?;
        }
        Destination {
            place: place(word, &DESTINATION)?,
            stride: stride(word.get(DESTINATION_STRIDE)),
            ty: ty(word.get(DESTINATION.ty), &REGISTER_TYPES)?,
        }
    };
    let has_wide_immediate = matches!(sources[0], Source::Immediate { ty, .. } if ty.bytes() == 8);
    Ok(Alu {
        truth_table: 0,
        op,
        saturate: word.is_set(SATURATE),
        write_accumulator: word.is_set(WRITE_ACCUMULATOR),
        condition: match op.is_math() || has_wide_immediate {
            true => None,
            false => word.optional("condition", FUNCTION, Condition::from_code)?,
        },
        destination,
        sources,
    })
}

fn jump(word: Word, op: JumpOp) -> Result<Jump> {
    let operand = || register(word, &SOURCES[0].place.direct);
    let offset = word.get(IMMEDIATE) as i32;
    let mut jump = match op {
        JumpOp::Return => return Ok(Jump::ret(operand()?)),
        JumpOp::Jmpi => Jump::jmpi(offset),
        _ => Jump { op, ..Jump::call(register(word, &DESTINATION.direct)?, offset) },
    };
    if !word.is_set(SOURCES[0].is_immediate) {
        jump.target = Source::new(operand()?, Region::SCALAR, Type::D);
    }
    Ok(jump)
}

fn send(word: Word) -> Result<Send> {
    use send::*;
    if word.is_set(EXTENDED_INDIRECT) || word.gather(&EXTENDED) != 0 {
        return Err(DecodeError::Unsupported("an extended descriptor with more than a length"));
    }
    let general = |fields: &RegisterFields| {
        word.is_set(fields.is_general).then(|| word.get(fields.register) as u8)
    };
    let length = word.get(TAIL_LENGTH) as u8;
    Ok(Send {
        extended: Extended::NONE,
        response: general(&DESTINATION.direct),
        response_type: Type::UD,
        payload: general(&SOURCES[0].place.direct)
            .ok_or(DecodeError::Unsupported("a message without a payload"))?,
        tail: general(&SOURCES[1].place.direct)
            .map_or(Tail::Joined(Type::UD), |register| Tail::Split { register, length }),
        unit: known("shared unit", word.get(FUNCTION), Unit::from_code)?,
        descriptor: (!word.is_set(DESCRIPTOR_INDIRECT)).then(|| word.gather(&DESCRIPTOR) as u32),
        end_of_thread: word.is_set(END_OF_THREAD),
    })
}

fn synchronize(word: Word) -> Result<Operation> {
    let tokens = word.is_set(SOURCES[0].is_immediate).then(|| word.get(IMMEDIATE));
    known("kind of sync", word.get(FUNCTION), |function| match function {
        sync::NOP => Some(Operation::Sync(Synchronize::Nop)),
        sync::SOURCES => Some(Operation::Sync(Synchronize::Sources(tokens))),
        sync::DESTINATIONS => Some(Operation::Sync(Synchronize::Destinations(tokens))),
        sync::BARRIER => Some(Operation::Wait),
        _ => None,
    })
}
