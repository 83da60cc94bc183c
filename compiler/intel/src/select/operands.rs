//! Where values are, and how to get them into the forms that instructions accept.

use super::InstSelector;
use crate::lower::Input;
use crate::machine::{
    Inst, Kind, Operand, Reg, RegData, SCALAR_BYTES, View, needs_aligned_regions,
};
use gen_isa::{AluOp, Channels, Condition, Type};
use smallvec::SmallVec;
use zeolite_abi::{GenInput, GenThreadInput};
use zeolite_ir::{self as ir, CastOp, Op, UnOp, Value};

pub fn integer_type(bytes: usize, signed: bool) -> Type {
    use Type::*;
    [[UB, B], [UW, W], [UD, D], [UQ, Q]][bytes.ilog2() as usize][usize::from(signed)]
}

pub fn machine_type(ty: ir::Type, signed: bool) -> Type {
    match ty {
        ir::Type::Bool => Type::D,
        ir::Type::F16 => Type::HF,
        ir::Type::F32 => Type::F,
        ir::Type::F64 => Type::DF,
        _ => integer_type(ty.bytes() as usize, signed),
    }
}

/// The integer type that copies a value's bits.
pub fn raw_type(ty: ir::Type) -> Type {
    integer_type(machine_type(ty, false).bytes(), false)
}

/// The bytes per channel of a value of this type.
pub fn slot(ty: Type) -> u8 {
    if ty == Type::HF { 2 } else { ty.bytes().max(4) as u8 }
}

/// The same number as an immediate of `bytes` bytes, if it fits.
pub fn shorten(operand: Operand, bytes: usize) -> Option<Operand> {
    let Operand::Immediate(ty, bits) = operand else { return None };
    let value = ty.integer(bits);
    let fitting = [ty.is_signed_integer(), false]
        .map(|signed| integer_type(bytes, signed))
        .into_iter()
        .find(|&short| !ty.is_float() && short.integer(value as u64) == value)?;
    Some(Operand::Immediate(fitting, value as u64 & fitting.mask()))
}

pub fn negated(operand: Operand) -> Operand {
    match operand {
        Operand::View(view) => View { negate: !view.negate, ..view }.into(),
        Operand::Immediate(ty, bits) if ty.is_float() => {
            Operand::Immediate(ty, bits ^ 1 << (8 * ty.bytes() - 1))
        }
        Operand::Immediate(ty, bits) => Operand::Immediate(ty, bits.wrapping_neg() & ty.mask()),
        Operand::Architecture(..) => unreachable!("no value lies in an architecture register"),
    }
}

