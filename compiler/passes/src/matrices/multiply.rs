//! `A * B + C`, on a matrix unit or with shuffles and ordinary arithmetic.

use super::fragments::{Fragment, Source, Threads};
use super::layout::Layout;
use zeolite_ir::*;

/// A loop over rows does at least this many multiplications in each trip.
const MIN_TRIP: u32 = 128;

pub struct Product {
    /// `A`, `B` and `C`: in the layouts of tensor cores if those are used, and else dense.
    pub operands: [Fragment; 3],
    pub result: Layout,
    pub encodings: [Encoding; 4],
    pub saturates: bool,
    pub tensor_input: Option<TensorInput>,
    pub systolic_input: Option<TensorInput>,
    pub threads: Threads,
}

impl Product {
    pub fn build(&self, b: &mut Builder) -> Fragment {
        let addends = self.widened(b, 2);
        let is_integer = self.encodings[3].is_integer();
        let saturates = self.saturates && is_integer;
        let mut sums = addends.clone();
        if saturates {
            sums.fill(b.constant(self.sum_type(), 0));
        }
        match (self.tensor_input, self.systolic_input) {
            (Some(input), _) => self.on_tensor_cores(b, input, &mut sums),
            (_, Some(input)) => self.on_systolic_array(b, input, &mut sums),
            _ => self.by_rows(b, &mut sums),
        }
        let (ty, encoding) = (self.result.ty.element(), self.encodings[3]);
        let finish = |(sum, addend)| match encoding {
            _ if saturates => add_saturating(b, sum, addend, ty, encoding == Encoding::Signed),
            Encoding::Signed | Encoding::Unsigned => b.resize(ty, sum, false),
            Encoding::BFloat16 => round_to_bfloat16(b, sum),
            Encoding::Float => {
                let single =
                    if ty == Type::F64 { sum } else { b.cast(CastOp::FloatResize, Type::F32, sum) };
                b.cast(CastOp::FloatResize, ty, single)
            }
        };
        Fragment {
            layout: self.result,
            registers: sums.into_iter().zip(addends).map(finish).collect(),
        }
    }

    fn sum_type(&self) -> Type {
        let mut layouts = self.operands.iter().map(|operand| operand.layout).chain([self.result]);
        match (self.encodings[3].is_integer(), layouts.any(|it| it.ty.element().bits() == 64)) {
            (true, false) => Type::I32,
            (true, true) => Type::I64,
            (false, false) => Type::F32,
            (false, true) => Type::F64,
        }
    }

    /// An operand's elements, in the type of the sums.
    fn widened(&self, b: &mut Builder, operand: usize) -> Vec<Value> {
        let (ty, encoding) = (self.sum_type(), self.encodings[operand]);
        let widen = |&element: &Value| match encoding {
            Encoding::Signed | Encoding::Unsigned => {
                b.resize(ty, element, encoding == Encoding::Signed)
            }
            Encoding::Float => b.cast(CastOp::FloatResize, ty, element),
            Encoding::BFloat16 => {
                let low = b.resize(Type::I32, element, false);
                let high = b.binary_imm(BinOp::Shl, low, 16);
                let single = b.cast(CastOp::Bits, Type::F32, high);
                b.cast(CastOp::FloatResize, ty, single)
            }
        };
        self.operands[operand].registers.iter().map(widen).collect()
    }

    /// An instruction takes two by two tiles of `left`, two of `right`, and two tiles of sums.
    fn on_tensor_cores(&self, b: &mut Builder, mut input: TensorInput, sums: &mut [Value]) {
        let [mut left, mut right] = [&self.operands[0], &self.operands[1]];
        if self.result.tiling().0 == 0 {
            (left, right) = (right, left);
            if let TensorInput::Bytes(signs) = &mut input {
                signs.reverse();
            }
        }
        let ([across, along], depth) = (self.result.tiles(), left.layout.tiles()[1]);
        let (no_tile, no_sum) = (b.i32(0), b.constant(input.accumulator(), 0));
        let tile = |factor: &Fragment, line: u32, k: u32| {
            let found = factor.registers.get((line * depth + k) as usize);
            found.copied().filter(|_| k < depth).unwrap_or(no_tile)
        };
        for k in (0..depth).step_by(2) {
            for (i, j) in (0..across).step_by(2).flat_map(|i| (0..along).map(move |j| (i, j))) {
                let indices =
                    [0, 1, 2, 3].map(|n| (2 * ((i + n / 2) * along + j) + n % 2) as usize);
                let mut args = Vec::from([0, 1, 2, 3].map(|n| tile(left, i + n % 2, k + n / 2)));
                args.extend([k, k + 1].map(|k| tile(right, j, k)));
                args.extend(indices.map(|index| sums.get(index).copied().unwrap_or(no_sum)));
                let product = b.inst(Op::Warp(WarpOp::MulAdd(input)), Type::Void, &args);
                for (result, index) in (0..).zip(indices) {
                    if let Some(sum) = sums.get_mut(index) {
                        *sum = b.inst(Op::Result(result), input.accumulator(), &[product]);
                    }
                }
            }
        }
    }

