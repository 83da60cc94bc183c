//! Instructions to bits. They must have passed [`Platform::check`].

use super::fields::*;
use crate::*;

pub fn encode(instruction: &Instruction) -> Word {
    let Instruction { channels, predicate, flag, hints, operation, .. } = *instruction;
    let mut word = Word::default();
    word.set(CHANNELS_LOG2, channels.count.ilog2());
    word.set(FIRST_CHANNEL, channels.first / 4);
    word.set(NO_MASK, channels.no_mask);
    word.set(FLAG, flag.0);
    if let Some(Predicate { mode, invert }) = predicate {
        word.set(PREDICATE, mode as u32);
        word.set(PREDICATE_INVERT, invert);
    }
    word.set(NO_DEPENDENCY_CLEAR, hints.no_dependency_clear);
    word.set(NO_DEPENDENCY_CHECK, hints.no_dependency_check);
    word.set(ATOMIC, hints.atomic);
    word.set(SWITCH, hints.switch);
    word.set(BREAKPOINT, hints.breakpoint);
    match &operation {
        Operation::Alu(alu) => word.put_alu(alu, channels),
        Operation::Macro(step) => word.put_macro_step(step),
        Operation::Send(send) => word.put_send(send),
        Operation::Branch(branch) => word.put_branch(branch),
        Operation::Jump(jump) => {
            word.set(OPCODE, jump.op as u32);
            word.put_destination(jump.link);
            word.put_source(0, jump.origin);
            word.put_source(1, jump.target);
        }
        Operation::Wait => {
            let notification = Place::arf(Arf::Notification);
            word.set(OPCODE, OPCODE_WAIT);
            word.put_destination(Destination::new(notification, Type::UD));
            word.put_source(0, Source::new(notification, Region::SCALAR, Type::UD));
        }
        Operation::Sync(_) | Operation::Dpas(_) => unreachable!("the checker refuses these"),
        Operation::Nop => word.set(OPCODE, OPCODE_NOP),
    }
    word
}

fn type_code(types: &[Type], ty: Type) -> u32 {
    types.iter().position(|&entry| entry == ty).expect("the checker refuses this type") as u32
}

fn extension_code(operand: MacroOperand) -> u32 {
    operand.extension.map_or(NO_EXTENSION, u32::from)
}

fn grf_byte(place: Place) -> u16 {
    match place {
        Place::Grf(byte) => byte,
        _ => unreachable!("the checker keeps three-source operands in general registers"),
    }
}

impl Word {
    fn put_opcode(&mut self, code: u32) {
        if code >= MATH_BASE {
            self.set(OPCODE, OPCODE_MATH);
            self.set(FUNCTION, code - MATH_BASE);
        } else {
            self.set(OPCODE, code);
        }
    }

    fn put_place(&mut self, fields: &PlaceFields, place: Place, ty: Type) {
        self.set(fields.ty, type_code(&REGISTER_TYPES, ty));
        match place {
            Place::Grf(byte) => {
                self.set(fields.file, FILE_GRF);
                self.scatter(&[fields.byte, fields.register], byte.into());
            }
            Place::Arf { kind, number, byte } => {
                self.set(fields.file, FILE_ARF);
                self.set(fields.register, (kind as u8) << 4 | number);
                self.set(fields.byte, byte);
            }
            Place::Indirect { address, offset } => {
                self.set(fields.file, FILE_GRF);
                self.set(fields.indirect, true);
                self.set(fields.address, address);
                self.scatter(&fields.offset, offset as u64);
            }
        }
    }

    fn put_destination(&mut self, Destination { place, stride, ty }: Destination) {
        self.put_place(&DESTINATION, place, ty);
        self.set(DESTINATION_STRIDE, stride_code(stride));
    }

    fn put_source(&mut self, index: usize, source: Source) {
        let fields = &SOURCES[index];
        match source {
            Source::Register { place, region, ty, negate, absolute } => {
                self.put_place(&fields.place, place, ty);
                self.set(fields.negate, negate);
                self.set(fields.absolute, absolute);
                self.set_region(&fields.region, region);
            }
            Source::Immediate { ty, bits } => {
                self.set(fields.place.file, FILE_IMMEDIATE);
                self.set(fields.place.ty, type_code(&IMMEDIATE_TYPES, ty));
                match ty {
                    Type::UW | Type::W | Type::HF => self.set(IMMEDIATE, bits << 16 | bits),
                    Type::UQ | Type::Q | Type::DF => self.set(IMMEDIATE_64, bits),
                    _ => self.set(IMMEDIATE, bits),
                }
            }
        }
    }

    fn put_alu(&mut self, alu: &Alu, channels: Channels) {
        self.put_opcode(alu.op as u32);
        self.set(SATURATE, alu.saturate);
        self.set(WRITE_ACCUMULATOR, alu.write_accumulator);
        if let Some(condition) = alu.condition {
            self.set(FUNCTION, condition as u32);
        }
        if alu.op.arity() == 3 {
            return self.put_ternary(alu, channels);
        }
        self.put_destination(alu.destination);
        for (index, &source) in alu.sources().iter().enumerate() {
            self.put_source(index, source);
        }
    }

