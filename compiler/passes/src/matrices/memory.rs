//! Loads and stores of matrices.
//!
//! The wide accesses need an aligned matrix that lies within its bounds. Where that is not proved it
//! is tested, and a cold path goes element by element.

use super::fragments::{Fragment, Threads, field};
use super::layout::{Kind, Layout, Place, TILE, per_word};
use zeolite_ir::*;

/// The bytes in a line of a tile.
const TILE_LINE: u32 = 16;

/// The operands of a load or a store.
pub struct Transfer {
    threads: Threads,
    address: Value,
    order: Value,
    stride: Value,
    /// The address's line and position, then the number of lines and their length.
    bounds: Option<[Value; 4]>,
    /// Of the address and the stride.
    proved_align: u32,
}

/// How a matrix lies in registers and in memory.
#[derive(Clone, Copy)]
struct Form {
    layout: Layout,
    order: MatrixOrder,
}

/// One way to make a transfer.
#[derive(Clone, Copy)]
struct Path<'a> {
    transfer: &'a Transfer,
    form: Form,
    align: u32,
    bounds: Option<[Value; 4]>,
}

/// A line, and a position in it.
type Spot = [u32; 2];

/// The alignment that a load with these operands would test for, if any.
pub fn useful_align(f: &Function, args: &[Value], layout: Layout) -> Option<u32> {
    use MatrixOrder::*;
    let order = *[RowMajor, ColumnMajor, Packed].get(f.as_const(args[1])? as usize)?;
    let form = Form { layout, order };
    Some(form.useful_align(f, specific(f, args[0]), args[2])).filter(|&align| align > form.size())
}

/// A generic pointer as the local or global one that it was made from.
fn specific(f: &Function, pointer: Value) -> Value {
    match f.view(pointer) {
        (Op::Cast(CastOp::Space), &[inner])
            if matches!(f.ty(inner), Type::Ptr(Space::Local | Space::Global)) =>
        {
            inner
        }
        _ => pointer,
    }
}

impl Transfer {
    pub fn new(f: &Function, args: &[Value], threads: Threads, proved_align: u32) -> Self {
        let (address, order, stride) = (specific(f, args[0]), args[1], args[2]);
        Self { threads, address, order, stride, bounds: args[3..].try_into().ok(), proved_align }
    }

    /// Takes the first lane's operands, which are everyone's. A CPU then needs no gathers.
    pub fn broadcast(&mut self, b: &mut Builder) {
        let first = |b: &mut Builder, value: Value| {
            let lane = b.i32(0);
            if b.f.op(value).is_leaf() {
                value
            } else {
                b.inst(Op::Shuffle, b.ty(value), &[value, lane])
            }
        };
        // A pointer that still starts at an argument or a variable keeps what is known of that.
        let (root, steps) = b.f.pointer_steps(self.address);
        let is_known = b.f.op(root).is_leaf() || b.f.params().contains(&root);
        self.address = match steps.into_iter().reduce(|sum, step| b.add(sum, step)) {
            Some(offset) if is_known => {
                let offset = first(b, offset);
                b.ptr_add(root, offset)
            }
            None if is_known => root,
            _ => first(b, self.address),
        };
        self.stride = first(b, self.stride);
        self.bounds = self.bounds.map(|bounds| bounds.map(|bound| first(b, bound)));
    }

    pub fn load(&self, b: &mut Builder, layout: Layout) -> Fragment {
        let types = layout.register_types();
        let registers = self.on_each_path(b, layout, &types, &|b, path| path.load(b));
        Fragment { layout, registers }
    }

    pub fn store(&self, b: &mut Builder, fragment: &Fragment) {
        let elements = fragment.elements(b);
        self.on_each_path(b, fragment.layout, &[], &|b, path| {
            path.store(b, &elements);
            Vec::new()
        });
    }

