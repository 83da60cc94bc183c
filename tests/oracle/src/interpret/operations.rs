//! The instructions that a sub-group carries out by itself.

use super::collective::scan;
use super::grid::Group;
use super::memory::MemoryAccess;
use super::sub_group::{Frame, lanes};
use super::{Fault, Interpreter, Step};
use zeolite_ir::*;

impl Interpreter<'_> {
    pub(super) fn execute(
        &mut self,
        group: &Group,
        frame: &mut Frame,
        f: &Function,
        value: Value,
    ) -> Step<()> {
        let (Inst { op, ty, args, .. }, present, active) =
            (&f.values[value], frame.present, frame.active);
        let set_all = |frame: &mut Frame, bits| {
            lanes(present).for_each(|lane| frame.set(value, lane, bits));
        };
        match *op {
            Op::Fence(..) | Op::Barrier(_) | Op::Intrinsic(_) => {}
            Op::SetMask => frame.active = frame.lanes_where(args[0], present),
            Op::AnyLane => set_all(frame, (frame.lanes_where(args[0], present) != 0).into()),
            Op::Ballot => set_all(frame, frame.lanes_where(args[0], active).into()),
            Op::Shuffle => {
                for lane in lanes(active) {
                    let source = lanes(active).find(|&s| s as u64 == frame.get(args[1], lane));
                    let bits = source.map_or(self.junk_bits(), |source| frame.get(args[0], source));
                    frame.set(value, lane, bits & ty.mask());
                }
            }
            Op::Collective(_, kind, op) => {
                let inputs: Vec<_> =
                    lanes(active).map(|lane| (lane as u64, frame.get(args[0], lane))).collect();
                for (lane, bits) in lanes(active).zip(scan(kind, op, *ty, &inputs)) {
                    frame.set(value, lane, bits);
                }
            }
            _ if op.is_pure() => {
                for lane in lanes(present) {
                    let bits = self.pure(group, frame, f, value, lane);
                    frame.set(value, lane, bits);
                }
            }
            _ => {
                set_all(frame, self.junk_bits() & ty.mask());
                let mut turns = lanes(active);
                while let Some(lane) = if self.backwards { turns.next_back() } else { turns.next() }
                {
                    let bits = self.effect(frame, f, value, lane).map_err(|fault| {
                        Fault(format!("work-item {}: {fault}", frame.first_item + lane as u64))
                    })?;
                    frame.set(value, lane, bits);
                }
            }
        }
        Ok(())
    }

    fn pure(&self, group: &Group, frame: &Frame, f: &Function, value: Value, lane: usize) -> u64 {
        let Inst { op, ty, args, .. } = &f.values[value];
        let mut bits = [0; 3];
        bits.iter_mut().zip(args).for_each(|(bits, &arg)| *bits = frame.get(arg, lane));
        match *op {
            Op::Builtin(builtin) => group.builtin(builtin, frame.first_item + lane as u64),
            Op::Cast(CastOp::Space) => bits[0],
            Op::InSpace(space) => (self.memory.space_of(bits[0]) == Some(space)).into(),
            op => eval::evaluate(op, *ty, f.ty(args[0]), &bits).expect("the operation is pure"),
        }
    }

    fn effect(&mut self, frame: &Frame, f: &Function, value: Value, lane: usize) -> Step<u64> {
        let Inst { op, ty, args, .. } = &f.values[value];
        let arg = |index: usize| frame.get(args[index], lane);
        let place = |index: usize, size: u64, align: u32| {
            let through = f.ty(args[index]).space().expect("the operand is a pointer");
            MemoryAccess { through, address: arg(index), size, align }
        };
        match *op {
            Op::Result(index) => return Ok(frame.call_result(args[0], index, lane)),
            Op::Load(access) => return self.memory.load(place(0, ty.bytes().into(), access.align)),
            Op::Store(access) => {
                self.memory.store(place(0, f.ty(args[1]).bytes().into(), access.align), arg(1))?
            }
            Op::Copy(_) | Op::Fill(_) if arg(2) == 0 => {}
            Op::Copy(access) => {
                if (1..arg(2)).contains(&arg(0).abs_diff(arg(1))) {
                    return Err(Fault("the ranges overlap".into()));
                }
                let bytes = self.memory.read(place(1, arg(2), access.align))?.to_vec();
                self.memory.write(place(0, arg(2), access.align))?.copy_from_slice(&bytes);
            }
            Op::Fill(access) => {
                self.memory.write(place(0, arg(2), access.align))?.fill(arg(1) as u8)
            }
            Op::Atomic(op, ..) => {
                let ty = f.accessed_type(value);
                let cell = place(0, ty.bytes().into(), ty.bytes());
                let old = self.memory.load(cell)?;
                let new = match op {
                    AtomicOp::Load => return Ok(old),
                    AtomicOp::Store | AtomicOp::Exchange => arg(1),
                    AtomicOp::CompareExchange if old == arg(1) => arg(2),
                    AtomicOp::CompareExchange => old,
                    AtomicOp::Update(op) => eval::binary(op, ty, old, arg(1)),
                };
                self.memory.store(cell, new)?;
                return Ok(old);
            }
            _ => unreachable!("{op} is handled by the caller"),
        }
        Ok(0)
    }
}