    /// A row of each matrix is a whole number of a work-item's elements, so none changes its lane.
    fn on_systolic_array(&self, b: &mut Builder, input: TensorInput, sums: &mut [Value]) {
        let ([left, right, _], lanes) = (&self.operands, self.result.period());
        let ([rows, inner], across) = (left.layout.ty.shape(), self.result.ty.shape()[1] / lanes);
        let depth = SYSTOLIC_BYTES / left.layout.ty.element().bytes();
        for first in (0..rows).step_by(SYSTOLIC_ROWS as usize) {
            let band = first..rows.min(first + SYSTOLIC_ROWS);
            for start in (0..inner).step_by(depth as usize) {
                let ks = start..start + depth;
                let of_left = |row| {
                    let element = move |k| left.registers[((row * inner + k) / lanes) as usize];
                    ks.clone().step_by(lanes as usize).map(element)
                };
                for column in 0..across {
                    let index = |row| (row * across + column) as usize;
                    let args: Vec<Value> = (ks.clone().map(|k| right.registers[index(k)]))
                        .chain(band.clone().map(|row| sums[index(row)]))
                        .chain(band.clone().flat_map(of_left))
                        .collect();
                    let product = b.inst(Op::Warp(WarpOp::Systolic(input)), Type::Void, &args);
                    for (result, row) in (0..).zip(band.clone()) {
                        sums[index(row)] =
                            b.inst(Op::Result(result), input.accumulator(), &[product]);
                    }
                }
            }
        }
    }

    /// A large product is a loop over bands of rows, which keeps its code short.
    fn by_rows(&self, b: &mut Builder, sums: &mut [Value]) {
        let (left, right) = (self.widened(b, 0), self.widened(b, 1));
        let ([rows, columns], lanes) = (self.result.ty.shape(), self.result.period());
        let depth = self.operands[0].layout.ty.shape()[1];
        let suits = |&band: &u32| {
            rows.is_multiple_of(band)
                && [depth, columns].iter().all(|side| (band * side).is_multiple_of(lanes))
                && band * depth * columns >= MIN_TRIP * lanes
        };
        let Some(band) = (1..rows).find(suits) else { return self.band(b, left, right, sums) };
        let ty = self.sum_type();
        let size = u64::from(ty.bytes());
        let write = |b: &mut Builder, start: Value, values: &[Value]| {
            for (index, &value) in (0..).zip(values) {
                let address = b.ptr_add_imm(start, index * size);
                b.store(address, value);
            }
        };
        let read = |b: &mut Builder, start: Value, count: u64| -> Vec<Value> {
            let element = |index| {
                let address = b.ptr_add_imm(start, index * size);
                b.load(ty, address)
            };
            (0..count).map(element).collect()
        };
        let slots = [&left[..], &*sums].map(|values| {
            let slot = b.f.add_slot(values.len() as u64 * size, ty.bytes());
            write(b, slot, values);
            slot
        });
        let (counts, first) =
            ([depth, columns].map(|side| u64::from(band * side / lanes)), b.i64(0));
        b.repeat(&[first], |b, trip| {
            b.f.blocks[b.block].hint = Hint::NoUnroll;
            let starts = [0, 1].map(|at| {
                let offset = b.binary_imm(BinOp::Mul, trip[0], counts[at] * size);
                b.ptr_add(slots[at], offset)
            });
            let [left, mut sums] = [0, 1].map(|at| read(b, starts[at], counts[at]));
            self.band(b, left, right, &mut sums);
            write(b, starts[1], &sums);
            let next = b.binary_imm(BinOp::Add, trip[0], 1);
            (Values::from_slice(&[next]), b.compare_imm(Cond::ULt, next, (rows / band).into()))
        });
        sums.copy_from_slice(&read(b, slots[1], sums.len() as u64));
    }

    /// Adds to the sums of the first rows, given those rows of `A` and all of `B`.
    fn band(&self, b: &mut Builder, left: Vec<Value>, right: Vec<Value>, sums: &mut [Value]) {
        let mut left = Source::new(self.threads, self.operands[0].layout, left);
        let mut right = Source::new(self.threads, self.operands[1].layout, right);
        // Four sums at a time hide the latency of an addition, and still fit in registers.
        for (first, sums) in (0..).step_by(4).zip(sums.chunks_mut(4)) {
            for k in 0..self.operands[0].layout.ty.shape()[1] {
                for (index, sum) in (first..).zip(&mut *sums) {
                    let place = |thread| self.result.clamped_place(thread, index);
                    let x = left.fetch(b, |thread| [place(thread)[0], k]);
                    let y = right.fetch(b, |thread| [k, place(thread)[1]]);
                    *sum = if b.ty(x).is_float() {
                        b.fma(x, y, *sum)
                    } else {
                        let product = b.mul(x, y);
                        b.add(*sum, product)
                    };
                }
            }
        }
    }
}

/// The sum as the nearest value of `ty`, which is no wider than the operands.
fn add_saturating(b: &mut Builder, x: Value, y: Value, ty: Type, signed: bool) -> Value {
    let clamped = if signed {
        let (sum, most) = (b.binary(BinOp::SAddSat, x, y), ty.mask() >> 1);
        let low = b.binary_imm(BinOp::SMin, sum, most);
        b.binary_imm(BinOp::SMax, low, !most)
    } else {
        let sum = b.binary(BinOp::UAddSat, x, y);
        b.binary_imm(BinOp::UMin, sum, ty.mask())
    };
    b.resize(ty, clamped, false)
}

/// To nearest, with ties to even.
fn round_to_bfloat16(b: &mut Builder, x: Value) -> Value {
    let single = b.cast(CastOp::FloatResize, Type::F32, x);
    let bits = b.cast(CastOp::Bits, Type::I32, single);
    let kept = b.binary_imm(BinOp::UShr, bits, 16);
    let odd = b.binary_imm(BinOp::And, kept, 1);
    let half = b.binary_imm(BinOp::Add, odd, 0x7fff);
    let (raised, quiet) = (b.add(bits, half), b.binary_imm(BinOp::Or, bits, 1 << 22));
    let is_nan = b.compare(Cond::FUnordered, single, single);
    let chosen = b.select(is_nan, quiet, raised);
    let high = b.binary_imm(BinOp::UShr, chosen, 16);
    b.resize(Type::I16, high, false)
}
