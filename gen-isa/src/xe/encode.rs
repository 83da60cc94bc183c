//! Instructions to bits. They must have passed [`Platform::check`].

use super::fields::*;
use super::waits;
use crate::*;

struct Writer<'a> {
    platform: &'a Platform,
    layout: &'a Layout,
    word: Word,
}

pub fn encode(platform: &Platform, instruction: &Instruction) -> Word {
    let Instruction { channels, predicate, flag, hints, waits, operation } = *instruction;
    let (layout, mut word) = (layout(platform), Word::default());
    let code = waits::encode(platform, instruction, waits);
    word.set(layout.waits, code.expect("the checker refuses waits that do not fit"));
    word.set(layout.channels_log2, channels.count.ilog2());
    word.set(layout.first_channel, channels.first / layout.channel_group);
    word.set(NO_MASK, channels.no_mask);
    word.set(layout.flag, flag.0);
    if let Some(Predicate { mode, invert }) = predicate {
        let base = if mode == PredicateMode::Own { 0 } else { layout.predicate_base };
        word.set(layout.predicate, mode as u32 - base);
        word.set(PREDICATE_INVERT, invert);
    }
    word.set(ATOMIC, hints.atomic);
    word.set(BREAKPOINT, hints.breakpoint);
    let mut writer = Writer { platform, layout, word };
    match &operation {
        Operation::Alu(alu) => writer.alu(alu),
        Operation::Macro(step) => writer.macro_step(step),
        Operation::Dpas(dpas) => writer.dpas(dpas),
        Operation::Send(send) => writer.send(send, hints.serialize),
        Operation::Branch(branch) => writer.branch(branch),
        Operation::Jump(jump) => writer.jump(jump),
        Operation::Wait => writer.sync(sync::BARRIER, platform.has_named_barriers.then_some(0)),
        Operation::Sync(Synchronize::Nop) => writer.sync(sync::NOP, None),
        Operation::Sync(Synchronize::Sources(tokens)) => writer.sync(sync::SOURCES, *tokens),
        Operation::Sync(Synchronize::Destinations(tokens)) => {
            writer.sync(sync::DESTINATIONS, *tokens)
        }
        Operation::Sync(Synchronize::Barrier(number)) => {
            writer.sync(sync::BARRIER, None);
            writer.source(&layout.sources[0], *number);
        }
        Operation::Nop => writer.word.set(OPCODE, OPCODE_NOP),
    }
    writer.word
}