impl InstSelector<'_> {
    pub(super) fn new_reg(&mut self, bytes: usize) -> Reg {
        let uniform = self.channels.no_mask;
        self.program.regs.push(RegData { bytes: bytes as u16, uniform, fixed: None })
    }

    /// Makes it at least this many whole registers.
    pub(super) fn grow(&mut self, reg: Reg, registers: usize) {
        let bytes = &mut self.program.regs[reg].bytes;
        *bytes = (*bytes).max((registers * self.platform.register_bytes) as u16);
    }

    /// The distance between the current channels' elements in a fresh register.
    pub(super) fn stride(&self, ty: Type) -> u8 {
        if self.is_scalar() { 0 } else { slot(ty) }
    }

    pub(super) fn temporary(&mut self, ty: Type) -> View {
        let bytes = usize::from(self.channels.count) * usize::from(self.stride(ty));
        View::new(self.new_reg(bytes.max(SCALAR_BYTES.into())), self.stride(ty), ty)
    }

    pub(super) fn set_location(&mut self, value: Value, view: View) {
        let part = self.part();
        self.locations[value][part] = Some(view);
        if self.is_uniform(value) {
            self.locations[value] = [Some(view); 2];
        }
    }

    /// Inputs and parameters get their places when they are first asked for.
    pub(super) fn location(&mut self, value: Value) -> View {
        if let Some(view) = self.locations[value][self.part()] {
            return view;
        }
        let ty = raw_type(self.f.ty(value));
        let dword = |reg, index: u8| View::new(reg, 0, ty).shifted(4 * usize::from(index));
        let view = match self.lowered.inputs.get(&value) {
            Some(&Input::Launch(input)) => self.launch_input(input, ty),
            Some(&Input::Header(index)) => dword(self.program.header, index),
            Some(&Input::Scratch) => self.program.scratch,
            Some(&Input::SubGroup(index)) => {
                dword(self.thread_input(GenThreadInput::SubGroup), index)
            }
            None if self.is_uniform(value) => self.as_scalar(|this| this.temporary(ty)),
            None => self.temporary(machine_type(self.f.ty(value), false)).typed(ty),
        };
        self.set_location(value, view);
        view
    }

    /// Packs a half once, where it is defined, and not at each use. An unread copy is dropped.
    pub(super) fn pack_if_half(&mut self, value: Value) {
        if self.f.ty(value) != ir::Type::F16 || self.is_uniform(value) {
            return;
        }
        self.in_each_part(false, |this| {
            let (source, part) = (this.location(value).typed(Type::HF), this.part());
            if !this.is_packed(source) {
                let packed = this.temporary(Type::HF);
                this.mov(packed, source).serves = Some(packed.reg);
                this.packed_halves[value][part] = Some(packed);
            }
        });
    }

    pub(super) fn unpacked(&mut self, half: Value) -> Option<View> {
        self.packed_halves[half][self.part()].map(|_| self.location(half).typed(Type::HF))
    }

    fn launch_input(&mut self, input: GenInput, ty: Type) -> View {
        self.payload.input(&mut self.program.regs, &mut self.payload_regs, input, ty)
    }

    pub(super) fn thread_input(&mut self, input: GenThreadInput) -> Reg {
        self.payload.thread_input(&mut self.program.regs, &mut self.payload_regs, input)
    }

    pub(super) fn as_scalar<T>(&mut self, select: impl FnOnce(&mut Self) -> T) -> T {
        self.on_channels(Channels::SCALAR, select)
    }

    pub(super) fn on_channels<T>(
        &mut self,
        channels: Channels,
        select: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.channels, channels);
        let result = select(self);
        self.channels = outer;
        result
    }

    /// A value's bits, read as a type of its own size.
    pub(super) fn operand(&mut self, value: Value, ty: Type) -> Operand {
        match self.f.op(value) {
            Op::Const(1) if self.f.ty(value) == ir::Type::Bool => {
                Operand::Immediate(ty, u32::MAX.into())
            }
            Op::Const(bits) => Operand::Immediate(ty, bits),
            Op::Undef => Operand::Immediate(ty, 0),
            _ => match self.packed_halves[value][self.part()] {
                Some(packed) if ty == Type::HF => packed.into(),
                _ => self.location(value).typed(ty).into(),
            },
        }
    }

    pub(super) fn raw(&mut self, value: Value) -> Operand {
        self.operand(value, raw_type(self.f.ty(value)))
    }

    /// An argument of a block, in the layout that its parameter has if there is a choice.
    pub(super) fn passed(&mut self, value: Value) -> Operand {
        match self.packed_halves[value][self.part()] {
            Some(packed) => packed.typed(Type::UW).into(),
            None => self.raw(value),
        }
    }

    pub(super) fn raw_in_register(&mut self, value: Value) -> View {
        let operand = self.raw(value);
        self.in_register(operand)
    }

    pub(super) fn plain(&mut self, value: Value, signed: bool) -> Operand {
        self.operand(value, machine_type(self.f.ty(value), signed))
    }

    /// A number equal to the value: a negation becomes a modifier, and an extension a narrower type.
    pub(super) fn folded(&mut self, value: Value, signed: bool) -> Operand {
        let f = self.f;
        let (op, &[inner]) = f.view(value) else { return self.plain(value, signed) };
        let widens =
            f.ty(inner) != ir::Type::Bool && (f.ty(value).bytes() < 8 || f.ty(inner).bytes() == 4);
        match op {
            Op::Cast(CastOp::ZeroExtend) if widens => self.plain(inner, false),
            Op::Cast(CastOp::SignExtend) if widens && signed => self.plain(inner, true),
            Op::Unary(op @ (UnOp::FNeg | UnOp::FAbs)) => self.signed_float(op, inner).into(),
            _ => self.plain(value, signed),
        }
    }

    pub(super) fn signed_float(&mut self, op: UnOp, value: Value) -> View {
        let operand = self.plain(value, true);
        View { negate: op == UnOp::FNeg, absolute: op == UnOp::FAbs, ..self.in_register(operand) }
    }

    pub(super) fn in_register(&mut self, operand: Operand) -> View {
        if let Operand::Immediate(ty, bits) = operand
            && self.payload.has_room_for(GenInput::Literal(bits), ty)
        {
            return self.launch_input(GenInput::Literal(bits), ty);
        }
        operand.view().unwrap_or_else(|| self.as_scalar(|this| this.copy(operand)))
    }

    pub(super) fn copy(&mut self, operand: Operand) -> View {
        let copy = self.temporary(operand.ty());
        self.mov(copy, operand);
        copy
    }

    /// Whether the view has the layout of a fresh register.
    fn is_packed(&self, view: View) -> bool {
        view.stride == self.stride(view.ty)
            && usize::from(view.offset).is_multiple_of(self.platform.register_bytes)
    }

    /// For the math unit and for three sources. On Gen9 those cannot broadcast a double.
    fn packed_or_scalar(&mut self, operand: Operand) -> Operand {
        let view = self.in_register(operand);
        let broadcasts = view.stride == 0
            && view.offset.is_multiple_of(4)
            && (view.ty != Type::DF || self.is_scalar() || self.platform.has_general_ternaries);
        if broadcasts || self.is_packed(view) { view } else { self.copy(view.into()) }.into()
    }

    /// Copies the sources whose channels do not lie where the destination's do.
    fn align_regions(&mut self, destination: Operand, sources: &mut [Operand]) {
        let ty = destination.ty();
        let (stride, offset) =
            destination.view().map_or((slot(ty), 0), |to| (to.stride, to.offset));
        for view in sources.iter_mut().filter_map(Operand::view_mut) {
            let offset = offset % self.platform.register_bytes as u16;
            let aligned = View { stride, offset, ..*view };
            if !view.is_aligned_with(aligned, self.platform) {
                let reg = self.new_reg(usize::from(self.channels.count) * usize::from(stride));
                self.grow(reg, 1);
                let bits = |view| View { negate: false, absolute: false, ..view };
                self.push(Kind::MOV, bits(View { reg, ..aligned }), &[bits(*view).into()]);
                *view = View { reg, ..aligned };
            }
        }
    }

    /// The operand at the start of at least `registers` whole registers, for a message or a macro.
    pub(super) fn in_whole_registers(&mut self, operand: Operand, registers: usize) -> View {
        let usable = |view: &View| {
            let can_grow = view.offset == 0 && self.program.regs[view.reg].fixed.is_none();
            self.is_packed(*view) && !view.is_modified() && (!self.is_scalar() || can_grow)
        };
        let view = operand.view().filter(usable).unwrap_or_else(|| self.copy(operand));
        self.grow(view.reg, registers);
        view
    }

    pub(super) fn alu(
        &mut self,
        op: AluOp,
        destination: impl Into<Operand>,
        sources: &[Operand],
    ) -> &mut Inst {
        self.conditional(op, None, destination, sources)
    }

    /// Appends an instruction, with immediates moved to where the hardware allows them.
    pub(super) fn conditional(
        &mut self,
        op: AluOp,
        condition: Option<Condition>,
        destination: impl Into<Operand>,
        sources: &[Operand],
    ) -> &mut Inst {
        let mut sources = SmallVec::<[Operand; 3]>::from_slice(sources);
        let last = sources.len() - 1;
        for (index, source) in sources.iter_mut().enumerate() {
            if op.is_math() || last == 2 {
                *source = self.packed_or_scalar(*source);
            } else if let Operand::View(view) = *source {
                if index > 0 && view.ty.bytes() == 1 && !self.platform.has_second_byte_source {
                    let wide = integer_type(4, view.ty.is_signed_integer() || view.negate);
                    *source = self
                        .result(AluOp::Mov, wide, &[*source])
                        .typed(integer_type(2, wide.is_signed_integer()))
                        .into();
                }
            } else if let Operand::Immediate(ty, _) = *source {
                let allowed = match ty.bytes() {
                    _ if index < last => None,
                    1 => shorten(*source, 2),
                    8 if last > 0 => shorten(*source, 4),
                    _ => Some(*source),
                };
                *source = allowed.unwrap_or_else(|| self.in_register(*source).into());
            }
        }
        let (kind, destination) =
            (Kind::Alu { op, saturate: false, condition }, destination.into());
        if needs_aligned_regions(self.platform, destination.ty(), &sources)
            && !self.is_scalar()
            && !Inst::new(kind, self.channels, destination, &sources).is_raw_move()
        {
            self.align_regions(destination, &mut sources);
        }
        self.push(kind, destination, &sources)
    }

    /// An instruction that writes a fresh register.
    pub(super) fn result(&mut self, op: AluOp, ty: Type, sources: &[Operand]) -> View {
        let result = self.temporary(ty);
        self.alu(op, result, sources);
        result
    }
}
