//! Bits to instructions.

use super::fields::*;
use crate::*;

type Result<T> = std::result::Result<T, DecodeError>;

pub fn decode(word: Word) -> Result<Instruction> {
    word.instruction()
}

fn macro_operand(register: u32, extension: u32, negate: bool) -> Result<MacroOperand> {
    let extension = known("exponent extension", extension, |code| match code {
        NO_EXTENSION => Some(None),
        0..NO_EXTENSION => Some(Some(code as u8)),
        _ => None,
    })?;
    Ok(MacroOperand { register: register as u8, extension, negate })
}

impl Word {
    fn instruction(self) -> Result<Instruction> {
        let count =
            known("execution size", self.get(CHANNELS_LOG2), |log| (log <= 5).then(|| 1 << log))?;
        let mut channels = Channels {
            count,
            first: 4 * self.get(FIRST_CHANNEL) as u8,
            no_mask: self.is_set(NO_MASK),
        };
        let invert = self.is_set(PREDICATE_INVERT);
        let mode = self.optional("predicate", PREDICATE, PredicateMode::from_code)?;
        Ok(Instruction {
            operation: self.operation(&mut channels)?,
            channels,
            predicate: mode.map(|mode| Predicate { mode, invert }),
            waits: Waits::NONE,
            flag: Flag(self.get(FLAG) as u8),
            hints: Hints {
                serialize: false,
                no_dependency_clear: self.is_set(NO_DEPENDENCY_CLEAR),
                no_dependency_check: self.is_set(NO_DEPENDENCY_CHECK),
                atomic: self.is_set(ATOMIC),
                switch: self.is_set(SWITCH),
                breakpoint: self.is_set(BREAKPOINT),
            },
        })
    }

    fn operation(self, channels: &mut Channels) -> Result<Operation> {
        let code = match self.get(OPCODE) {
            OPCODE_MATH => MATH_BASE + self.get(FUNCTION),
            code => code,
        };
        if let Some(op) = MacroOp::from_code(code) {
            return self.macro_step(op).map(Operation::Macro);
        }
        if let Some(op) = BranchOp::from_code(code) {
            return Ok(Operation::Branch(Branch {
                op,
                jip: self.get(IMMEDIATE) as i32,
                uip: if op.has_uip() { self.get(UIP) as i32 } else { 0 },
                branch_control: self.is_set(WRITE_ACCUMULATOR),
            }));
        }
        if let Some(op) = JumpOp::from_code(code) {
            let (link, origin, target) = (self.destination()?, self.source(0)?, self.source(1)?);
            return Ok(Operation::Jump(Jump { op, link, origin, target }));
        }
        match code {
            OPCODE_SEND | OPCODE_SENDS => self.send(code == OPCODE_SENDS).map(Operation::Send),
            OPCODE_WAIT => Ok(Operation::Wait),
            OPCODE_NOP => Ok(Operation::Nop),
            _ => self.alu(known("opcode", code, AluOp::from_code)?, channels).map(Operation::Alu),
        }
    }

    fn ty(self, field: Field, types: &[Type]) -> Result<Type> {
        known("type", self.get(field), |code| types.get(code as usize).copied())
    }

    fn place(self, fields: &PlaceFields) -> Result<Place> {
        match self.get(fields.file) {
            FILE_GRF if self.is_set(fields.indirect) => Ok(Place::Indirect {
                address: self.get(fields.address) as u8,
                offset: (self.gather(&fields.offset) as i16) << 6 >> 6,
            }),
            FILE_GRF => Ok(Place::Grf(self.gather(&[fields.byte, fields.register]) as u16)),
            FILE_ARF => {
                let code = self.get(fields.register);
                let kind = known("architecture register", code, |code| Arf::from_code(code >> 4))?;
                Ok(Place::Arf { kind, number: code as u8 & 0xF, byte: self.get(fields.byte) as u8 })
            }
            code => Err(DecodeError::Unknown { what: "register file", code }),
        }
    }

    fn destination(self) -> Result<Destination> {
        Ok(Destination {
            place: self.place(&DESTINATION)?,
            stride: stride(self.get(DESTINATION_STRIDE)),
            ty: self.ty(DESTINATION.ty, &REGISTER_TYPES)?,
        })
    }

    fn source(self, index: usize) -> Result<Source> {
        let fields = &SOURCES[index];
        if self.get(fields.place.file) == FILE_IMMEDIATE {
            let ty = self.ty(fields.place.ty, &IMMEDIATE_TYPES)?;
            let bits = match ty {
                Type::UW | Type::W | Type::HF => self.wide(IMMEDIATE) & 0xFFFF,
                Type::UQ | Type::Q | Type::DF => self.wide(IMMEDIATE_64),
                _ => self.wide(IMMEDIATE),
            };
            return Ok(Source::Immediate { ty, bits });
        }
        Ok(Source::Register {
            place: self.place(&fields.place)?,
            region: self.region(&fields.region)?,
            ty: self.ty(fields.place.ty, &REGISTER_TYPES)?,
            negate: self.is_set(fields.negate),
            absolute: self.is_set(fields.absolute),
        })
    }

