//! Loads, stores and atomics.

use super::operands::{integer_type, negated, raw_type};
use super::runs::Run;
use super::{InstSelector, SPARE_FLAG};
use crate::lower::Address;
use crate::machine::{Kind, Operand, View};
use gen_isa::{Access, AluOp, AtomicOp, Channels, Condition, Message, Surface, Type};
use zeolite_ir::{self as ir, BinOp, Value};

impl InstSelector<'_> {
    /// The registers that a message needs for a value of this type.
    fn registers_for(&self, ty: Type) -> usize {
        usize::from(self.message_lanes()) * ty.bytes().max(4) / self.platform.register_bytes
    }

    /// Where a message can have an offset, it starts from the base itself, or else from the address of
    /// an earlier access of this block, which is known to be good.
    fn addresses(&mut self, message: &mut Message, base: Value, address: Address) -> View {
        if !self.platform.has_lsc_offsets {
            return self.sum_addresses(base, address);
        }
        if self.is_within(base, address) && self.try_offset(message, address.displacement) {
            return self.sum_addresses(base, Address { displacement: 0, ..address });
        }
        let key = (base, self.channels.first, self.is_scalar());
        if let Some(&(earlier, view)) = self.reached.get(&key)
            && earlier.surface == address.surface
            && self.try_offset(message, address.displacement.wrapping_sub(earlier.displacement))
        {
            return view;
        }
        let view = self.sum_addresses(base, address);
        self.reached.insert(key, (address, view));
        view
    }

    fn sum_addresses(&mut self, base: Value, Address { surface, displacement }: Address) -> View {
        let ty = integer_type(surface.address_bytes(), true);
        let immediate = |bits: u64| Operand::Immediate(ty, bits & ty.mask());
        let address = match self.operand(base, ty) {
            Operand::Immediate(_, bits) => immediate(bits.wrapping_add_signed(displacement)),
            base if displacement == 0 => base,
            _ if surface == Surface::Flat && !self.platform.has_qwords => {
                self.add_to_halves(base, immediate(displacement as u64)).into()
            }
            _ if ty.bytes() == 4
                && let Some(sum) = self.add_to_sum(base, |_| immediate(displacement as u64)) =>
            {
                sum.into()
            }
            base => self.result(AluOp::Add, ty, &[base, immediate(displacement as u64)]).into(),
        };
        self.in_whole_registers(address, self.registers_for(ty))
    }

    /// `joined` is the cast that makes a 64-bit value of its halves.
    fn add_to_halves(&mut self, joined: Value, constant: Operand) -> View {
        let [low, mut high] = [0, 1].map(|half| self.raw(self.f.args(joined)[half]));
        if constant.half(1) != Operand::Immediate(Type::UD, 0) {
            high = self.result(AluOp::Add, Type::UD, &[high, constant.half(1)]).into();
        }
        let low = self.result(AluOp::Add, Type::UD, &[low, constant.half(0)]).into();
        let (carry, whole) = (self.temporary(Type::UD), self.temporary(Type::UQ));
        let less = Some(Condition::Less);
        self.conditional(AluOp::Cmp, less, carry, &[low, constant.half(0)]).flag = SPARE_FLAG;
        self.mov(whole.half(0), low);
        self.alu(AluOp::Add, whole.half(1), &[negated(carry.typed(Type::D).into()), high]);
        whole
    }

    /// The data of a message that has one value; it must not share registers with the addresses.
    fn lone_data(&mut self, operand: Operand, addresses: View) -> View {
        let shared = operand.view().is_some_and(|view| view.reg == addresses.reg);
        let operand = if shared { self.copy(operand).into() } else { operand };
        self.in_whole_registers(operand, self.registers_for(operand.ty()))
    }

    fn buffer(&mut self, registers: usize, ty: Type) -> View {
        View::new(self.new_reg(registers * self.platform.register_bytes), self.stride(ty), ty)
    }

    pub(super) fn transfer(&mut self, run: &Run) {
        let (first, bytes, access) = (run.members[0], run.bytes(), run.access);
        let (mut message, element, row) = self.access_message(run);
        let addresses = self.addresses(&mut message, run.base, first.address);
        let (lengths, in_one_piece) =
            (message.lengths(self.platform), bytes as usize <= element.bytes());
        if access == Access::Write && in_one_piece && run.members.len() == 1 {
            let data = self.raw(first.data);
            let data = self.lone_data(data, addresses);
            self.push(Kind::Send(message), Operand::NONE, &[addresses.into(), data.into()]);
            return;
        }
        let buffer = self.buffer(lengths.data + lengths.response, element);
        if access == Access::Read {
            let is_volatile = self.f.op(first.inst).has_effect();
            self.push(Kind::Send(message), buffer, &[addresses.into()]).is_volatile = is_volatile;
        }
        let size = element.bytes();
        let place = |byte: usize| buffer.shifted(byte / size * row + byte % size);
        let mut byte = 0;
        for member in &run.members {
            let ty = raw_type(self.f.ty(member.data));
            let is_split = ty.bytes() > element.bytes();
            match access {
                Access::Read if is_split => {
                    let whole = self.temporary(ty);
                    self.mov(whole.half(0), place(byte));
                    self.mov(whole.half(1), place(byte + 4));
                    self.set_location(member.data, whole);
                }
                Access::Read => self.set_location(member.data, place(byte)),
                Access::Write if is_split => {
                    let whole = self.raw_in_register(member.data);
                    self.mov(place(byte), whole.half(0));
                    self.mov(place(byte + 4), whole.half(1));
                }
                Access::Write => {
                    let data = self.raw(member.data);
                    self.mov(place(byte).typed(ty), data);
                }
            }
            byte += ty.bytes();
        }
        if access == Access::Write {
            self.push(Kind::Send(message), Operand::NONE, &[addresses.into(), buffer.into()]);
        }
    }

    pub(super) fn atomic(&mut self, value: Value, op: ir::AtomicOp) {
        let (args, address) = (self.f.args(value), self.lowered.addresses[&value]);
        let op = atomic_op(op, self.f.as_signed(args[1]));
        let (ty, returns) = (raw_type(self.f.ty(value)), self.uses[value] > 0);
        let (mut message, lanes) =
            self.atomic_message(op, address.surface, self.f.ty(value), returns);
        let addresses = self.addresses(&mut message, args[0], address);
        let operands: Vec<Operand> =
            args[1..][..op.operands()].iter().map(|&arg| self.raw(arg)).collect();
        let result = returns.then(|| self.temporary(ty));
        let outer = self.channels;
        for skipped in (0..outer.count).step_by(lanes.into()) {
            let skip =
                |operand: Operand| operand.view().map_or(operand, |view| view.skip(skipped).into());
            self.on_channels(
                Channels { count: lanes, first: outer.first + skipped, ..outer },
                |this| {
                    let data = match operands[..] {
                        [only] => this.lone_data(skip(only), addresses).into(),
                        [expected, new] => {
                            let both = this.buffer(message.lengths(this.platform).data, ty);
                            this.mov(both, skip(expected));
                            this.mov(both.skip(lanes), skip(new));
                            both.into()
                        }
                        _ => Operand::NONE,
                    };
                    let response = result.map_or(Operand::NONE, |result| skip(result.into()));
                    this.push(Kind::Send(message), response, &[skip(addresses.into()), data]);
                },
            );
        }
        if let Some(result) = result {
            self.set_location(value, result);
        }
    }
}

