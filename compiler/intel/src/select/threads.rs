//! What passes between channels, and between threads.

use super::operands::{machine_type, raw_type, slot};
use super::{InstSelector, SPARE_FLAG, fences};
use crate::machine::{Kind, Operand, View, whole_register};
use gen_isa::{AluOp, Arf, Channels, Condition, Erratum, Flush, Message, Place, Type};
use zeolite_ir::{BinOp, Op, Scope, Value};

const SPARE_FLAG_REGISTER: Operand = Operand::Architecture(
    Place::Arf { kind: Arf::Flag, number: SPARE_FLAG.0 / 2, byte: 0 },
    Type::UD,
);

impl InstSelector<'_> {
    pub(super) fn clear_spare_flag(&mut self) {
        self.as_scalar(|this| {
            this.mov(SPARE_FLAG_REGISTER, Operand::Immediate(Type::UD, 0));
        });
    }

    pub(super) fn ballot(&mut self, value: Value) {
        let condition = self.f.args(value)[0];
        self.clear_spare_flag();
        self.in_each_part(false, |this| this.test_nonzero(condition).flag = SPARE_FLAG);
        self.in_each_part(true, |this| {
            let bits = this.copy(SPARE_FLAG_REGISTER);
            this.set_location(value, bits);
        });
    }

    pub(super) fn shuffle(&mut self, value: Value) {
        let &[source, lane] = self.f.args(value) else {
            unreachable!("a shuffle has two operands")
        };
        let (ty, lanes) = (raw_type(self.f.ty(value)), self.lanes);
        if self.is_uniform(source) {
            return self.in_each_part(self.is_uniform(value), |this| {
                let source = this.raw(source);
                let copy = this.copy(source);
                this.set_location(value, copy);
            });
        }
        // All channels' values in one run of registers.
        let mut table = None;
        self.in_each_part(false, |this| {
            let part = this.raw(source);
            if this.channels.count == lanes {
                table = Some(this.in_whole_registers(part, 1));
            } else {
                let bytes = usize::from(lanes) * usize::from(slot(ty));
                let whole =
                    *table.get_or_insert_with(|| View::new(this.new_reg(bytes), slot(ty), ty));
                this.mov(whole.skip(this.channels.first), part);
            }
        });
        let Some(table) = table else { return };
        self.in_each_part(self.is_uniform(value), |this| {
            let result = this.temporary(ty);
            this.set_location(value, result);
            let lane = this.raw(lane);
            if let Operand::Immediate(_, lane) = lane {
                this.mov(result, View { stride: 0, ..table.skip(lane as u8 % lanes) });
                return;
            }
            let lane =
                this.result(AluOp::And, Type::UD, &[lane, Operand::dword((lanes - 1).into())]);
            let shift = Operand::dword(slot(ty).ilog2() as i32);
            let offsets = this.result(AluOp::Shl, Type::UD, &[lane.into(), shift]).typed(Type::UW);
            for half in 0..usize::from(slot(ty)) / 4 {
                this.push(
                    Kind::Gather,
                    result.half(half),
                    &[table.half(half).into(), offsets.into()],
                );
            }
        });
    }

    /// Gives the channels that are off the identity, and then halves the row until one is left.
    pub(super) fn reduce(&mut self, value: Value, op: BinOp) {
        use BinOp::*;
        let (source, ir_type) = (self.f.args(value)[0], self.f.ty(value));
        let (ty, raw) = (machine_type(ir_type, !matches!(op, UMin | UMax)), raw_type(ir_type));
        self.channels = Channels::unmasked(self.lanes);
        let mut row = self.copy(Operand::Immediate(raw, op.identity(ir_type).unwrap_or(0)));
        self.in_each_part(false, |this| {
            let part = this.raw(source);
            this.mov(row.skip(this.channels.first), part);
        });
        let (op, condition) = match op {
            Add | FAdd => (AluOp::Add, None),
            FMul => (AluOp::Mul, None),
            And => (AluOp::And, None),
            Or => (AluOp::Or, None),
            Xor => (AluOp::Xor, None),
            UMin | SMin | FMin => (AluOp::Sel, Some(Condition::Less)),
            _ => (AluOp::Sel, Some(Condition::GreaterEqual)),
        };
        row = row.typed(ty);
        for count in (0..self.lanes.ilog2()).rev().map(|step| 1 << step) {
            self.channels = Channels::unmasked(count);
            let half = if count == 1 { self.temporary(ty) } else { row };
            self.conditional(op, condition, half, &[row.into(), row.skip(count).into()]);
            row = half;
        }
        self.set_location(value, row);
    }

    fn header(&self) -> View {
        View::new(self.program.header, 4, Type::UD)
    }

    /// For global memory and for local memory, as `wanted` says.
    pub(super) fn fence(&mut self, wanted: [bool; 2], reach: (gen_isa::Scope, Flush)) {
        let all = whole_register(self.platform);
        let mut replies = Vec::new();
        for (local, wanted) in
            [(false, wanted[0]), (true, wanted[1] && self.platform.has_local_fence)]
        {
            if wanted {
                self.channels = if self.platform.has_lsc { Channels::SCALAR } else { all };
                let reply = self.on_channels(all, |this| this.temporary(Type::UD));
                self.push(
                    Kind::Send(self.fence_message(local, reach)),
                    reply,
                    &[self.header().into()],
                );
                replies.push(reply);
            }
        }
        // Reading a reply is what makes the thread wait for it.
        self.channels = all;
        for reply in replies {
            self.mov(Operand::NONE, reply);
        }
    }

    pub(super) fn barrier(&mut self, value: Value, scope: Scope) {
        let wanted = self.fenced_barriers.each_ref().map(|fenced| fenced.contains(value));
        self.fence(wanted, self.fence_for(scope));
        if scope == Scope::SubGroup {
            return;
        }
        self.channels = whole_register(self.platform);
        let id = View { stride: 0, ..self.header().skip(2) };
        let mask = Operand::Immediate(Type::UD, self.platform.barrier_id_mask.into());
        let message = self.result(AluOp::And, Type::UD, &[id.into(), mask]);
        self.channels = Channels::SCALAR;
        if self.platform.barrier_id_mask == 0 {
            // All the group's threads both signal and wait.
            let (threads, twice) =
                (id.shifted(3).typed(Type::UB), Operand::Immediate(Type::UW, 0x101));
            let counts = View::new(message.reg, 0, Type::UW).shifted(10);
            self.alu(AluOp::Mul, counts, &[threads.into(), twice]);
        }
        self.push(Kind::Send(Message::Barrier), Operand::NONE, &[message.into()]);
        self.push(Kind::Wait, Operand::NONE, &[]);
    }

    pub(super) fn end_thread(&mut self) {
        let platform = self.platform;
        let flush = if platform.has_erratum(Erratum::FenceWithoutFlush) {
            Flush::NoneWide
        } else {
            Flush::None
        };
        let reach = (gen_isa::Scope::Tile, flush);
        if platform.has_erratum(Erratum::WritesAtEnd) {
            let writes = |op| !matches!(op, Op::Load(_));
            let [global, local] =
                [false, true].map(|local| fences::reaches(self.kernel, local, writes));
            self.fence([global || self.kernel.private_bytes > 0, local], reach);
        }
        if platform.has_erratum(Erratum::UncachedWritesAtEnd) {
            let is_uncached = |op| match op {
                Op::Store(access) => access.volatile,
                _ => matches!(op, Op::Atomic(..)),
            };
            self.fence([fences::reaches(self.kernel, false, is_uncached), false], reach);
        }
        self.channels = whole_register(platform);
        let message = View::new(self.new_reg(platform.register_bytes), 4, Type::UD);
        self.program.regs[message.reg].fixed = Some(crate::allocate::LAST_MESSAGE_REGISTER);
        self.mov(message, self.header());
        if platform.has_lsc {
            self.channels = Channels::SCALAR;
        }
        self.push(Kind::Send(Message::EndOfThread), Operand::NONE, &[message.into()]);
    }
}