    fn on_each_path(
        &self,
        b: &mut Builder,
        layout: Layout,
        results: &[Type],
        build: &dyn Fn(&mut Builder, Path) -> Vec<Value>,
    ) -> Vec<Value> {
        use MatrixOrder::*;
        let in_order = |b: &mut Builder, order| {
            let form = Form { layout, order };
            let align = self.proved_align.max(form.size());
            let slow = Path { transfer: self, form, align, bounds: self.bounds };
            let useful = form.useful_align(b.f, self.address, self.stride);
            let fast = Path { align: align.max(useful), bounds: None, ..slow };
            let suits = fast.test(b, align);
            either(b, suits, results, Hint::Cold, |b| build(b, fast), |b| build(b, slow))
        };
        let [by_rows, packed] = [RowMajor, Packed].map(|order| order as u64);
        let is_by_rows = b.compare_imm(Cond::Eq, self.order, by_rows);
        let otherwise = |b: &mut Builder| {
            let is_packed = b.compare_imm(Cond::Eq, self.order, packed);
            let by_columns = |b: &mut Builder| in_order(b, ColumnMajor);
            either(b, is_packed, results, Hint::None, |b| in_order(b, Packed), by_columns)
        };
        either(b, is_by_rows, results, Hint::None, |b| in_order(b, RowMajor), otherwise)
    }
}

/// The values of one of two arms. The hint is for the second.
fn either(
    b: &mut Builder,
    condition: Value,
    types: &[Type],
    hint: Hint,
    then: impl FnOnce(&mut Builder) -> Vec<Value>,
    otherwise: impl FnOnce(&mut Builder) -> Vec<Value>,
) -> Vec<Value> {
    match b.f.as_const(condition) {
        Some(0) => return otherwise(b),
        Some(_) => return then(b),
        None => {}
    }
    let [yes, no, join] = [&[][..], &[], types].map(|params| b.f.add_block(params));
    b.f.blocks[no].hint = hint;
    b.branch(condition, yes, no);
    b.switch_to(yes);
    let values = then(b);
    b.jump(join, &values);
    b.switch_to(no);
    let values = otherwise(b);
    b.jump(join, &values);
    b.switch_to(join).into_vec()
}

impl Form {
    fn size(self) -> u32 {
        self.layout.ty.element().bytes()
    }

    fn spot(self, [row, column]: Place) -> Spot {
        let packed = per_word(self.layout.ty);
        match self.order {
            MatrixOrder::RowMajor => [row, column],
            MatrixOrder::ColumnMajor => [column, row],
            MatrixOrder::Packed => [row / packed, column * packed + row % packed],
        }
    }

    /// Whether a thread's neighbours in a tile are neighbours in memory.
    fn has_runs(self) -> bool {
        let (axis, run) = self.layout.tiling();
        let mut last = [0; 2];
        last[axis] = run - 1;
        self.spot(last) == [0, run - 1] && self.layout.ty.shape()[axis].is_multiple_of(run)
    }

    /// Whether a factor's tiles are whole and lie in memory as they do in registers (`false`), or
    /// are the transposes of such tiles (`true`).
    fn transposes_tiles(self) -> Option<bool> {
        let axis = self.layout.tiling().0;
        let is_transposed = match self.order {
            MatrixOrder::RowMajor => axis == 0,
            MatrixOrder::ColumnMajor => axis == 1,
            MatrixOrder::Packed => return None,
        };
        let is_whole = self.layout.ty.shape()[1 - axis].is_multiple_of(TILE);
        (is_whole && (!is_transposed || self.size() == 2)).then_some(is_transposed)
    }

    /// The alignment from which the accesses gain nothing more.
    fn useful_align(self, f: &Function, address: Value, stride: Value) -> u32 {
        let has_tiles = self.transposes_tiles().is_some();
        let may_load_tiles = f.ty(address) == Type::Ptr(Space::Local)
            && f.as_const(stride).is_none_or(|stride| stride.is_multiple_of(TILE_LINE.into()));
        match self.layout.kind {
            Kind::Factor if has_tiles && may_load_tiles => TILE_LINE,
            Kind::Factor if has_tiles || self.has_runs() => 4,
            Kind::Tiles { run, .. } if self.has_runs() => run * self.size(),
            _ => self.size(),
        }
    }
}