fn atomic_op(op: ir::AtomicOp, constant: Option<i64>) -> AtomicOp {
    let ir::AtomicOp::Update(update) = op else {
        return if op == ir::AtomicOp::Exchange {
            AtomicOp::Exchange
        } else {
            AtomicOp::CompareExchange
        };
    };
    match (update, constant) {
        (BinOp::Add, Some(1)) => AtomicOp::Increment,
        (BinOp::Sub, Some(1)) | (BinOp::Add, Some(-1)) => AtomicOp::Decrement,
        (BinOp::Add, _) => AtomicOp::Add,
        (BinOp::Sub, _) => AtomicOp::Subtract,
        (BinOp::FAdd, _) => AtomicOp::FloatAdd,
        (BinOp::FSub, _) => AtomicOp::FloatSubtract,
        (BinOp::And, _) => AtomicOp::And,
        (BinOp::Or, _) => AtomicOp::Or,
        (BinOp::Xor, _) => AtomicOp::Xor,
        (BinOp::SMin, _) => AtomicOp::SignedMin,
        (BinOp::SMax, _) => AtomicOp::SignedMax,
        (BinOp::UMin, _) => AtomicOp::UnsignedMin,
        (BinOp::UMax, _) => AtomicOp::UnsignedMax,
        _ => unreachable!("{update:?} is lowered before instruction selection"),
    }
}
