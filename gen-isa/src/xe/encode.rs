//! Instructions to bits. They must have passed [`Platform::check`].

use super::fields::*;
use crate::*;

pub fn encode(instruction: &Instruction) -> Word {
    let Instruction { channels, predicate, flag, hints, waits, operation } = *instruction;
    let word = &mut Word::default();
    word.set(WAITS, waits_code(waits));
    word.set(CHANNELS_LOG2, channels.count.ilog2());
    word.set(FIRST_CHANNEL, channels.first / 4);
    word.set(NO_MASK, channels.no_mask);
    word.set(FLAG, flag.0);
    if let Some(Predicate { mode, invert }) = predicate {
        word.set(PREDICATE, mode as u32);
        word.set(PREDICATE_INVERT, invert);
    }
    word.set(ATOMIC, hints.atomic);
    word.set(BREAKPOINT, hints.breakpoint);
    match &operation {
        Operation::Alu(alu) => put_alu(word, alu),
        Operation::Macro(_) | Operation::Dpas(_) => unreachable!("the checker refuses math macros"),
        Operation::Send(send) => put_send(word, send),
        Operation::Branch(branch) => put_branch(word, branch),
        Operation::Jump(jump) => put_jump(word, jump),
        Operation::Wait => put_sync(word, sync::BARRIER, None),
        Operation::Sync(Synchronize::Nop) => put_sync(word, sync::NOP, None),
        Operation::Sync(Synchronize::Sources(tokens)) => put_sync(word, sync::SOURCES, *tokens),
        Operation::Sync(Synchronize::Destinations(tokens)) => {
            put_sync(word, sync::DESTINATIONS, *tokens);
        }
        Operation::Nop => word.set(OPCODE, OPCODE_NOP),
    }
    *word
}

fn waits_code(Waits { distance, token, .. }: Waits) -> u32 {
    let Some((wait, number)) = token else { return distance.into() };
    let kind = match wait {
        _ if distance > 0 => token::WITH_DISTANCE + u32::from(distance),
        TokenUse::Take => token::TAKE,
        TokenUse::Sources => token::SOURCES,
        TokenUse::Destination => token::DESTINATION,
    };
    kind << 4 | u32::from(number)
}

fn put_register(word: &mut Word, fields: &RegisterFields, place: Place) {
    match place {
        Place::Grf(byte) => {
            word.set(fields.is_general, true);
            word.scatter(&[fields.byte, fields.register], byte.into());
        }
        Place::Arf { kind, number, byte } => {
            word.set(fields.register, (kind as u8) << 4 | number);
            word.set(fields.byte, byte);
        }
        Place::Indirect { .. } => unreachable!("the checker keeps this operand direct"),
    }
}

fn put_place(word: &mut Word, fields: &PlaceFields, place: Place, ty: Type) {
    word.set(fields.ty, type_code(ty));
    let Place::Indirect { address, offset } = place else {
        return put_register(word, &fields.direct, place);
    };
    word.set(fields.indirect, true);
    word.set(fields.address, address);
    word.set(fields.offset, offset as u16);
}

fn put_source(word: &mut Word, fields: &SourceFields, source: Source) {
    match source {
        Source::Register { place, region, ty, negate, absolute } => {
            put_place(word, &fields.place, place, ty);
            word.set(fields.negate, negate);
            word.set(fields.absolute, absolute);
            word.set_region(&fields.region, region);
        }
        Source::Immediate { ty, bits } => {
            word.set(fields.is_immediate, true);
            word.set(fields.place.ty, type_code(ty));
            match ty {
                Type::UW | Type::W | Type::HF => word.set(IMMEDIATE, bits << 16 | bits),
                Type::UQ | Type::Q | Type::DF => word.scatter(&[IMMEDIATE, UIP], bits),
                _ => word.set(IMMEDIATE, bits),
            }
        }
    }
}

