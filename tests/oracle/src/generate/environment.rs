//! The ids and pointers that a kernel works out at its entry, and hands on to its functions.

use super::Dice;
use super::plan::{HOME_BYTES, Plan, Role};
use zeolite_ir::*;

/// The values that every function of the kernel needs.
#[derive(Clone)]
pub struct Environment {
    /// The `I32` linear ids in the grid and in the group, and the number of work-items in each.
    pub item: Value,
    pub items: Value,
    pub local_item: Value,
    pub local_items: Value,
    pub scalars: Vec<Value>,
    /// Read-only, in global and constant memory.
    pub inputs: Vec<Value>,
    /// Read-only, of `TABLE_BYTES`.
    pub tables: Vec<Value>,
    pub outputs: Vec<Value>,
    pub results: Value,
    pub counters: Value,
    /// The work-item's own bytes in each space.
    pub homes: Vec<Value>,
    /// Eight bytes for each work-item of the group.
    pub tiles: Vec<Value>,
}

impl Environment {
    /// Starts the kernel's entry block.
    pub fn new(plan: &Plan, b: &mut Builder, dice: &mut Dice) -> Self {
        let query = |b: &mut Builder, builtin| {
            let wide = b.builtin(builtin);
            b.resize(Type::I32, wide, false)
        };
        // Some kernels never ask about their group, which lets a device cut the grid anew.
        let sees_group = plan.dynamic_local_bytes > 0 || dice.percent(30);
        let subtracts = plan.header.global_offset != [0; 3] || dice.percent(20);
        let (zero, one) = (b.i32(0), b.i32(1));
        let (mut item, mut items, mut local_item, mut local_items) = (zero, one, zero, one);
        for d in (0..plan.header.dimensions as u8).rev() {
            let mut id = query(b, Builtin::GlobalId(d));
            if subtracts {
                let offset = query(b, Builtin::GlobalOffset(d));
                id = b.sub(id, offset);
            }
            let size = query(b, Builtin::GlobalSize(d));
            (item, items) = add_dimension(b, (item, items), id, size);
            if sees_group {
                let (id, size) = (query(b, Builtin::LocalId(d)), query(b, Builtin::GroupSize(d)));
                (local_item, local_items) = add_dimension(b, (local_item, local_items), id, size);
            }
        }
        let mut environment = Self {
            item,
            items,
            local_item,
            local_items,
            scalars: vec![],
            inputs: vec![],
            tables: vec![],
            outputs: vec![],
            results: zero,
            counters: zero,
            homes: vec![],
            tiles: vec![],
        };
        for (param, &role) in b.f.params().to_vec().into_iter().zip(&plan.argument_roles) {
            environment.add(b, role, param);
        }
        for &(global, space, role) in &plan.variable_roles {
            let address = b.f.leaf(Op::Global(global), Type::Ptr(space));
            environment.add(b, role, address);
        }
        if plan.private_home {
            environment.homes.push(b.f.add_slot(HOME_BYTES.into(), HOME_BYTES));
        }
        environment
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let Self { item, items, local_item, local_items, results, counters, .. } = self;
        let lists = [&mut self.scalars, &mut self.inputs, &mut self.tables, &mut self.outputs];
        let lists = lists.into_iter().chain([&mut self.homes, &mut self.tiles]);
        [item, items, local_item, local_items, results, counters].into_iter().chain(lists.flatten())
    }

    fn add(&mut self, b: &mut Builder, role: Role, pointer: Value) {
        match role {
            Role::Scalar(ty) => self.scalars.push(b.load(ty, pointer)),
            Role::Input => self.inputs.push(pointer),
            Role::Table => self.tables.push(pointer),
            Role::Output => self.outputs.push(pointer),
            Role::Results => self.results = pointer,
            Role::Counters => self.counters = pointer,
            Role::Tile => self.tiles.push(pointer),
            Role::Homes => {
                let is_local = b.ty(pointer) == Type::Ptr(Space::Local);
                let owner = if is_local { self.local_item } else { self.item };
                let index = b.resize(Type::I64, owner, true);
                let offset = b.binary_imm(BinOp::Mul, index, HOME_BYTES.into());
                self.homes.push(b.ptr_add(pointer, offset));
            }
        }
    }
}

fn add_dimension(
    b: &mut Builder,
    (linear, count): (Value, Value),
    id: Value,
    size: Value,
) -> (Value, Value) {
    if b.f.as_const(linear).is_some() {
        return (id, size);
    }
    let row = b.mul(linear, size);
    (b.add(row, id), b.mul(count, size))
}
