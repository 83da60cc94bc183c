//! The sizes and ids of the launch, of a group and of a work-item.

use crate::mapping::Mapping;
use std::array::from_fn;
use std::mem::offset_of;
use zeolite_abi::LaunchHeader;
use zeolite_ir::*;

pub struct LaunchValues {
    global_size: [Value; 3],
    global_offset: [Value; 3],
    pub group_count: [Value; 3],
    pub group_size: [Value; 3],
    dimensions: Value,
    print_buffer: Value,
    pub variables: Value,
}

#[derive(Clone, Copy)]
pub struct GroupIds {
    pub id: [Value; 3],
    pub size: [Value; 3],
    /// The global id of its first work-item.
    origin: [Value; 3],
}

#[derive(Clone, Copy)]
pub struct ItemIds {
    pub local_id: [Value; 3],
    /// The number in the group of its row's first vector.
    pub first_vector: Value,
    /// Where in the row its vector begins.
    pub start: Value,
    /// The work-items from its vector's first to the end of the row or group, as `I32`.
    pub left: Value,
}

impl LaunchValues {
    pub fn read(b: &mut Builder, header: Value, mapping: Mapping) -> Self {
        let mut field = |ty: Type, offset: usize, index: usize| {
            let address = b.ptr_add_imm(header, (offset + index * ty.bytes() as usize) as u64);
            b.load(ty, address)
        };
        let mut launch = Self {
            global_size: from_fn(|d| field(Type::I64, offset_of!(LaunchHeader, global_size), d)),
            global_offset: from_fn(|d| {
                field(Type::I64, offset_of!(LaunchHeader, global_offset), d)
            }),
            group_count: from_fn(|d| field(Type::I64, offset_of!(LaunchHeader, group_count), d)),
            group_size: from_fn(|d| field(Type::I32, offset_of!(LaunchHeader, group_size), d)),
            dimensions: field(Type::I32, offset_of!(LaunchHeader, dimensions), 0),
            print_buffer: field(
                Type::Ptr(Space::Global),
                offset_of!(LaunchHeader, print_buffer),
                0,
            ),
            variables: field(Type::Ptr(Space::Constant), offset_of!(LaunchHeader, variables), 0),
        };
        launch.group_size = match mapping.group_size {
            Some(size) => size.map(|size| b.i64(size.into())),
            None => launch.group_size.map(|size| b.resize(Type::I64, size, false)),
        };
        if mapping.whole_groups {
            // It changes nothing, but shows that a vector's ids differ only in their low bits.
            let aligned =
                |offset| b.binary_imm(BinOp::And, offset, !(LaunchHeader::OFFSET_ALIGN - 1));
            launch.global_offset = launch.global_offset.map(aligned);
        }
        launch
    }

    pub fn group_numbered(&self, b: &mut Builder, number: Value) -> [Value; 3] {
        split(b, number, self.group_count)
    }

    pub fn group(&self, b: &mut Builder, id: [Value; 3], mapping: Mapping) -> GroupIds {
        let before: [Value; 3] = from_fn(|d| b.mul(id[d], self.group_size[d]));
        let size = from_fn(|d| {
            if mapping.whole_groups || b.f.as_const(self.group_size[d]) == Some(1) {
                return self.group_size[d];
            }
            let rest = b.sub(self.global_size[d], before[d]);
            b.binary(BinOp::UMin, rest, self.group_size[d])
        });
        GroupIds { id, size, origin: from_fn(|d| b.add(before[d], self.global_offset[d])) }
    }

    pub fn builtin(
        &self,
        b: &mut Builder,
        builtin: Builtin,
        group: &GroupIds,
        item: &ItemIds,
        lanes: u32,
    ) -> Value {
        let at = |triple: &[Value; 3], d: u8| triple[usize::from(d)];
        match builtin {
            Builtin::GlobalId(d) => b.add(at(&group.origin, d), at(&item.local_id, d)),
            Builtin::LocalId(d) => at(&item.local_id, d),
            Builtin::GroupId(d) => at(&group.id, d),
            Builtin::GlobalSize(d) => at(&self.global_size, d),
            Builtin::GlobalOffset(d) => at(&self.global_offset, d),
            Builtin::GroupSize(d) => at(&group.size, d),
            Builtin::EnqueuedGroupSize(d) => at(&self.group_size, d),
            Builtin::GroupCount(d) => at(&self.group_count, d),
            Builtin::Dimensions => self.dimensions,
            Builtin::SubGroupId => {
                let before = vectors_for(b, item.start, lanes);
                let vector = b.add(item.first_vector, before);
                b.resize(Type::I32, vector, false)
            }
            Builtin::SubGroupLocalId => b.builtin(builtin),
            Builtin::SubGroupSize => b.binary_imm(BinOp::UMin, item.left, lanes.into()),
            Builtin::SubGroupMaxSize => b.i32(lanes),
            Builtin::SubGroupCount => {
                let items = product(b, group.size);
                let count = vectors_for(b, items, lanes);
                b.resize(Type::I32, count, false)
            }
            Builtin::PrintBuffer => self.print_buffer,
        }
    }
}

pub fn product(b: &mut Builder, [x, y, z]: [Value; 3]) -> Value {
    let plane = b.mul(x, y);
    b.mul(plane, z)
}

/// The vectors that hold this many work-items.
pub fn vectors_for(b: &mut Builder, items: Value, lanes: u32) -> Value {
    let padded = b.binary_imm(BinOp::Add, items, u64::from(lanes) - 1);
    b.binary_imm(BinOp::UShr, padded, lanes.ilog2().into())
}

/// A linear number's coordinates, the first fastest.
pub fn split(b: &mut Builder, number: Value, sizes: [Value; 3]) -> [Value; 3] {
    let mut divide = |number, size| {
        let quotient = b.binary(BinOp::UDiv, number, size);
        let multiple = b.mul(quotient, size);
        (quotient, b.sub(number, multiple))
    };
    let (row, x) = divide(number, sizes[0]);
    let (z, y) = divide(row, sizes[1]);
    [x, y, z]
}

/// Adds to a digit no more than takes it to its limit. Returns the digit and the carry.
pub fn count_up(b: &mut Builder, digit: Value, step: Value, limit: Value) -> (Value, Value) {
    let (sum, zero) = (b.add(digit, step), b.i64(0));
    let wraps = b.compare(Cond::Eq, sum, limit);
    (b.select(wraps, zero, sum), b.resize(Type::I64, wraps, false))
}
