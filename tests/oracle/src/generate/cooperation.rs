//! Statements through which work-items affect each other: atomics, tiles and collectives.

use super::plan::COUNTERS;
use super::{Class, Generator};
use zeolite_ir::*;

/// What every work-item may do to any cell of a tile, until the next barrier that concerns it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum TileUse {
    #[default]
    Nothing,
    Read(Type),
    Update(Type, BinOp),
}

impl Generator<'_> {
    fn barrier(&mut self) {
        self.b.inst(Op::Barrier(Scope::Group), Type::Void, &[]);
    }

    /// Each work-item fills its cell of a tile; then all read, or update and read, any cell.
    pub(super) fn exchange(&mut self) {
        let tiles = self.allowed.tiles;
        let Some(tile) = self.dice().pick_where(&[0, 1], |tile| tiles[tile] == TileUse::Nothing)
        else {
            return self.barrier();
        };
        let counter = self.shared.dice.pick(&self.shared.plan.counters);
        let updates = self.shared.features.atomics && self.dice().percent(40);
        let ty = if updates { counter.0 } else { self.number_type() };
        let value = match updates {
            true => self.exact_operand(ty),
            false => self.expression(ty, Class::Varying, 1),
        };
        let cell = self.element(self.environment.tiles[tile], ty, self.environment.local_item);
        self.barrier();
        self.b.store(cell, value);
        self.barrier();
        self.nested(Class::Uniform, |g| {
            if updates {
                g.allowed.tiles[tile] = TileUse::Update(ty, counter.1);
                g.update_tile(tile, ty, counter.1);
                g.statement();
                g.barrier();
            }
            g.allowed.tiles[tile] = TileUse::Read(ty);
            let cell = g.tile_cell(tile, ty, Class::Varying, 1);
            let value = g.b.load(ty, cell);
            g.observe(value);
            g.some_statements();
        });
    }

    fn tile_cell(&mut self, tile: usize, ty: Type, class: Class, depth: u32) -> Value {
        let (own, count) = (self.environment.local_item, self.environment.local_items);
        let index = match self.dice().below(4) {
            0 if class == Class::Varying => {
                let last = self.b.binary_imm(BinOp::Sub, count, 1);
                self.b.sub(last, own)
            }
            1 if class == Class::Varying => {
                let distance = self.below(8, Class::Uniform, 0);
                let (next, last) =
                    (self.b.add(own, distance), self.b.binary_imm(BinOp::Sub, count, 1));
                self.b.binary(BinOp::SMin, next, last)
            }
            _ => {
                let any = self.expression(Type::I32, class, depth);
                self.b.binary(BinOp::URem, any, count)
            }
        };
        self.element(self.environment.tiles[tile], ty, index)
    }

    /// Sometimes, a cell that may be read here.
    pub(super) fn shared_cell(&mut self, class: Class, depth: u32) -> Option<(Type, Value)> {
        let tile = self.dice().below(2) as usize;
        let TileUse::Read(ty) = self.allowed.tiles[tile] else { return None };
        Some((ty, self.tile_cell(tile, ty, class, depth)))
    }

    fn atomic_inst(&mut self, op: AtomicOp, ty: Type, args: &[Value]) -> Value {
        let ordering = match op {
            AtomicOp::Load => self.dice().pick(&[Ordering::Relaxed, Ordering::Acquire]),
            AtomicOp::Store => self.dice().pick(&[Ordering::Relaxed, Ordering::Release]),
            _ if self.dice().percent(70) => Ordering::Relaxed,
            _ => self.dice().pick(Ordering::ALL),
        };
        let is_local = self.b.ty(args[0]) == Type::Ptr(Space::Local);
        let scope = if is_local { Scope::Group } else { self.dice().pick(&Scope::ALL[2..]) };
        self.b.inst(Op::Atomic(op, ordering, scope), ty, args)
    }

    fn update(&mut self, address: Value, ty: Type, op: BinOp) {
        let operand = self.exact_operand(ty);
        self.atomic_inst(AtomicOp::Update(op), ty, &[address, operand]);
    }

    fn update_tile(&mut self, tile: usize, ty: Type, op: BinOp) {
        let class = self.class(30);
        let cell = self.tile_cell(tile, ty, class, 1);
        self.update(cell, ty, op);
    }

    pub(super) fn atomic(&mut self) {
        let tile = self.dice().below(2) as usize;
        if let TileUse::Update(ty, op) = self.allowed.tiles[tile] {
            return self.update_tile(tile, ty, op);
        }
        let counter = self.dice().below(COUNTERS);
        let (ty, op) = self.shared.plan.counters[counter as usize];
        match self.dice().below(10) {
            0..4 => self.own_atomic(ty, op),
            4 => self.take_ticket(),
            5 => {
                let (ordering, scope) =
                    (self.dice().pick(&Ordering::ALL[1..]), self.dice().pick(Scope::ALL));
                self.b.inst(Op::Fence(ordering, scope), Type::Void, &[]);
            }
            _ => {
                let address = self.b.ptr_add_imm(self.environment.counters, (counter * 8).into());
                self.update(address, ty, op);
            }
        }
    }

    /// Who gets which ticket is open, but the sum of the tickets' squares is not.
    fn take_ticket(&mut self) {
        let [tickets, sum] = [0, 4].map(|offset| {
            self.b.ptr_add_imm(self.environment.counters, u64::from(COUNTERS) * 8 + offset)
        });
        let (add, one) = (AtomicOp::Update(BinOp::Add), self.b.i32(1));
        let ticket = self.atomic_inst(add, Type::I32, &[tickets, one]);
        let square = self.b.mul(ticket, ticket);
        self.atomic_inst(add, Type::I32, &[sum, square]);
    }

    /// On memory that no other work-item touches, the old value is specified too.
    fn own_atomic(&mut self, ty: Type, update: BinOp) {
        let mut home = self.shared.dice.pick(&self.environment.homes);
        if self.b.ty(home) == Type::Ptr(Space::Private) {
            home = self.environment.homes[0];
        }
        if self.shared.features.generic && self.dice().percent(40) {
            home = self.b.cast(CastOp::Space, Type::Ptr(Space::Generic), home);
        }
        let (ty, update) = if ty.is_float() { (ty.to_int(), BinOp::Add) } else { (ty, update) };
        let value = self.expression(ty, Class::Varying, 1);
        let old = match self.dice().below(5) {
            0 => self.atomic_inst(AtomicOp::Load, ty, &[home]),
            1 => {
                self.atomic_inst(AtomicOp::Store, Type::Void, &[home, value]);
                return;
            }
            2 => self.atomic_inst(AtomicOp::Exchange, ty, &[home, value]),
            3 => {
                let (present, matches) = (self.b.load(ty, home), self.condition(Class::Varying, 0));
                let expected = self.b.select(matches, present, value);
                self.atomic_inst(AtomicOp::CompareExchange, ty, &[home, expected, value])
            }
            _ => self.atomic_inst(AtomicOp::Update(update), ty, &[home, value]),
        };
        self.observe(old);
    }

    fn collective(&mut self, scope: Scope, scan: Scan) -> Value {
        let ty = if self.dice().percent(15) { Type::Bool } else { self.number_type() };
        let exact = |op: BinOp| op.accepts(ty) && op.identity(ty).is_some() && op != BinOp::FMul;
        let op = self.dice().pick_where(BinOp::ALL, exact).expect("every type can be scanned");
        let operand = self.exact_operand(ty);
        self.b.inst(Op::Collective(scope, scan, op), ty, &[operand])
    }

    /// A value of any type, from the work-item that `source` names, modulo `count`.
    fn fetch(&mut self, op: Op, source: Value, count: Value) -> Value {
        let ty = self.number_type();
        let value = self.expression(ty, Class::Varying, 1);
        let source = self.b.binary(BinOp::URem, source, count);
        self.b.inst(op, ty, &[value, source])
    }

    pub(super) fn group_operation(&mut self) {
        let result = if self.dice().percent(25) {
            let [x, y, z] = [0, 1, 2].map(|d| self.b.builtin(Builtin::GroupSize(d)));
            let plane = self.b.mul(x, y);
            let (count, source) =
                (self.b.mul(plane, z), self.expression(Type::I64, Class::Uniform, 1));
            self.fetch(Op::GroupBroadcast, source, count)
        } else {
            let scan = self.dice().pick(&[Scan::Reduce, Scan::Inclusive, Scan::Exclusive]);
            self.collective(Scope::Group, scan)
        };
        self.observe(result);
    }

    pub(super) fn sub_group_operation(&mut self) {
        let result = match self.dice().below(10) {
            0..3 if self.allowed.converged => {
                let class = self.class(40);
                let source = self.expression(Type::I32, class, 1);
                let count = self.b.builtin(Builtin::SubGroupSize);
                self.fetch(Op::Shuffle, source, count)
            }
            0..3 => {
                let everywhere = self.b.bool(true);
                let active = self.b.inst(Op::Ballot, Type::I32, &[everywhere]);
                let (first, count) = (self.b.unary(UnOp::TrailingZeros, active), self.b.i32(32));
                self.fetch(Op::Shuffle, first, count)
            }
            3..5 => {
                let condition = self.condition(Class::Varying, 1);
                self.b.inst(Op::Ballot, Type::I32, &[condition])
            }
            5 if self.allowed.converged => {
                self.b.inst(Op::Barrier(Scope::SubGroup), Type::Void, &[]);
                return;
            }
            _ => {
                let clustered = Scan::Clustered(1 << self.dice().below(4));
                let scans =
                    [Scan::Reduce, Scan::Reduce, Scan::Inclusive, Scan::Exclusive, clustered];
                let scan = self.dice().pick(&scans);
                self.collective(Scope::SubGroup, scan)
            }
        };
        self.observe(result);
    }
}