impl Path<'_> {
    /// Whether the matrix is as aligned as this path needs, and lies within the bounds.
    fn test(self, b: &mut Builder, proved_align: u32) -> Value {
        let Transfer { address, stride, bounds, .. } = *self.transfer;
        let mut conditions = Vec::new();
        if self.align > proved_align {
            let address = b.cast(CastOp::Bits, Type::I64, address);
            let [address, stride] = [address, stride].map(|wide| b.resize(Type::I32, wide, false));
            let both = b.or(address, stride);
            let low = b.binary_imm(BinOp::And, both, (self.align - 1).into());
            conditions.push(b.compare_imm(Cond::Eq, low, 0));
        }
        if let Some(bounds) = bounds {
            let [rows, columns] = self.form.layout.ty.shape();
            let last_column = (0..rows).map(|row| self.form.spot([row, columns - 1]));
            let last = last_column.fold([0; 2], |all, spot| [0, 1].map(|at| all[at].max(spot[at])));
            for corner in [[0; 2], last] {
                let corner = corner.map(|at| b.i32(at));
                conditions.push(is_inside(b, bounds, corner));
            }
        }
        conditions.into_iter().reduce(|all, next| b.and(all, next)).unwrap_or(b.bool(true))
    }

    /// Each thread's address, and what is known of its alignment. The part that differs between
    /// threads comes first, so that the accesses of one matrix share it.
    fn address(self, b: &mut Builder, spot_of: &dyn Fn(u32) -> Spot) -> (Value, Access) {
        let Transfer { threads, address, stride, .. } = *self.transfer;
        let [lines, positions] = [0, 1].map(|at| threads.table(|thread| spot_of(thread)[at]));
        let low_bits = positions.iter().fold(self.align, |bits, at| bits | (at * self.form.size()));
        let least = [&lines, &positions].map(|table| table.iter().copied().min().unwrap_or(0));
        let [line, position] =
            [(&lines, least[0]), (&positions, least[1])].map(|(table, least)| {
                let own = threads.vary(b, |thread| table[thread as usize] - least);
                b.resize(Type::I64, own, false)
            });
        let (down, along) =
            (b.mul(line, stride), b.binary_imm(BinOp::Mul, position, self.form.size().into()));
        let own = b.add(down, along);
        let first = b.ptr_add(address, own);
        let down = b.binary_imm(BinOp::Mul, stride, least[0].into());
        let line = b.ptr_add(first, down);
        let access = Access::aligned(1 << low_bits.trailing_zeros());
        (b.ptr_add_imm(line, (least[1] * self.form.size()).into()), access)
    }

    fn read(self, b: &mut Builder, ty: Type, spot_of: &dyn Fn(u32) -> Spot) -> Value {
        let (address, access) = self.address(b, spot_of);
        b.inst(Op::Load(access), ty, &[address])
    }

    fn spot_of(self, index: u32) -> impl Fn(u32) -> Spot {
        move |thread| self.form.spot(self.form.layout.clamped_place(thread, index))
    }

    fn is_in_bounds(self, b: &mut Builder, index: u32) -> Option<Value> {
        let (bounds, threads) = (self.bounds?, self.transfer.threads);
        let spot = [0, 1].map(|at| threads.vary(b, |thread| self.spot_of(index)(thread)[at]));
        Some(is_inside(b, bounds, spot))
    }

    fn load(self, b: &mut Builder) -> Vec<Value> {
        if self.bounds.is_none() && self.form.layout.kind == Kind::Factor && self.align >= 4 {
            let (tiles, run) =
                (self.form.layout.register_types().len() as u32, self.form.layout.tiling().1);
            let is_local = b.ty(self.transfer.address) == Type::Ptr(Space::Local);
            match self.form.transposes_tiles() {
                Some(transposed) if is_local && self.align >= TILE_LINE => {
                    return self.load_tiles(b, tiles, transposed);
                }
                Some(true) => {
                    return (0..tiles).map(|tile| self.load_transposed(b, tile)).collect();
                }
                _ if self.form.has_runs() => {
                    let word = |tile| self.read(b, Type::I32, &self.spot_of(tile * run));
                    return (0..tiles).map(word).collect();
                }
                _ => {}
            }
        }
        let elements =
            (0..self.form.layout.length()).map(|index| self.load_element(b, index)).collect();
        Fragment::from_elements(b, self.form.layout, elements).registers
    }

    fn load_element(self, b: &mut Builder, index: u32) -> Value {
        let (ty, spot_of) = (self.form.layout.ty.element(), self.spot_of(index));
        if let Some(is_inside) = self.is_in_bounds(b, index) {
            let zero = b.constant(ty, 0);
            return b
                .when(is_inside, &[zero], |b| [self.read(b, ty, &spot_of)].into_iter().collect())
                [0];
        }
        // The lanes of a packed row read neighbouring words, which the next rows share.
        let (packed, [rows, columns]) =
            (per_word(self.form.layout.ty), self.form.layout.ty.shape());
        if let (MatrixOrder::Packed, Kind::Dense { lanes }) =
            (self.form.order, self.form.layout.kind)
            && packed > 1
            && rows.is_multiple_of(packed)
            && columns.is_multiple_of(lanes)
        {
            let position = self.form.layout.place(0, index)[0] % packed;
            let word = self.read(b, Type::I32, &|thread| {
                let [line, at] = spot_of(thread);
                [line, at - position]
            });
            return field(b, word, ty, position);
        }
        self.read(b, ty, &spot_of)
    }

    /// The start of a tile.
    fn corner(self, tile: u32) -> Spot {
        self.form.spot(self.form.layout.place(0, tile * self.form.layout.tiling().1))
    }

    fn load_transposed(self, b: &mut Builder, tile: u32) -> Value {
        let [line, position] = self.corner(tile);
        let word =
            self.read(b, Type::I32, &|thread| [line + thread / 4, position + thread % 4 * 2]);
        b.inst(Op::Warp(WarpOp::Transpose), Type::I32, &[word])
    }

    /// Loads the tiles in the order in which a product takes them, so that they need no moves.
    fn load_tiles(self, b: &mut Builder, tiles: u32, transposed: bool) -> Vec<Value> {
        let along = self.form.layout.tiles()[1];
        let mut order: Vec<u32> = (0..tiles).collect();
        if self.form.layout.ty.role == MatrixRole::A {
            order.sort_by_key(|tile| (tile / along / 2, tile % along));
        }
        let mut registers = vec![b.f.undef(Type::I32); order.len()];
        let mut left = &order[..];
        while !left.is_empty() {
            let (batch, rest) = left.split_at(1 << left.len().min(4).ilog2());
            let (address, _) = self.address(b, &|thread| {
                let [line, position] = self.corner(batch[(thread / TILE) as usize % batch.len()]);
                [line + thread % TILE, position]
            });
            let op = WarpOp::LoadTiles { count: batch.len() as u8, transposed };
            let load = b.inst(Op::Warp(op), Type::Void, &[address]);
            for (result, &tile) in (0..).zip(batch) {
                registers[tile as usize] = b.inst(Op::Result(result), Type::I32, &[load]);
            }
            left = rest;
        }
        registers
    }

    fn store(self, b: &mut Builder, elements: &[Value]) {
        for (index, &element) in (0..).zip(elements) {
            let exists = |thread| self.form.layout.contains(self.form.layout.place(thread, index));
            let mut is_stored = self.transfer.threads.test(b, exists);
            if let Some(is_inside) = self.is_in_bounds(b, index) {
                is_stored = b.and(is_stored, is_inside);
            }
            let write = |b: &mut Builder| {
                let (address, access) = self.address(b, &self.spot_of(index));
                b.inst(Op::Store(access), Type::Void, &[address, element]);
                Vec::new()
            };
            either(b, is_stored, &[], Hint::None, write, |_| Vec::new());
        }
    }
}

fn is_inside(b: &mut Builder, bounds: [Value; 4], spot: [Value; 2]) -> Value {
    let [line, position] = [0, 1].map(|axis| {
        let own = b.resize(Type::I64, spot[axis], false);
        let (at, zero) = (b.add(bounds[axis], own), b.i64(0));
        let extent = b.binary(BinOp::SMax, bounds[2 + axis], zero);
        b.compare(Cond::ULt, at, extent)
    });
    b.and(line, position)
}
