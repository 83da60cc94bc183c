//! Accesses to read-only memory and to a work-item's own, in the index patterns of real kernels.

use super::plan::{CELLS, HOME_BYTES, INPUT_ELEMENTS, LARGE, Layout, SMALL, TABLE_BYTES};
use super::{Class, Generator, HASH};
use zeolite_ir::*;

/// Memory of a power-of-two size, aligned to 16 bytes.
#[derive(Clone, Copy)]
pub struct Array {
    pointer: Value,
    bytes: u32,
}

impl Array {
    fn home(pointer: Value) -> Self {
        Self { pointer, bytes: HOME_BYTES }
    }
}

impl Generator<'_> {
    /// The address of element `index`, which is not negative.
    pub(super) fn element(&mut self, base: Value, ty: Type, index: Value) -> Value {
        let large = self.environment.scalars[LARGE];
        let index = match self.dice().below(12) {
            // The index wraps between two work-items, and wraps back.
            0 => {
                let biased = self.b.add(index, large);
                let wide = self.b.resize(Type::I64, biased, true);
                let bias = self.b.resize(Type::I64, large, false);
                let difference = self.b.sub(wide, bias);
                self.b.binary_imm(BinOp::And, difference, u32::MAX.into())
            }
            1 => {
                let wide = self.b.resize(Type::I64, index, false);
                let shifted = self.b.binary_imm(BinOp::Shl, wide, 32);
                self.b.binary_imm(BinOp::SShr, shifted, 32)
            }
            choice => self.b.resize(Type::I64, index, choice > 4),
        };
        self.scaled(base, ty, index)
    }

    fn scaled(&mut self, base: Value, ty: Type, index: Value) -> Value {
        let offset = match self.dice().percent(50) {
            true => self.b.binary_imm(BinOp::Mul, index, ty.bytes().into()),
            false => self.b.binary_imm(BinOp::Shl, index, ty.bytes().ilog2().into()),
        };
        self.b.ptr_add(base, offset)
    }

    /// The value is of type `ty`, unless it comes from a tile or an output buffer.
    pub(super) fn load(&mut self, ty: Type, class: Class, depth: u32) -> Value {
        let shared = self.shared_cell(class, depth);
        let (ty, address) = match (self.dice().below(10), shared) {
            (0..6, Some(cell)) => cell,
            (0..5, _) if class == Class::Varying => self.own_cell(ty, depth),
            (5, _) => {
                let table = self.table();
                (ty, self.in_array(table, ty, class, depth))
            }
            (6, _) if class == Class::Varying && self.shared.features.branches => {
                return self.guarded_load(ty);
            }
            _ => (ty, self.input_element(ty, class, depth)),
        };
        let access = Access { align: ty.bytes(), volatile: self.dice().percent(2) };
        let value = self.b.inst(Op::Load(access), ty, &[address]);
        self.without_nan(value)
    }

    fn input_element(&mut self, ty: Type, class: Class, depth: u32) -> Value {
        let base = self.shared.dice.pick(&self.environment.inputs);
        let (item, small) = (self.environment.item, self.environment.scalars[SMALL]);
        let start = match self.dice().below(3) {
            0 => self.b.i32(0),
            1 => small,
            _ => self.below(64, Class::Uniform, 0),
        };
        let index = match if class == Class::Varying { self.dice().below(10) } else { 0 } {
            0 => start,
            1..4 => self.b.add(item, start),
            4 => {
                let stride = self.dice().between(2, 5);
                let scaled = self.b.binary_imm(BinOp::Mul, item, stride.into());
                self.b.add(scaled, start)
            }
            5 => {
                let last = self.b.binary_imm(BinOp::Add, start, 300);
                self.b.sub(last, item)
            }
            6 => {
                let op = self.dice().pick(&[BinOp::And, BinOp::UShr, BinOp::URem, BinOp::SMin]);
                let (sum, operand) = (self.b.add(item, start), self.dice().pick(&[1, 3, 15, 20]));
                self.b.binary_imm(op, sum, operand)
            }
            7 if self.shared.features.narrow => {
                let start = self.expression(Type::I8, Class::Uniform, 0);
                let low = self.b.resize(Type::I8, item, false);
                let (sum, signed) = (self.b.add(low, start), self.dice().percent(50));
                let index = self.b.resize(Type::I64, sum, signed);
                let middle = self.b.ptr_add_imm(base, 1024);
                return self.scaled(middle, ty, index);
            }
            _ => self.below(INPUT_ELEMENTS, class, depth),
        };
        self.element(base, ty, index)
    }

    /// `if (i < n) x = input[i]`, where `i` is far out of bounds in the other work-items.
    fn guarded_load(&mut self, ty: Type) -> Value {
        let base = self.shared.dice.pick(&self.environment.inputs);
        let (item, bound) = (self.environment.item, self.dice().between(1, 60));
        let index = match self.dice().below(3) {
            0 => self.b.add(item, self.environment.scalars[LARGE]),
            1 => self.b.sub(item, self.environment.scalars[SMALL]),
            _ => self.b.binary_imm(BinOp::Mul, item, 0x1000_0001),
        };
        let (inside, zero) =
            (self.b.compare_imm(Cond::ULt, index, bound.into()), self.b.constant(ty, 0));
        let signed = self.dice().percent(50);
        let value = self.b.when(inside, &[zero], |b| {
            let index = b.resize(Type::I64, index, signed);
            let offset = b.binary_imm(BinOp::Mul, index, ty.bytes().into());
            let address = b.ptr_add(base, offset);
            Values::from_slice(&[b.load(ty, address)])
        });
        self.without_nan(value[0])
    }

    /// The accesses that a vector load becomes, and those of a store to the work-item's home.
    pub(super) fn load_vector(&mut self) {
        let (ty, count) = (self.number_type(), self.dice().pick(&[2, 3, 4]));
        let size = ty.bytes() * u32::next_power_of_two(count);
        let base = self.shared.dice.pick(&self.environment.inputs);
        let index = self.b.resize(Type::I64, self.environment.item, true);
        let offset = self.b.binary_imm(BinOp::Mul, index, size.into());
        let (start, access) = (self.b.ptr_add(base, offset), Access::aligned(size));
        let offsets = (0..count).map(|lane| u64::from(lane * ty.bytes()));
        let mut values = vec![];
        for offset in offsets.clone() {
            let address = self.b.ptr_add_imm(start, offset);
            values.push(self.b.inst(Op::Load(access.at_offset(offset)), ty, &[address]));
        }
        let values: Vec<_> = values.into_iter().map(|value| self.without_nan(value)).collect();
        if size > HOME_BYTES || self.dice().percent(40) {
            return values.into_iter().for_each(|value| self.observe(value));
        }
        let home = self.shared.dice.pick(&self.environment.homes);
        for (offset, value) in offsets.zip(values.into_iter().rev()) {
            let address = self.b.ptr_add_imm(home, offset);
            self.b.inst(Op::Store(access.at_offset(offset)), Type::Void, &[address, value]);
        }
    }

    pub(super) fn store(&mut self) {
        let ty = self.number_type();
        let (ty, address) = self.own_cell(ty, 1);
        let class = self.class(15);
        let value = self.expression(ty, class, 2);
        let value = self.without_nan(value);
        self.b.store(address, value);
    }

    /// A place that no other work-item touches: of type `ty`, unless it is in an output buffer.
    pub(super) fn own_cell(&mut self, ty: Type, depth: u32) -> (Type, Value) {
        if self.dice().percent(55) {
            let (array, class) = (self.own_array(), self.class(30));
            return (ty, self.in_array(array, ty, class, depth));
        }
        let which = self.dice().below(2) as usize;
        let (ty, layout) = self.shared.plan.outputs[which];
        let cell = self.index_below(CELLS, Class::Varying, depth);
        let (item, items) = (self.environment.item, self.environment.items);
        let (row, width, column) = match layout {
            Layout::Strided => (item, self.b.i32(CELLS), cell),
            Layout::Planar => (cell, items, item),
            Layout::Reversed => {
                let last = self.b.binary_imm(BinOp::Sub, items, 1);
                (cell, items, self.b.sub(last, item))
            }
            Layout::Rotated => {
                let moved = self.b.add(item, self.environment.scalars[SMALL]);
                (cell, items, self.b.binary(BinOp::URem, moved, items))
            }
        };
        let start = self.b.mul(row, width);
        let index = self.b.add(start, column);
        (ty, self.element(self.environment.outputs[which], ty, index))
    }

    fn index_below(&mut self, end: u32, class: Class, depth: u32) -> Value {
        match self.dice().below(4) {
            0..2 => {
                let index = self.dice().below(end);
                self.b.i32(index)
            }
            2 => self.below(end, Class::Uniform, depth),
            _ => self.below(end, class, depth),
        }
    }

    fn in_array(&mut self, array: Array, ty: Type, class: Class, depth: u32) -> Value {
        let index = self.index_below(array.bytes / ty.bytes(), class, depth);
        match self.b.f.as_const(index) {
            Some(index) => self.b.ptr_add_imm(array.pointer, index * u64::from(ty.bytes())),
            None => self.element(array.pointer, ty, index),
        }
    }

    fn table(&mut self) -> Array {
        Array { pointer: self.shared.dice.pick(&self.environment.tables), bytes: TABLE_BYTES }
    }

    fn own_array(&mut self) -> Array {
        let variables = self.variables.iter().map(|variable| variable.value);
        let pointers = variables.filter(|&value| self.b.ty(value).space().is_some());
        let homes = self.environment.homes.iter().copied().chain(pointers);
        let homes = homes.map(Array::home);
        let arrays: Vec<_> = homes.chain(self.arrays.repeat(2)).collect();
        let [first, second] = [(); 2].map(|()| self.dice().pick(&arrays));
        if self.b.ty(first.pointer) != self.b.ty(second.pointer) || self.dice().percent(85) {
            return first;
        }
        let condition = self.condition(Class::Varying, 0);
        let pointer = self.b.select(condition, first.pointer, second.pointer);
        Array { pointer, bytes: first.bytes.min(second.bytes) }
    }

    /// Points to one of the work-item's homes, so it stays valid when a function returns it.
    pub(super) fn generic_pointer(&mut self) -> Value {
        let [first, second] = [(); 2].map(|()| {
            let home = self.shared.dice.pick(&self.environment.homes);
            self.b.cast(CastOp::Space, Type::Ptr(Space::Generic), home)
        });
        let class = self.class(30);
        let condition = self.condition(class, 0);
        let pointer = self.b.select(condition, first, second);
        if self.shared.features.branches && self.dice().percent(30) {
            self.narrow_pointer(pointer);
        }
        pointer
    }

    /// Tests a generic pointer's space, and loads through a pointer of that space.
    fn narrow_pointer(&mut self, pointer: Value) {
        let space = self.dice().pick(&[Space::Private, Space::Local, Space::Global]);
        let (inside, otherwise) =
            (self.b.inst(Op::InSpace(space), Type::Bool, &[pointer]), self.b.i32(9));
        let value = self.b.when(inside, &[otherwise], |b| {
            let named = b.cast(CastOp::Space, Type::Ptr(space), pointer);
            Values::from_slice(&[b.load(Type::I32, named)])
        });
        self.observe(value[0]);
    }

    /// Gives a first value to the homes that have none.
    pub(super) fn clear_homes(&mut self) {
        for pointer in self.environment.homes.clone() {
            if self.b.ty(pointer) != Type::Ptr(Space::Global) {
                self.store_words(Array::home(pointer));
            }
        }
    }

    fn store_words(&mut self, array: Array) {
        for offset in (0..array.bytes.into()).step_by(4) {
            let address = self.b.ptr_add_imm(array.pointer, offset);
            let value = self.b.binary_imm(BinOp::Add, self.variables[HASH].value, offset);
            self.b.store(address, value);
        }
    }

    pub(super) fn declare_arrays(&mut self) {
        for _ in 0..if self.shared.features.private { self.dice().between(1, 2) } else { 0 } {
            let bytes = self.dice().pick(&[16, 16, 32, 64, 256]);
            let array = self.new_array(bytes);
            self.arrays.push(array);
        }
    }

    fn new_array(&mut self, bytes: u32) -> Array {
        let array = Array { pointer: self.b.f.add_slot(bytes.into(), 16), bytes };
        if bytes <= 32 && self.dice().percent(60) {
            self.store_words(array);
        } else {
            let args = [array.pointer, self.b.constant(Type::I8, 3), self.b.i64(bytes.into())];
            self.b.inst(Op::Fill(Access::aligned(16)), Type::Void, &args);
        }
        array
    }

    pub(super) fn add_array(&mut self, pointer: Value, bytes: u32) {
        self.arrays.push(Array { pointer, bytes });
    }

    /// An array, which may be new, and a pointer of `space` to a naturally aligned part of it.
    pub(super) fn part_of_array(&mut self, space: Space, bytes: u32) -> (Array, Value) {
        let ty = Type::Ptr(space);
        let tries = [(); 3].map(|()| self.own_array());
        let suits = |array: &Array| {
            array.bytes >= bytes && (space == Space::Generic || self.b.ty(array.pointer) == ty)
        };
        let array = tries.into_iter().find(suits).unwrap_or_else(|| self.new_array(bytes));
        let index = self.index_below(array.bytes / bytes, Class::Varying, 0);
        let index = self.b.resize(Type::I64, index, false);
        let offset = self.b.binary_imm(BinOp::Mul, index, bytes.into());
        let part = self.b.ptr_add(array.pointer, offset);
        (array, self.b.cast(CastOp::Space, ty, part))
    }

    /// Two arrays start a multiple of the smaller's size apart, so any copy between them is legal.
    pub(super) fn copy_or_fill(&mut self) {
        let to = self.own_array();
        let from = match self.dice().below(4) {
            0 => Array { pointer: self.shared.dice.pick(&self.environment.inputs), bytes: 1024 },
            1 => self.table(),
            _ => self.own_array(),
        };
        let most = to.bytes.min(from.bytes);
        let size = match self.dice().below(4) {
            0 => self.below(most, Class::Varying, 0),
            1 => self.b.i32(self.shared.dice.between(1, most)),
            _ => self.b.i32(most),
        };
        let size = self.b.resize(Type::I64, size, false);
        let access = Access::aligned(self.dice().pick(&[1, 4, 16]));
        if self.dice().percent(70) {
            self.b.inst(Op::Copy(access), Type::Void, &[to.pointer, from.pointer, size]);
        } else {
            let byte = self.expression(Type::I8, Class::Varying, 0);
            self.b.inst(Op::Fill(access), Type::Void, &[to.pointer, byte, size]);
        }
    }

    /// Mixes a word of each array into the hash.
    pub(super) fn observe_arrays(&mut self, arrays: &[Array]) {
        for &array in arrays {
            let address = self.in_array(array, Type::I64, Class::Varying, 0);
            let word = self.b.load(Type::I64, address);
            self.observe(word);
        }
    }

    /// Variable `k` of each work-item goes to word `k * items + item` of the results.
    pub(super) fn store_results(&mut self) {
        let homes = self.environment.homes.iter().copied().map(Array::home);
        self.observe_arrays(&homes.collect::<Vec<_>>());
        for (row, variable) in (0..).zip(self.variables.clone()) {
            let bits = match self.b.ty(variable.value) {
                Type::Ptr(_) => self.b.load(Type::I32, variable.value),
                _ => self.exact_bits(variable.value),
            };
            let start = self.b.binary_imm(BinOp::Mul, self.environment.items, row);
            let index = self.b.add(start, self.environment.item);
            let address = self.element(self.environment.results, Type::I64, index);
            self.b.store(address, bits);
        }
    }
}