impl Writer<'_> {
    /// `code` is that of [`AluOp`] and its like.
    fn opcode(&mut self, code: u32) {
        match code {
            MATH_BASE.. => {
                self.word.set(OPCODE, OPCODE_MATH);
                self.word.set(FUNCTION, code - MATH_BASE);
            }
            0..0x20 => self.word.set(OPCODE, LOGIC_BASE + code),
            _ => self.word.set(OPCODE, code),
        }
    }

    fn register(&mut self, fields: &RegisterFields, place: Place) {
        let size = self.platform.register_bytes as u16;
        let (number, byte) = match place {
            Place::Grf(start) => (start / size, start % size),
            Place::Arf { kind, number, byte } => {
                ((kind as u16) << 4 | u16::from(number), byte.into())
            }
            Place::Indirect { .. } => unreachable!("the checker keeps this operand direct"),
        };
        let rest = fields.odd.split(&mut self.word, byte);
        self.word.set(fields.is_general, matches!(place, Place::Grf(_)));
        self.word.set(fields.register, number);
        self.word.set(fields.byte, rest);
    }

    /// An operand that is whole general registers, or null.
    fn general(&mut self, fields: &RegisterFields, first: Option<u8>) {
        self.word.set(fields.is_general, first.is_some());
        self.word.set(fields.register, first.unwrap_or(0));
    }

    fn place(&mut self, fields: &PlaceFields, place: Place, ty: Type) {
        self.word.set(fields.ty, type_code(ty));
        let Place::Indirect { address, offset } = place else {
            return self.register(&fields.direct, place);
        };
        let rest = fields.direct.odd.split(&mut self.word, offset as u16);
        self.word.set(fields.indirect, true);
        self.word.set(fields.address, address);
        self.word.set(fields.offset, rest);
    }

    fn source(&mut self, fields: &SourceFields, source: Source) {
        match source {
            Source::Register { place, region, ty, negate, absolute } => {
                self.place(&fields.place, place, ty);
                self.word.set(fields.negate, negate);
                self.word.set(fields.absolute, absolute);
                self.word.set_region(&fields.region, region);
            }
            Source::Immediate { ty, bits } => {
                self.word.set(fields.is_immediate, true);
                self.word.set(fields.place.ty, type_code(ty));
                match ty {
                    Type::UW | Type::W | Type::HF => self.word.set(IMMEDIATE, bits << 16 | bits),
                    Type::UQ | Type::Q | Type::DF => self.word.scatter(&[IMMEDIATE, UIP], bits),
                    _ => self.word.set(IMMEDIATE, bits),
                }
            }
        }
    }

    fn operands(&mut self, destination: Destination, sources: &[Source]) {
        let (layout, Destination { place, stride, ty }) = (self.layout, destination);
        self.place(&layout.destination, place, ty);
        if sources.len() == 3 {
            self.word.set(ternary::DESTINATION_IS_STRIDED, stride == 2);
            for (fields, &source) in layout.ternary.iter().zip(sources) {
                self.ternary_source(fields, source);
            }
        } else {
            self.word.set(DESTINATION_STRIDE, stride_code(stride));
            for (fields, &source) in layout.sources.iter().zip(sources) {
                self.source(fields, source);
            }
        }
    }

    fn alu(&mut self, alu: &Alu) {
        self.opcode(alu.op as u32);
        self.word.set(SATURATE, alu.saturate);
        self.word
            .set(WRITE_ACCUMULATOR, alu.write_accumulator && self.platform.has_accumulator_control);
        self.operands(alu.destination, alu.sources());
        if alu.op == AluOp::Movi {
            // It has a second source, which is always null.
            self.source(&self.layout.sources[1], Source::NULL);
        }
        if alu.op == AluOp::Bfn {
            let code = bfn::CONDITIONS.iter().position(|&condition| condition == alu.condition);
            self.word.set(bfn::CONDITION, code.unwrap_or(0) as u64);
            self.word.scatter(&bfn::TRUTH_TABLE, alu.truth_table.into());
        } else if let Some(condition) = alu.condition {
            self.word.set(FUNCTION, condition as u32);
        }
    }

    fn ternary_source(&mut self, fields: &ternary::SourceFields, source: Source) {
        self.word.set(fields.ty, type_code(source.ty()));
        match source {
            Source::Immediate { bits, .. } => {
                self.word.scatter(fields.is_immediate.as_slice(), 1);
                self.word.set(fields.immediate, bits);
            }
            Source::Register { place, region, negate, absolute, .. } => {
                self.register(&fields.direct, place);
                self.word.set(fields.negate, negate);
                self.word.set(fields.absolute, absolute);
                let vertical = region.vertical.unwrap_or(0);
                let code = ternary::VERTICAL_STRIDES.iter().position(|&stride| stride == vertical);
                self.word.scatter(fields.vertical, code.unwrap_or(0) as u64);
                let stride = if fields.vertical.is_empty() { vertical } else { region.horizontal };
                self.word.set(fields.horizontal, stride_code(stride));
            }
        }
    }

    fn macro_step(&mut self, step: &Macro) {
        let (platform, layout, arity) = (self.platform, self.layout, step.op.arity());
        let sources = [0, 1, 2].map(|index| {
            let MacroOperand { register, negate, .. } = step.sources[index];
            let region =
                if arity == 3 && index < 2 { Region::PACKED } else { Region::new(1, 1, 0) };
            let place = platform.register(register);
            Source::Register { place, region, ty: step.ty, negate, absolute: false }
        });
        self.opcode(step.op as u32);
        let destination = Destination::new(platform.register(step.destination.register), step.ty);
        self.operands(destination, &sources[..arity]);
        let operands = [&step.destination].into_iter().chain(&step.sources[..arity]);
        let [first, second, third] = layout.ternary.each_ref().map(|fields| fields.direct.byte);
        for (operand, field) in operands.zip([layout.destination.direct.byte, first, second, third])
        {
            self.word.set(field, operand.extension.unwrap_or(NO_EXTENSION));
        }
    }

    fn dpas(&mut self, matrices: &Dpas) {
        let (destination, [addend, b, a]) = (&self.layout.destination, &self.layout.ternary);
        self.word.set(OPCODE, if matrices.shares_rows { OPCODE_DPASW } else { OPCODE_DPAS });
        self.word.set(dpas::DEPTH_LOG2, matrices.depth.ilog2());
        self.word.set(dpas::ROWS, matrices.rows - 1);
        self.general(&destination.direct, Some(matrices.destination.0));
        self.word.set(destination.ty, type_code(matrices.destination.1));
        self.general(&addend.direct, matrices.addend.0);
        self.word.set(addend.ty, type_code(matrices.addend.1));
        self.general(&b.direct, Some(matrices.b.0));
        self.register(&a.direct, Place::Grf(matrices.a.0));
        for (fields, precision) in dpas::PRECISIONS.iter().zip([matrices.b.1, matrices.a.1]) {
            let found = dpas::CODES.iter().find(|(one, _)| *one == precision);
            self.word.scatter(fields, found.map_or(0, |&(_, code)| code));
        }
    }

    fn send(&mut self, message: &Send, serialize: bool) {
        use send::*;
        let Layout { destination, sources, .. } = self.layout;
        self.word.set(OPCODE, OPCODE_SEND);
        self.word.set(FUNCTION, message.unit as u32);
        self.word.set(WRITE_ACCUMULATOR, serialize);
        self.general(&destination.direct, message.response);
        self.general(&sources[0].place.direct, Some(message.payload));
        if let Tail::Split { register, length } = message.tail {
            self.general(&sources[1].place.direct, Some(register));
            self.word.set(TAIL_LENGTH, length);
        }
        self.word.set(DESCRIPTOR_INDIRECT, message.descriptor.is_none());
        self.word.scatter(&DESCRIPTOR, message.descriptor.unwrap_or(0).into());
        self.word.set(END_OF_THREAD, message.end_of_thread);
        match message.extended {
            Extended::Immediate(bits) => return self.word.scatter(&EXTENDED, (bits >> 11).into()),
            Extended::Register { dword } => self.word.set(EXTENDED_DWORD, dword),
            Extended::SurfaceState { dword, offset } => {
                self.word.set(EXTENDED_DWORD, dword);
                match self.platform.has_lsc_offsets && message.unit == Unit::Global {
                    true => self.word.scatter(&OFFSET, offset as u64),
                    false => self.word.set(IS_SURFACE_STATE, true),
                }
            }
        }
        self.word.set(EXTENDED_INDIRECT, true);
    }

    fn branch(&mut self, branch: &Branch) {
        self.word.set(OPCODE, branch.op as u32);
        self.word.set(WRITE_ACCUMULATOR, branch.branch_control);
        self.word.set(self.layout.sources[0].is_immediate, true);
        self.word.set(IMMEDIATE, branch.jip as u32);
        self.word.set(self.layout.sources[1].is_immediate, branch.op.has_uip());
        self.word.set(UIP, branch.uip as u32);
    }

    fn jump(&mut self, jump: &Jump) {
        let Layout { destination, sources: [source, _], .. } = self.layout;
        self.word.set(OPCODE, jump.op as u32);
        if jump.is_call() {
            self.register(&destination.direct, jump.link.place);
        }
        match if jump.op == JumpOp::Return { jump.origin } else { jump.target } {
            Source::Register { place, .. } => self.register(&source.place.direct, place),
            Source::Immediate { bits, .. } => {
                self.word.set(source.is_immediate, true);
                self.word.set(IMMEDIATE, bits);
            }
        }
    }

    fn sync(&mut self, function: u32, operand: Option<u32>) {
        self.word.set(OPCODE, OPCODE_SYNC);
        self.word.set(FUNCTION, function);
        self.word.set(DESTINATION_STRIDE, stride_code(1));
        if let Some(bits) = operand {
            let source = Source::Immediate { ty: Type::UD, bits: bits.into() };
            self.source(&self.layout.sources[0], source);
        }
    }
}
