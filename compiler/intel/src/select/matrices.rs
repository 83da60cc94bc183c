//! Products on the systolic array, whose operands each lie in consecutive registers.
//!
//! Sums that a loop carries are given such registers from the start, and are added to in place.

use super::InstSelector;
use super::operands::raw_type;
use crate::machine::{Kind, Operand, View};
use gen_isa::{Channels, Precision, Type};
use zeolite_ir::{self as ir, MatrixRole, Op, TensorInput, Value, WarpOp};

/// The elements of B, the sums, and the elements of A.
fn operands(f: &ir::Function, product: Value) -> [&[Value]; 3] {
    let mut parts = f.args(product).chunk_by(|&a, &b| f.ty(a) == f.ty(b));
    [(); 3].map(|()| parts.next().expect("the verifier has seen three parts"))
}

impl<'a> InstSelector<'a> {
    /// Those of one `dpas`. A wider sub-group takes one for each such slice of its channels.
    fn columns(&self) -> u8 {
        self.platform.register_dwords() as u8
    }

    fn rows(&mut self, count: usize, ty: Type) -> View {
        View::new(self.new_reg(count * self.platform.register_bytes), 4, ty)
    }

    fn row(&self, rows: View, index: usize) -> View {
        rows.shifted(index * self.platform.register_bytes)
    }

    /// Whether a product may overwrite the sum: nothing else reads it, not even in another iteration.
    fn is_consumed_by(&self, product: Value, sum: Value) -> bool {
        let innermost = |value| self.homes[value].map(|block| self.layout.loops.innermost(block));
        self.uses[sum] == 1 && innermost(sum) == innermost(product)
    }

    pub(super) fn place_sums(&mut self) {
        let f = self.f;
        if self.lanes != self.columns() {
            return;
        }
        self.channels = Channels::masked(self.lanes);
        for product in self.layout.cfg.insts(f) {
            let Op::Warp(WarpOp::Systolic(_)) = f.op(product) else { continue };
            let [_, sums, _] = operands(f, product);
            let is_carried = |&sum: &Value| {
                f.op(sum) == Op::Param
                    && self.homes[sum] == self.homes[sums[0]]
                    && self.homes[sum] != Some(f.entry())
                    && !self.is_uniform(sum)
                    && self.is_consumed_by(product, sum)
            };
            if sums.iter().all(is_carried) {
                let rows = self.rows(sums.len(), Type::UD);
                for (index, &sum) in sums.iter().enumerate() {
                    self.set_location(sum, self.row(rows, index));
                }
            }
        }
    }

    /// Lets a loop's exit read the sums where the loop has them, which saves a copy in each iteration.
    pub(super) fn leave_sums_in_place(&mut self, exit: &ir::Edge, back: &ir::Edge) {
        let f = self.f;
        if self.layout.cfg.predecessors(exit.target).len() != 1 {
            return;
        }
        for (&param, &sum) in f.blocks[exit.target].params.iter().zip(&exit.args) {
            if !self.is_product(sum) || self.uses[sum] != 2 {
                continue;
            }
            let place = self.locations[sum][0];
            let mut carried = f.blocks[back.target].params.iter().zip(&back.args);
            if carried.any(|(&own, &arg)| arg == sum && self.locations[own][0] == place) {
                self.locations[param][0] = place;
            }
        }
    }

    fn is_product(&self, value: Value) -> bool {
        matches!(self.f.view(value), (Op::Result(_), &[from]) if matches!(self.f.op(from), Op::Warp(_)))
    }

    /// The current channels' slice of a value.
    fn slice(&mut self, value: Value) -> Operand {
        let whole = self.on_channels(Channels::masked(self.lanes), |this| this.raw(value));
        whole.view().map_or(whole, |view| view.skip(self.channels.first).into())
    }