    fn put_ternary_types(&mut self, destination: Type, sources: [Type; 3]) {
        self.set(ALIGN16, true);
        self.set(ternary::DESTINATION_TYPE, type_code(&ternary::TYPES, destination));
        self.set(ternary::SOURCE_TYPE, type_code(&ternary::TYPES, sources[0]));
        for (field, ty) in ternary::IS_HALF.into_iter().zip(&sources[1..]) {
            self.set(field, *ty == Type::HF);
        }
    }

    fn put_ternary(&mut self, alu: &Alu, channels: Channels) {
        use ternary::*;
        let ty = alu.destination.ty;
        self.put_ternary_types(ty, alu.sources.map(Source::ty));
        let mut byte = grf_byte(alu.destination.place);
        let mut write_mask = 0xF_u32;
        if channels.count == 1 {
            // There is no scalar form: a vector runs with one component enabled.
            let (count, one, unit) = match ty {
                Type::DF => (2_u32, 0b11, 4),
                _ => (4, 0b1, ty.bytes() as u16),
            };
            let component = byte / unit % 4;
            write_mask = one << component;
            byte -= component * unit;
            self.set(CHANNELS_LOG2, count.ilog2());
        }
        self.set(WRITE_MASK, write_mask);
        self.scatter(&[DESTINATION_DWORD, DESTINATION_REGISTER], (byte / 4).into());
        for (fields, source) in SOURCES.iter().zip(alu.sources) {
            let Source::Register { place, region, ty, negate, absolute } = source else {
                unreachable!("the checker refuses immediates among three sources");
            };
            let byte = grf_byte(place);
            let (byte, swizzle, replicate) = match (region == Region::SCALAR, ty) {
                (true, Type::DF) if byte % 16 == 8 => (byte - 8, SWIZZLE_ZWZW, false),
                (true, Type::DF) => (byte, SWIZZLE_XYXY, false),
                (scalar, _) => (byte, SWIZZLE_XYZW, scalar),
            };
            self.set(fields.swizzle, swizzle);
            self.set(fields.replicate, replicate);
            self.set(fields.negate, negate);
            self.set(fields.absolute, absolute);
            self.scatter(&[fields.upper_word, fields.dword, fields.register], (byte / 2).into());
        }
    }

    fn put_macro_step(&mut self, step: &Macro) {
        self.put_opcode(step.op as u32);
        if step.op == MacroOp::Madm {
            self.put_ternary_types(step.ty, [step.ty; 3]);
            self.set(ternary::DESTINATION_REGISTER, step.destination.register);
            self.set(ternary::WRITE_MASK, extension_code(step.destination));
            for (fields, source) in ternary::SOURCES.iter().zip(step.sources) {
                self.set(fields.register, source.register);
                self.set(fields.swizzle, extension_code(source));
                self.set(fields.negate, source.negate);
            }
            return;
        }
        self.set(ALIGN16, true);
        self.put_place(&DESTINATION, GEN9.register(step.destination.register), step.ty);
        self.set(DESTINATION.extension, extension_code(step.destination));
        for (fields, &source) in SOURCES.iter().zip(&step.sources[..step.op.arity()]) {
            self.put_place(&fields.place, GEN9.register(source.register), step.ty);
            self.set(fields.place.extension, extension_code(source));
            self.set(fields.negate, source.negate);
            self.set(fields.region.vertical, stride_code(16 / step.ty.bytes() as u8));
        }
    }

    fn put_send(&mut self, message: &Send) {
        use send::*;
        self.set(FUNCTION, message.unit as u32);
        let response = message.response.map_or(Place::NULL, |first| GEN9.register(first));
        self.put_place(&DESTINATION, response, message.response_type);
        match message.tail {
            Tail::Joined(ty) => {
                self.set(OPCODE, OPCODE_SEND);
                self.set(DESTINATION_STRIDE, stride_code(1));
                self.put_place(&SOURCES[0].place, GEN9.register(message.payload), ty);
                match message.descriptor {
                    Some(_) => self.set(SOURCES[1].place.file, FILE_IMMEDIATE),
                    None => self.put_place(&SOURCES[1].place, Place::arf(Arf::Address), Type::UD),
                }
            }
            Tail::Split { register, length } => {
                self.set(OPCODE, OPCODE_SENDS);
                self.set(SOURCES[0].place.register, message.payload);
                self.set(SPLIT_TAIL_IS_GRF, true);
                self.set(SPLIT_TAIL, register);
                self.set(SPLIT_TAIL_LENGTH, length);
                self.set(SPLIT_DESCRIPTOR_INDIRECT, message.descriptor.is_none());
            }
        }
        if let Some(descriptor) = message.descriptor {
            self.set(DESCRIPTOR, descriptor);
        }
        self.set(END_OF_THREAD, message.end_of_thread);
    }

    fn put_branch(&mut self, branch: &Branch) {
        self.set(OPCODE, branch.op as u32);
        self.set(WRITE_ACCUMULATOR, branch.branch_control);
        self.put_destination(Destination::new(Place::NULL, Type::UD));
        let jip = Source::Immediate { ty: Type::D, bits: u64::from(branch.jip as u32) };
        if branch.op.has_uip() {
            self.put_source(0, jip);
            self.set(UIP, branch.uip as u32);
        } else {
            self.put_source(1, jip);
        }
    }
}
