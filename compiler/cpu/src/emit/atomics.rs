//! Atomic operations and fences.

use super::Emitter;
use super::memory::Pattern;
use super::values::LANE_ZERO;
use crate::address::is_own;
use crate::privatize::regrouping_identity;
use zeolite_ir::*;
use zeolite_llvm::{Operand, Ty, ordering_name};

/// One lane's atomic operation.
#[derive(Clone, Copy)]
struct Atomic {
    op: AtomicOp,
    ty: Ty,
    /// `None` where only this thread can reach the memory.
    ordering: Option<Ordering>,
}

impl Emitter<'_> {
    pub fn fence(&mut self, ordering: Ordering, scope: Scope) {
        if scope > Scope::Group && ordering != Ordering::Relaxed {
            self.w.effect(format_args!("fence {}", ordering_name(ordering)));
        } else {
            self.keep_order();
        }
    }

    /// No instruction, but LLVM moves no access across it.
    pub fn keep_order(&mut self) {
        self.w.effect(format_args!(r#"fence syncscope("singlethread") seq_cst"#));
    }

    pub fn atomic(&mut self, inst: Value, op: AtomicOp, ordering: Ordering) -> Option<Operand> {
        let args = self.f.args(inst);
        let (address, operands) = (args[0], &args[1..]);
        let typed = operands.first().copied().unwrap_or(inst);
        // Compilers give OpenCL 1's atomics on global memory the group's scope, so go by the space.
        let own_memory = is_own(self.f, address);
        let atomic =
            Atomic { op, ty: self.scalar_type(typed), ordering: (!own_memory).then_some(ordering) };
        let wanted = self.used.contains(inst).then(|| self.vector_type(typed));

        let is_once = std::mem::take(&mut self.is_once);
        if self.lanes == 1 {
            let operands: Vec<_> = operands.iter().map(|&operand| self.scalar(operand)).collect();
            return self.one_atomic(atomic, self.scalar(address), &operands);
        }
        if is_once {
            let args: Vec<_> = args.iter().map(|&arg| self.at_lane(arg, LANE_ZERO)).collect();
            let old = match op {
                AtomicOp::CompareExchange => {
                    self.exchange_unless_stale(atomic, args[0], &args[1..])
                }
                _ => self.one_atomic(atomic, args[0], &args[1..]).filter(|_| wanted.is_some())?,
            };
            let is_uniform = self.strides.is_uniform(inst);
            return Some(if is_uniform { old } else { self.w.splat(old, self.lanes) });
        }
        if self.pattern(address) == Pattern::Uniform {
            let address = self.scalar(address);
            match op {
                AtomicOp::Load => return self.one_atomic(atomic, address, &[]),
                AtomicOp::Update(BinOp::FAdd) => {
                    return self.add_in_turn(atomic, address, typed, wanted);
                }
                AtomicOp::Update(op) => {
                    return self.combined_update(atomic, op, address, typed, wanted);
                }
                _ => {}
            }
        }
        let (at, active) = (self.indexed(address), self.active());
        let varying = operands.iter().filter(|&&operand| !self.strides.is_uniform(operand));
        let varying: Vec<_> = varying.copied().collect();
        let inputs: Vec<_> =
            [at.index].into_iter().chain(varying.iter().map(|&v| self.vector(v))).collect();
        let one_lane = |e: &mut Self, lane: &[Operand]| {
            let scalar = |operand: &Value| match varying.iter().position(|v| v == operand) {
                Some(position) => lane[1 + position],
                None => e.scalar(*operand),
            };
            let operands: Vec<_> = operands.iter().map(scalar).collect();
            let address = e.w.index(at.base, lane[0], at.scale);
            e.one_atomic(atomic, address, &operands)
        };
        if own_memory && wanted.is_none() {
            self.quickly_for_each_lane(active, &inputs, |e, lane| _ = one_lane(e, lane));
            return None;
        }
        self.for_each_lane(active, &inputs, wanted, |e, _, lane| one_lane(e, lane))
    }

    /// A lane's first attempt often expects what an earlier lane has replaced. A load tells that in
    /// a fraction of the time of a locked instruction.
    fn exchange_unless_stale(
        &mut self,
        atomic: Atomic,
        address: Operand,
        operands: &[Operand],
    ) -> Operand {
        let make = |e: &mut Self, op, operands| {
            e.one_atomic(Atomic { op, ..atomic }, address, operands).expect("it gives a value")
        };
        if atomic.ordering.is_none() {
            return make(self, atomic.op, operands);
        }
        let seen = make(self, AtomicOp::Load, &[]);
        let is_fresh = self.w.compare("icmp eq", seen, operands[0]);
        self.either(
            is_fresh,
            None,
            &[atomic.ty],
            |e| vec![make(e, atomic.op, operands)],
            |_| vec![seen],
        )[0]
    }

    /// Adds the lanes' floats to the old value one after another, since each addition rounds. One
    /// compare-exchange stores the result.
    fn add_in_turn(
        &mut self,
        atomic: Atomic,
        address: Operand,
        operand: Value,
        wanted: Option<Ty>,
    ) -> Option<Operand> {
        let (values, active, int) = (self.vector(operand), self.active(), atomic.ty.to_int());
        let terms = self.w.select(active, values, values.ty.float(-0.0));
        let on_bits = |op, ordering| Atomic { op, ty: int, ordering };
        let load = on_bits(AtomicOp::Load, atomic.ordering.map(|_| Ordering::Relaxed));
        let first = self.one_atomic(load, address, &[]).expect("a load gives a value");
        let (attempt, done) = (self.w.add_block(&[int]), self.w.add_block(&[]));
        self.w.jump(attempt, &[first]);

        let seen = self.w.switch_to(attempt)[0];
        let (mut sum, mut olds) = (self.w.reinterpret(seen, atomic.ty), wanted.map(Ty::undef));
        for lane in (0..self.lanes).map(|lane| Ty::I32.constant(lane.into())) {
            olds = olds.map(|olds| {
                self.w.value(olds.ty, format_args!("insertelement {olds}, {sum}, {lane}"))
            });
            let term = self.w.extract(terms, lane);
            sum = self.w.binary("fadd", sum, term);
        }
        let new = self.w.reinterpret(sum, int);
        let exchange = on_bits(AtomicOp::CompareExchange, atomic.ordering);
        let found = self.one_atomic(exchange, address, &[seen, new]).expect("it gives a value");
        let was_stored = self.w.compare("icmp eq", found, seen);
        self.w.branch(was_stored, (done, &[]), (attempt, &[found]));
        self.w.switch_to(done);
        olds
    }

    /// One update for the whole vector. Each lane gets what it would have seen in turn.
    fn combined_update(
        &mut self,
        atomic: Atomic,
        op: BinOp,
        address: Operand,
        operand: Value,
        wanted: Option<Ty>,
    ) -> Option<Operand> {
        let (values, ty) = (self.vector(operand), self.f.ty(operand));
        let gathering = if op == BinOp::Sub { BinOp::Add } else { op };
        let identity = regrouping_identity(gathering, ty).expect("floats are added in turn");
        let total = self.combine_lanes(Scan::Reduce, gathering, identity, values);
        let old = self.one_atomic(atomic, address, &[total]).filter(|_| wanted.is_some())?;
        let old = self.w.splat(old, self.lanes);
        let before = self.combine_lanes(Scan::Exclusive, gathering, identity, values);
        Some(self.w.binary_op(op, FloatFlags::default(), old, before))
    }

    fn one_atomic(
        &mut self,
        atomic: Atomic,
        address: Operand,
        operands: &[Operand],
    ) -> Option<Operand> {
        let Atomic { op, ty, ordering } = atomic;
        let Some(ordering) = ordering else {
            return Some(self.w.plain_update(op, ty, address, operands));
        };
        // A load cannot release, nor a store acquire.
        let one_way = |own: Ordering| match ordering {
            Ordering::Relaxed | Ordering::Sequential => ordering_name(ordering),
            _ => ordering_name(own),
        };
        let order = match op {
            AtomicOp::Load => one_way(Ordering::Acquire),
            AtomicOp::Store => one_way(Ordering::Release),
            _ => ordering_name(ordering),
        };
        self.w.atomic(op, ty, address, operands, order, one_way(Ordering::Acquire))
    }
}