    pub(super) fn multiply_matrices(&mut self, product: Value, input: TensorInput) {
        let (f, columns) = (self.f, self.columns());
        let [of_b, sums, of_a] = operands(f, product);
        let [a, b] = match input {
            TensorInput::Half => [Precision::HF; 2],
            TensorInput::BFloat16 => [Precision::BF; 2],
            TensorInput::TensorFloat32 => [Precision::TF32; 2],
            TensorInput::Bytes(signs) => {
                signs.map(|signed| if signed { Precision::S8 } else { Precision::U8 })
            }
        };
        let kind = Kind::Dpas { rows: sums.len() as u8, a, b };
        let ty = if a.is_float() { Type::F } else { Type::D };
        self.channels = Channels::masked(self.lanes);
        let left = self.factor(of_a, MatrixRole::A);
        let mut slices = Vec::new();
        for first in (0..self.lanes).step_by(columns.into()) {
            self.channels = Channels { count: columns, first, no_mask: false };
            let right = self.factor(of_b, MatrixRole::B);
            let rows = self.sums(product, sums).typed(ty);
            // All channels are on, and `dpas` starts at the first.
            self.channels = Channels::masked(columns);
            self.push(kind, rows, &[rows, right, left].map(Operand::from));
            slices.push(rows.typed(Type::UD));
        }
        for result in std::mem::take(&mut self.call_results[product]) {
            let Op::Result(index) = f.op(result) else { continue };
            let mut place = self.row(slices[0], index as usize);
            if slices.len() > 1 {
                place =
                    self.on_channels(Channels::masked(self.lanes), |this| this.temporary(Type::UD));
                for (first, &rows) in (0..).step_by(columns.into()).zip(&slices) {
                    self.channels = Channels { count: columns, first, no_mask: false };
                    self.mov(place.skip(first), self.row(rows, index as usize));
                }
            }
            self.channels = Channels::masked(self.lanes);
            self.set_location(result, place);
        }
    }

    /// Registers that have the sums, and may be overwritten.
    fn sums(&mut self, product: Value, sums: &[Value]) -> View {
        let places: Vec<Operand> = sums.iter().map(|&sum| self.slice(sum)).collect();
        let owns = |(index, &sum): (usize, &Value), first| {
            let is_own = self.is_product(sum) || self.f.op(sum) == Op::Param;
            is_own
                && self.is_consumed_by(product, sum)
                && places[index] == self.row(first, index).into()
        };
        if let Some(first) = places[0].view().filter(|view| view.stride == 4)
            && self.lanes == self.columns()
            && sums.iter().enumerate().all(|sum| owns(sum, first))
        {
            return first;
        }
        let rows = self.rows(sums.len(), Type::UD);
        for (index, place) in places.into_iter().enumerate() {
            self.mov(self.row(rows, index), place);
        }
        rows
    }

    fn factor(&mut self, elements: &'a [Value], role: MatrixRole) -> View {
        let key = (elements, role, self.channels.first);
        if let Some(&known) = self.factors.get(&key) {
            return known;
        }
        let ty = raw_type(self.f.ty(elements[0]));
        let bytes = elements.len() * usize::from(self.channels.count) * ty.bytes();
        let factor = View::new(self.new_reg(bytes), 4, Type::UD);
        if role == MatrixRole::A {
            let packed = View::new(factor.reg, ty.bytes() as u8, ty);
            for (index, &element) in elements.iter().enumerate() {
                let source = self.raw(element);
                self.mov(packed.shifted(index * usize::from(self.lanes) * ty.bytes()), source);
            }
        } else {
            for (index, dword) in elements.chunks(4 / ty.bytes()).enumerate() {
                self.interleave(self.row(factor, index), dword, ty);
            }
        }
        self.factors.insert(key, factor);
        factor
    }

    /// Fills each dword of a row with these elements. One load may have left them so already.
    fn interleave(&mut self, row: View, elements: &[Value], ty: Type) {
        let sources: Vec<Operand> = elements.iter().map(|&element| self.slice(element)).collect();
        let field = |dwords: View, index: usize| dwords.typed(ty).shifted(index * ty.bytes());
        if let Some(first) =
            sources[0].view().filter(|view| view.stride == 4 && view.offset % 4 == 0)
            && (0..sources.len()).all(|index| sources[index] == field(first, index).into())
        {
            self.mov(row, first.typed(Type::UD));
            return;
        }
        for (index, source) in sources.into_iter().enumerate() {
            self.mov(field(row, index), source);
        }
    }
}
