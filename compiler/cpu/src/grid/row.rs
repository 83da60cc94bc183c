//! Runs a region for one row of work-items, a vector at a time.
//!
//! Tuned code has two copies of the region. A tight loop runs the one without masks over the
//! stretch where every work-item is as usual, and the other takes the vectors that are left.

use super::ids::{self, ItemIds};
use super::inline::RegionCopier;
use super::item_loops::ItemIdsLoops;
use super::spans::{Span, UsualSpan};
use crate::storage::{item_lane, load_value};
use zeolite_ir::*;

/// Consecutive work-items.
#[derive(Clone, Copy)]
pub struct Row {
    pub length: Value,
    /// Their other two local ids; or `None`, for a whole group in linear order.
    pub ids: Option<[Value; 2]>,
    /// The number of its first vector in the group.
    pub first_vector: Value,
}

impl ItemIdsLoops<'_> {
    /// Runs the row from `from`, which is a multiple of the lanes, and at least one vector if
    /// the region has results.
    pub fn run_row(&self, b: &mut Builder, row: Row, from: Value) {
        let lanes = i64::from(self.grid.mapping.lanes);
        let needed = self.vectors_needed(b, row, from);
        let done = b.f.add_block(&[]);
        if self.region.results.is_empty() {
            let any = b.compare(Cond::SLt, needed.start, needed.end);
            enter_if(b, any, done);
        }
        let is_short = b.f.as_signed(row.length).is_some_and(|length| length <= lanes);
        let known = needed.as_const(b.f);
        if is_short || known.is_some_and(|(start, end)| end - start <= lanes) {
            let start = if is_short { b.i64(0) } else { needed.start };
            self.run_vector(b, row, start);
        } else {
            let zero = b.i64(0);
            match self.unmasked_span(b, row, zero) {
                None => self.sweep(b, needed, |b, start| self.run_masked(b, row, start)),
                Some(usual) if self.covers(b.f, usual.span, needed) => {
                    self.sweep(b, needed, |b, at| self.usual_copier(b, row, at, &usual).inline(b));
                }
                Some(usual) => self.sweep_both(b, row, needed, usual),
            }
        }
        b.jump(done, &[]);
        b.block = done;
    }

    /// Runs the vector that begins at `start`.
    pub fn run_vector(&self, b: &mut Builder, row: Row, start: Value) {
        let Some(usual) = self.unmasked_span(b, row, start) else {
            return self.run_masked(b, row, start);
        };
        let (masked, done) = (cold_block(b, &[]), b.f.add_block(&[]));
        let is_inside = self.is_inside(b, start, usual.span);
        if b.f.as_const(is_inside) == Some(0) {
            b.f.blocks[masked].hint = Hint::None;
        }
        enter_if(b, is_inside, masked);
        self.run_tested(b, row, start, &usual, masked);
        b.jump(done, &[]);
        b.block = masked;
        self.run_masked(b, row, start);
        b.jump(done, &[]);
        b.block = done;
    }

    fn vectors_needed(&self, b: &mut Builder, row: Row, from: Value) -> Span {
        let whole = Span { start: from, end: row.length };
        if self.guards.needed.is_empty() {
            return whole;
        }
        let first = self.first_item(b, row);
        let Span { mut start, end } = self.needed_span(b, first, whole);
        if !self.region.results.is_empty() {
            let last = b.binary_imm(BinOp::Sub, row.length, 1);
            start = b.binary(BinOp::SMin, start, last);
        }
        let lanes = u64::from(self.grid.mapping.lanes);
        Span { start: b.binary_imm(BinOp::And, start, !(lanes - 1)), end }
    }

    /// Where the copy without masks may run; `None` if there is to be no such copy.
    fn unmasked_span(&self, b: &mut Builder, row: Row, from: Value) -> Option<UsualSpan> {
        if !self.copy_unmasked || self.is_whole(b.f, row) && self.guards.are_trivial() {
            return None;
        }
        let usual = self.usual_span(b, row, from);
        let lanes = i64::from(self.grid.mapping.lanes);
        let is_too_short = |(start, end)| (start + lanes - 1) / lanes >= end / lanes;
        (!usual.span.as_const(b.f).is_some_and(is_too_short)).then_some(usual)
    }

    /// Whether every vector of `needed` is sure to be as usual.
    fn covers(&self, f: &Function, usual: Span, needed: Span) -> bool {
        let lanes = i64::from(self.grid.mapping.lanes);
        let spans = usual.as_const(f).zip(needed.as_const(f));
        !self.guards.has_vector_tests()
            && spans.is_some_and(|(usual, needed)| {
                usual.0 <= needed.0 && needed.1 <= usual.1 / lanes * lanes
            })
    }

    /// Calls `body` with the start of each vector in the span, and at least once.
    pub fn sweep(&self, b: &mut Builder, span: Span, body: impl FnOnce(&mut Builder, Value)) {
        b.repeat(&[span.start], |b, state| {
            body(b, state[0]);
            let next = b.binary_imm(BinOp::Add, state[0], self.grid.mapping.lanes.into());
            (Values::from_slice(&[next]), b.compare(Cond::SLt, next, span.end))
        });
    }

    fn sweep_both(&self, b: &mut Builder, row: Row, needed: Span, usual: UsualSpan) {
        let lanes = u64::from(self.grid.mapping.lanes);
        b.repeat(&[needed.start], |b, state| {
            let usual =
                if self.guards.has_quotients() { self.usual_span(b, row, state[0]) } else { usual };
            let last_usual = b.binary_imm(BinOp::Sub, usual.span.end, lanes);
            let [tight, after] = [(); 2].map(|()| b.f.add_block(&[Type::I64]));
            let masked = cold_block(b, &[Type::I64]);
            let is_inside = self.is_inside(b, state[0], usual.span);
            let edges = [Edge::new(tight, state), Edge::new(masked, state)];
            b.terminate(Terminator::Branch(is_inside, edges));

            let (start, unusual) = (b.switch_to(tight)[0], cold_block(b, &[]));
            Builder::new(b.f, unusual).jump(masked, &[start]);
            self.run_tested(b, row, start, &usual, unusual);
            let next = b.binary_imm(BinOp::Add, start, lanes);
            let goes_on = b.compare(Cond::SLe, next, last_usual);
            let edges = [Edge::new(tight, &[next]), Edge::new(after, &[next])];
            b.terminate(Terminator::Branch(goes_on, edges));

            let start = b.switch_to(masked)[0];
            self.run_masked(b, row, start);
            let next = b.binary_imm(BinOp::Add, start, lanes);
            b.jump(after, &[next]);

            let next = b.switch_to(after)[0];
            (Values::from_slice(&[next]), b.compare(Cond::SLt, next, needed.end))
        });
    }

    fn is_inside(&self, b: &mut Builder, start: Value, span: Span) -> Value {
        let last = b.binary_imm(BinOp::Sub, span.end, self.grid.mapping.lanes.into());
        let (begun, fits) =
            (b.compare(Cond::SLe, span.start, start), b.compare(Cond::SLe, start, last));
        b.and(begun, fits)
    }

    fn is_whole(&self, f: &Function, row: Row) -> bool {
        let lanes = u64::from(self.grid.mapping.lanes);
        lanes == 1 || f.as_const(row.length).is_some_and(|length| length.is_multiple_of(lanes))
    }

    /// The row's first work-item, in every lane.
    pub fn first_item(&self, b: &mut Builder, row: Row) -> ItemIds {
        let zero = b.i64(0);
        self.item_at(b, row, zero, zero)
    }

    /// The work-items of the vector that begins at `start`.
    fn item(&self, b: &mut Builder, row: Row, start: Value) -> ItemIds {
        let lane = item_lane(b, self.grid.mapping.lanes);
        let lane = b.resize(Type::I64, lane, false);
        let position = b.add(start, lane);
        self.item_at(b, row, start, position)
    }

    pub fn item_at(&self, b: &mut Builder, row: Row, start: Value, position: Value) -> ItemIds {
        let local_id = match row.ids {
            Some([y, z]) => self.along_axis([position, y, z]),
            None => {
                let position = b.resize(Type::I32, position, false);
                let size = self.grid.group.size.map(|size| b.resize(Type::I32, size, false));
                ids::split(b, position, size).map(|id| b.resize(Type::I64, id, false))
            }
        };
        let left = b.sub(row.length, start);
        let left = b.resize(Type::I32, left, false);
        ItemIds { local_id, first_vector: row.first_vector, start, left }
    }

    /// For a vector in which every lane exists and is in the usual span.
    pub fn usual_copier(
        &self,
        b: &mut Builder,
        row: Row,
        start: Value,
        usual: &UsualSpan,
    ) -> RegionCopier<'_> {
        let item = ItemIds { left: b.i32(self.grid.mapping.lanes), ..self.item(b, row, start) };
        let mut copier = RegionCopier::new(self, item);
        for (assumption, &base) in self.guards.usual.iter().zip(&usual.bases) {
            copier.take(b, assumption, base);
        }
        copier
    }

    /// Runs a vector of the usual span without masks, if it passes the tests that are left.
    fn run_tested(
        &self,
        b: &mut Builder,
        row: Row,
        start: Value,
        span: &UsualSpan,
        otherwise: Block,
    ) {
        let mut copier = self.usual_copier(b, row, start, span);
        let mut tests = self.usual_copier(b, row, start, span);
        let mut unusual = b.bool(false);
        for &(condition, usual) in &self.guards.tested {
            let value = tests.evaluate(b, condition);
            let differs = if usual { b.not(value) } else { value };
            unusual = b.or(unusual, differs);
            copier.assume(condition, b.bool(usual));
        }
        for &(guessed, stride) in &self.guards.affine {
            let value = tests.evaluate(b, guessed);
            let exact = affine_from_first_lane(b, value, stride);
            let differs = b.compare(Cond::Ne, value, exact);
            unusual = b.or(unusual, differs);
            copier.assume(guessed, exact);
        }
        if b.f.as_const(unusual) != Some(0) {
            let any_unusual = b.inst(Op::AnyLane, Type::Bool, &[unusual]);
            let all_usual = b.not(any_unusual);
            enter_if(b, all_usual, otherwise);
        }
        copier.inline(b);
    }

    fn run_masked(&self, b: &mut Builder, row: Row, start: Value) {
        let (mut item, done) = (self.item(b, row, start), b.f.add_block(&[]));
        if self.is_whole(b.f, row) {
            item.left = b.i32(self.grid.mapping.lanes);
        } else {
            let lane = b.builtin(Builtin::SubGroupLocalId);
            let exists = b.compare(Cond::SLt, lane, item.left);
            enter_if(b, exists, done);
        }
        let copier = RegionCopier::new(self, item);
        if let Some(positions) = self.grid.regions.positions.filter(|_| self.number != 0) {
            let own = copier.position_address(b, positions);
            let position = load_value(b, own, Type::I32, false);
            let waits_here = b.compare_imm(Cond::Eq, position, self.number.into());
            enter_if(b, waits_here, done);
        }
        copier.inline(b);
        b.jump(done, &[]);
        b.block = done;
    }
}

fn affine_from_first_lane(b: &mut Builder, value: Value, stride: i64) -> Value {
    let (ty, zero, lane) = (b.ty(value), b.i32(0), b.builtin(Builtin::SubGroupLocalId));
    let first = b.inst(Op::Shuffle, ty, &[value, zero]);
    let lane = b.resize(ty.to_int(), lane, false);
    let offset = b.binary_imm(BinOp::Mul, lane, stride as u64);
    if ty.is_int() { b.add(first, offset) } else { b.ptr_add(first, offset) }
}

fn cold_block(b: &mut Builder, params: &[Type]) -> Block {
    let block = b.f.add_block(params);
    b.f.blocks[block].hint = Hint::Cold;
    block
}

fn enter_if(b: &mut Builder, condition: Value, otherwise: Block) {
    let inside = b.f.add_block(&[]);
    b.branch(condition, inside, otherwise);
    b.block = inside;
}