    fn alu(self, op: AluOp, channels: &mut Channels) -> Result<Alu> {
        let mut sources = [Source::NULL; 3];
        let destination = if op.arity() == 3 {
            for (index, source) in sources.iter_mut().enumerate() {
                *source = self.ternary_source(index)?;
            }
            self.ternary_destination(channels)?
        } else if self.is_set(ALIGN16) {
            return Err(DecodeError::Unsupported("Align16 mode with fewer than three sources"));
        } else {
            for (index, source) in sources[..op.arity()].iter_mut().enumerate() {
                *source = self.source(index)?;
            }
            self.destination()?
        };
        Ok(Alu {
            truth_table: 0,
            op,
            saturate: self.is_set(SATURATE),
            write_accumulator: self.is_set(WRITE_ACCUMULATOR),
            condition: match op.is_math() {
                true => None,
                false => self.optional("condition", FUNCTION, Condition::from_code)?,
            },
            destination,
            sources,
        })
    }

    fn ternary_destination(self, channels: &mut Channels) -> Result<Destination> {
        use ternary::*;
        let ty = self.ty(DESTINATION_TYPE, &TYPES)?;
        let mut byte = 4 * self.gather(&[DESTINATION_DWORD, DESTINATION_REGISTER]) as u16;
        let mask = self.get(WRITE_MASK);
        if mask != 0xF {
            let unit = match (ty, channels.count, mask) {
                (Type::DF, 2, 0b0011 | 0b1100) => 4,
                (_, 4, 1 | 2 | 4 | 8) if ty != Type::DF => ty.bytes() as u16,
                _ => return Err(DecodeError::Unsupported("a partial write mask")),
            };
            byte += unit * mask.trailing_zeros() as u16;
            channels.count = 1;
        }
        Ok(Destination::new(Place::Grf(byte), ty))
    }

    fn ternary_source(self, index: usize) -> Result<Source> {
        use ternary::*;
        let fields = &SOURCES[index];
        let ty = match self.ty(SOURCE_TYPE, &TYPES)? {
            Type::F | Type::HF if index > 0 && self.is_set(IS_HALF[index - 1]) => Type::HF,
            Type::HF if index > 0 => Type::F,
            ty => ty,
        };
        let byte = 2 * self.gather(&[fields.upper_word, fields.dword, fields.register]) as u16;
        let (byte, region) = match (self.is_set(fields.replicate), self.get(fields.swizzle), ty) {
            (true, _, Type::DF) => return Err(DecodeError::Unsupported("a replicated double")),
            (true, ..) | (false, SWIZZLE_XYXY, Type::DF) => (byte, Region::SCALAR),
            (false, SWIZZLE_ZWZW, Type::DF) => (byte + 8, Region::SCALAR),
            (false, SWIZZLE_XYZW, _) => (byte, Region::PACKED),
            _ => return Err(DecodeError::Unsupported("a swizzle")),
        };
        let (negate, absolute) = (self.is_set(fields.negate), self.is_set(fields.absolute));
        Ok(Source::Register { place: Place::Grf(byte), region, ty, negate, absolute })
    }

    fn macro_step(self, op: MacroOp) -> Result<Macro> {
        let operand = |register, extension, negate: Option<Field>| {
            let negate = negate.is_some_and(|field| self.is_set(field));
            macro_operand(self.get(register), self.get(extension), negate)
        };
        let mut sources = [MacroOperand::default(); 3];
        let (ty, destination) = if op == MacroOp::Madm {
            use ternary::*;
            for (source, fields) in sources.iter_mut().zip(&SOURCES) {
                *source = operand(fields.register, fields.swizzle, Some(fields.negate))?;
            }
            (self.ty(DESTINATION_TYPE, &TYPES)?, operand(DESTINATION_REGISTER, WRITE_MASK, None)?)
        } else {
            for (source, fields) in sources[..op.arity()].iter_mut().zip(&SOURCES) {
                let PlaceFields { register, extension, .. } = fields.place;
                *source = operand(register, extension, Some(fields.negate))?;
            }
            let destination = operand(DESTINATION.register, DESTINATION.extension, None)?;
            (self.ty(DESTINATION.ty, &REGISTER_TYPES)?, destination)
        };
        Ok(Macro { op, ty, destination, sources })
    }

    fn send(self, split: bool) -> Result<Send> {
        use send::*;
        let (tail, immediate) = if split {
            if self.is_set(SPLIT_EXTENDED_INDIRECT) {
                return Err(DecodeError::Unsupported("an extended descriptor in a register"));
            }
            let (register, length) =
                (self.get(SPLIT_TAIL) as u8, self.get(SPLIT_TAIL_LENGTH) as u8);
            (Tail::Split { register, length }, !self.is_set(SPLIT_DESCRIPTOR_INDIRECT))
        } else {
            let ty = self.ty(SOURCES[0].place.ty, &REGISTER_TYPES)?;
            (Tail::Joined(ty), self.get(SOURCES[1].place.file) == FILE_IMMEDIATE)
        };
        let responds = self.is_set(RESPONSE_IS_GRF);
        Ok(Send {
            extended: Extended::NONE,
            response: responds.then(|| self.get(DESTINATION.register) as u8),
            response_type: self.ty(DESTINATION.ty, &REGISTER_TYPES)?,
            payload: self.get(SOURCES[0].place.register) as u8,
            tail,
            unit: known("shared unit", self.get(FUNCTION), Unit::from_code)?,
            descriptor: immediate.then(|| self.get(DESCRIPTOR)),
            end_of_thread: self.is_set(END_OF_THREAD),
        })
    }
}