fn put_alu(word: &mut Word, alu: &Alu) {
    match alu.op as u32 {
        code @ MATH_BASE.. => {
            word.set(OPCODE, OPCODE_MATH);
            word.set(FUNCTION, code - MATH_BASE);
        }
        code @ 0..0x20 => word.set(OPCODE, LOGIC_BASE + code),
        code => word.set(OPCODE, code),
    }
    word.set(SATURATE, alu.saturate);
    word.set(WRITE_ACCUMULATOR, alu.write_accumulator);
    if let Some(condition) = alu.condition {
        word.set(FUNCTION, condition as u32);
    }
    let Destination { place, stride, ty } = alu.destination;
    put_place(word, &DESTINATION, place, ty);
    if alu.op.arity() == 3 {
        word.set(ternary::DESTINATION_IS_STRIDED, stride == 2);
        for (fields, source) in ternary::SOURCES.iter().zip(alu.sources) {
            put_ternary_source(word, fields, source);
        }
    } else {
        word.set(DESTINATION_STRIDE, stride_code(stride));
        for (fields, &source) in SOURCES.iter().zip(alu.sources()) {
            put_source(word, fields, source);
        }
    }
}

fn put_ternary_source(word: &mut Word, fields: &ternary::SourceFields, source: Source) {
    word.set(fields.ty, type_code(source.ty()));
    match source {
        Source::Immediate { bits, .. } => {
            word.scatter(fields.is_immediate.as_slice(), 1);
            word.set(fields.immediate, bits);
        }
        Source::Register { place, region, negate, absolute, .. } => {
            put_register(word, &fields.direct, place);
            word.set(fields.negate, negate);
            word.set(fields.absolute, absolute);
            let vertical = region.vertical.unwrap_or(0);
            let code = ternary::VERTICAL_STRIDES.iter().position(|&stride| stride == vertical);
            word.scatter(fields.vertical, code.unwrap_or(0) as u64);
            let stride = if fields.vertical.is_empty() { vertical } else { region.horizontal };
            word.set(fields.horizontal, stride_code(stride));
        }
    }
}

fn put_send(word: &mut Word, message: &Send) {
    use send::*;
    word.set(OPCODE, OPCODE_SEND);
    word.set(FUNCTION, message.unit as u32);
    put_register(word, &DESTINATION.direct, message.response.map_or(Place::NULL, Place::register));
    put_register(word, &SOURCES[0].place.direct, Place::register(message.payload));
    if let Tail::Split { register, length } = message.tail {
        put_register(word, &SOURCES[1].place.direct, Place::register(register));
        word.set(TAIL_LENGTH, length);
    }
    word.set(DESCRIPTOR_INDIRECT, message.descriptor.is_none());
    word.scatter(&DESCRIPTOR, message.descriptor.unwrap_or(0).into());
    word.set(END_OF_THREAD, message.end_of_thread);
}

fn put_branch(word: &mut Word, branch: &Branch) {
    word.set(OPCODE, branch.op as u32);
    word.set(WRITE_ACCUMULATOR, branch.branch_control);
    word.set(SOURCES[0].is_immediate, true);
    word.set(IMMEDIATE, branch.jip as u32);
    word.set(SOURCES[1].is_immediate, branch.op.has_uip());
    word.set(UIP, branch.uip as u32);
}

fn put_jump(word: &mut Word, jump: &Jump) {
    word.set(OPCODE, jump.op as u32);
    if jump.is_call() {
        put_register(word, &DESTINATION.direct, jump.link.place);
    }
    match if jump.op == JumpOp::Return { jump.origin } else { jump.target } {
        Source::Register { place, .. } => put_register(word, &SOURCES[0].place.direct, place),
        Source::Immediate { bits, .. } => {
            word.set(SOURCES[0].is_immediate, true);
            word.set(IMMEDIATE, bits);
        }
    }
}

fn put_sync(word: &mut Word, function: u32, tokens: Option<u32>) {
    word.set(OPCODE, OPCODE_SYNC);
    word.set(FUNCTION, function);
    word.set(DESTINATION_STRIDE, stride_code(1));
    if let Some(tokens) = tokens {
        put_source(word, &SOURCES[0], Source::Immediate { ty: Type::UD, bits: tokens.into() });
    }
}
