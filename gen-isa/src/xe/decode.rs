//! Bits to instructions.

use super::fields::*;
use super::waits;
use crate::*;

type Result<T> = std::result::Result<T, DecodeError>;

#[derive(Clone, Copy)]
struct Reader<'a> {
    platform: &'a Platform,
    layout: &'a Layout,
    word: Word,
}

pub fn decode(platform: &Platform, word: Word) -> Result<Instruction> {
    let layout = layout(platform);
    let log = word.get(layout.channels_log2);
    let count = known("execution size", log, |log| (log <= 5).then(|| 1 << log))?;
    let first = layout.channel_group * word.get(layout.first_channel) as u8;
    let invert = word.is_set(PREDICATE_INVERT);
    let mode = word.optional("predicate", layout.predicate, |code| {
        PredicateMode::from_code(if code > 1 { layout.predicate_base + code } else { code })
    })?;
    let mut instruction = Instruction {
        channels: Channels { count, first, no_mask: word.is_set(NO_MASK) },
        predicate: mode.map(|mode| Predicate { mode, invert }),
        flag: Flag(word.get(layout.flag) as u8),
        hints: Hints {
            atomic: word.is_set(ATOMIC),
            breakpoint: word.is_set(BREAKPOINT),
            serialize: word.get(OPCODE) == OPCODE_SEND && word.is_set(WRITE_ACCUMULATOR),
            ..Hints::default()
        },
        waits: Waits::NONE,
        operation: Reader { platform, layout, word }.operation()?,
    };
    let code = word.get(layout.waits);
    instruction.waits =
        known("dependency", code, |code| waits::decode(platform, &instruction, code))?;
    Ok(instruction)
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

fn ty(code: u32, types: &[Type]) -> Result<Type> {
    known("type", code, |code| types.iter().copied().find(|&ty| type_code(ty) == code))
}

impl Reader<'_> {
    fn operation(self) -> Result<Operation> {
        let (word, code) = (self.word, operation_code(self.word));
        if let Some(op) = BranchOp::from_code(code) {
            if !word.is_set(self.layout.sources[0].is_immediate) {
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
            return self.jump(op).map(Operation::Jump);
        }
        if let Some(op) = MacroOp::from_code(code) {
            return self.macro_step(op).map(Operation::Macro);
        }
        match word.get(OPCODE) {
            OPCODE_SEND => self.send().map(Operation::Send),
            OPCODE_DPAS | OPCODE_DPASW => self.dpas().map(Operation::Dpas),
            OPCODE_SYNC => self.synchronize(),
            OPCODE_NOP => Ok(Operation::Nop),
            opcode => {
                self.alu(known("opcode", opcode, |_| AluOp::from_code(code))?).map(Operation::Alu)
            }
        }
    }

    fn register(self, fields: &RegisterFields) -> Result<Place> {
        let code = self.word.get(fields.register);
        let byte = fields.odd.join(self.word, self.word.get(fields.byte) as i32) as u8;
        if self.word.is_set(fields.is_general) {
            return Ok(Place::Grf(
                code as u16 * self.platform.register_bytes as u16 + u16::from(byte),
            ));
        }
        let kind = known("architecture register", code, |code| Arf::from_code(code >> 4))?;
        Ok(Place::Arf { kind, number: code as u8 & 0xF, byte })
    }

    /// An operand that is whole general registers, or null.
    fn general(self, fields: &RegisterFields) -> Option<u8> {
        self.word.is_set(fields.is_general).then(|| self.word.get(fields.register) as u8)
    }

    fn place(self, fields: &PlaceFields) -> Result<Place> {
        if !self.word.is_set(fields.indirect) {
            return self.register(&fields.direct);
        }
        let offset = fields.direct.odd.join(self.word, self.word.signed(fields.offset)) as i16;
        Ok(Place::Indirect { address: self.word.get(fields.address) as u8, offset })
    }

    fn source(self, fields: &SourceFields) -> Result<Source> {
        let (word, code) = (self.word, self.word.get(fields.place.ty));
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
            place: self.place(&fields.place)?,
            region: word.region(&fields.region)?,
            ty: ty(code, &REGISTER_TYPES)?,
            negate: word.is_set(fields.negate),
            absolute: word.is_set(fields.absolute),
        })
    }

    fn ternary_type(self, field: Field) -> Result<Type> {
        ty(self.word.gather(&[field, ternary::IS_FLOAT]) as u32, &REGISTER_TYPES)
    }

    fn ternary_source(self, fields: &ternary::SourceFields, has_modifiers: bool) -> Result<Source> {
        let (word, ty) = (self.word, self.ternary_type(fields.ty)?);
        if fields.is_immediate.is_some_and(|field| word.is_set(field)) {
            return Ok(Source::Immediate { ty, bits: word.wide(fields.immediate) });
        }
        let horizontal = stride(word.get(fields.horizontal));
        let region = match fields.vertical {
            [] => Region::ternary(horizontal, 0),
            code => {
                Region::ternary(ternary::VERTICAL_STRIDES[word.gather(code) as usize], horizontal)
            }
        };
        let [negate, absolute] =
            [fields.negate, fields.absolute].map(|field| has_modifiers && word.is_set(field));
        Ok(Source::Register { place: self.register(&fields.direct)?, region, ty, negate, absolute })
    }

    fn alu(self, op: AluOp) -> Result<Alu> {
        let (Self { word, layout, .. }, mut sources) = (self, [Source::NULL; 3]);
        let destination = if op.arity() == 3 {
            for (source, fields) in sources.iter_mut().zip(&layout.ternary) {
                *source = self.ternary_source(fields, op != AluOp::Bfn)?;
            }
            Destination {
                place: self.register(&layout.destination.direct)?,
                stride: 1 << word.get(ternary::DESTINATION_IS_STRIDED),
                ty: self.ternary_type(ternary::DESTINATION_TYPE)?,
            }
        } else {
            for (place, fields) in sources[..op.arity()].iter_mut().zip(&layout.sources) {
                *place = self.source(fields)?;
            }
            Destination {
                place: self.place(&layout.destination)?,
                stride: stride(word.get(DESTINATION_STRIDE)),
                ty: ty(word.get(layout.destination.ty), &REGISTER_TYPES)?,
            }
        };
        let has_wide_immediate =
            op.arity() < 3 && matches!(sources[0], Source::Immediate { ty, .. } if ty.bytes() == 8);
        Ok(Alu {
            op,
            saturate: word.is_set(SATURATE),
            write_accumulator: match self.platform.has_accumulator_control {
                true => word.is_set(WRITE_ACCUMULATOR),
                false => matches!(op, AluOp::Mach | AluOp::Addc | AluOp::Subb),
            },
            condition: match op {
                AluOp::Bfn => bfn::CONDITIONS[word.get(bfn::CONDITION) as usize],
                _ if op.is_math() || has_wide_immediate => None,
                _ => word.optional("condition", FUNCTION, Condition::from_code)?,
            },
            truth_table: if op == AluOp::Bfn { word.gather(&bfn::TRUTH_TABLE) as u8 } else { 0 },
            destination,
            sources,
        })
    }

    fn macro_step(self, op: MacroOp) -> Result<Macro> {
        let Self { word, layout, .. } = self;
        let operand = |fields: &RegisterFields, negate: Option<Field>| MacroOperand {
            register: word.get(fields.register) as u8,
            extension: Some(word.get(fields.byte) as u8).filter(|&number| number < NO_EXTENSION),
            negate: negate.is_some_and(|field| word.is_set(field)),
        };
        let mut sources = [MacroOperand::default(); 3];
        for (index, source) in sources[..op.arity()].iter_mut().enumerate() {
            *source = match op {
                MacroOp::Madm => {
                    operand(&layout.ternary[index].direct, Some(layout.ternary[index].negate))
                }
                _ => {
                    operand(&layout.sources[index].place.direct, Some(layout.sources[index].negate))
                }
            };
        }
        let ty = ty(word.get(layout.destination.ty), &REGISTER_TYPES)?;
        Ok(Macro { op, ty, destination: operand(&layout.destination.direct, None), sources })
    }

    fn dpas(self) -> Result<Dpas> {
        let (word, [addend, b, a]) = (self.word, &self.layout.ternary);
        let precision = |fields: &[Field]| {
            known("precision", word.gather(fields) as u32, |code| {
                dpas::CODES
                    .iter()
                    .find(|(_, one)| *one == code.into())
                    .map(|&(precision, _)| precision)
            })
        };
        let elsewhere =
            || DecodeError::Unsupported("a matrix that does not start a general register");
        let whole = |fields: &RegisterFields| match word.is_set(fields.byte) {
            true => Err(elsewhere()),
            false => Ok(self.general(fields)),
        };
        let Place::Grf(start) = self.register(&a.direct)? else { return Err(elsewhere()) };
        Ok(Dpas {
            shares_rows: word.get(OPCODE) == OPCODE_DPASW,
            depth: 1 << word.get(dpas::DEPTH_LOG2),
            rows: 1 + word.get(dpas::ROWS) as u8,
            destination: (
                whole(&self.layout.destination.direct)?.ok_or_else(elsewhere)?,
                self.ternary_type(ternary::DESTINATION_TYPE)?,
            ),
            addend: (whole(&addend.direct)?, self.ternary_type(addend.ty)?),
            b: (whole(&b.direct)?.ok_or_else(elsewhere)?, precision(&dpas::PRECISIONS[0])?),
            a: (start, precision(&dpas::PRECISIONS[1])?),
        })
    }

    fn jump(self, op: JumpOp) -> Result<Jump> {
        let source = &self.layout.sources[0];
        let operand = || self.register(&source.place.direct);
        let offset = self.word.get(IMMEDIATE) as i32;
        let mut jump = match op {
            JumpOp::Return => return Ok(Jump::ret(operand()?)),
            JumpOp::Jmpi => Jump::jmpi(offset),
            _ => Jump { op, ..Jump::call(self.register(&self.layout.destination.direct)?, offset) },
        };
        if !self.word.is_set(source.is_immediate) {
            jump.target = Source::new(operand()?, Region::SCALAR, Type::D);
        }
        Ok(jump)
    }

    fn send(self) -> Result<Send> {
        use send::*;
        let Self { platform, layout, word } = self;
        let unit = known("shared unit", word.get(FUNCTION), Unit::from_code)?;
        let dword = word.get(EXTENDED_DWORD) as u8;
        let extended = if !word.is_set(EXTENDED_INDIRECT) {
            Extended::Immediate((word.gather(&EXTENDED) as u32) << 11)
        } else if platform.has_lsc_offsets && unit == Unit::Global {
            Extended::SurfaceState { dword, offset: (word.gather(&OFFSET) as i32) << 15 >> 15 }
        } else if word.is_set(IS_SURFACE_STATE) {
            Extended::SurfaceState { dword, offset: 0 }
        } else {
            Extended::Register { dword }
        };
        let length = word.get(TAIL_LENGTH) as u8;
        let [payload, tail] =
            layout.sources.each_ref().map(|source| self.general(&source.place.direct));
        Ok(Send {
            response: self.general(&layout.destination.direct),
            response_type: Type::UD,
            payload: payload.ok_or(DecodeError::Unsupported("a message without a payload"))?,
            tail: tail.map_or(Tail::Joined(Type::UD), |register| Tail::Split { register, length }),
            unit,
            descriptor: (!word.is_set(DESCRIPTOR_INDIRECT))
                .then(|| word.gather(&DESCRIPTOR) as u32),
            extended,
            end_of_thread: word.is_set(END_OF_THREAD),
        })
    }

    fn synchronize(self) -> Result<Operation> {
        let (word, source) = (self.word, &self.layout.sources[0]);
        let tokens = word.is_set(source.is_immediate).then(|| word.get(IMMEDIATE));
        let has_register = word.is_set(source.place.direct.is_general)
            || word.is_set(source.place.direct.register);
        if word.get(FUNCTION) == sync::BARRIER && tokens.map_or(has_register, |number| number != 0)
        {
            return Ok(Operation::Sync(Synchronize::Barrier(self.source(source)?)));
        }
        known("kind of sync", word.get(FUNCTION), |function| match function {
            sync::NOP => Some(Operation::Sync(Synchronize::Nop)),
            sync::SOURCES => Some(Operation::Sync(Synchronize::Sources(tokens))),
            sync::DESTINATIONS => Some(Operation::Sync(Synchronize::Destinations(tokens))),
            sync::BARRIER => Some(Operation::Wait),
            _ => None,
        })
    }
}
