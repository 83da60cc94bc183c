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
    sees_group: bool,
    subtracts_offset: bool,
}

impl Environment {
    /// Starts the kernel's entry block.
    pub fn new(plan: &Plan, b: &mut Builder, dice: &mut Dice) -> Self {
        // Some kernels never ask about their group, which lets a device cut the grid anew.
        let sees_group = plan.dynamic_local_bytes > 0 || dice.percent(30);
        let subtracts_offset = plan.header.global_offset != [0; 3] || dice.percent(20);
        let zero = b.i32(0);
        let mut environment = Self {
            item: zero,
            items: zero,
            local_item: zero,
            local_items: zero,
            scalars: vec![],
            inputs: vec![],
            tables: vec![],
            outputs: vec![],
            results: zero,
            counters: zero,
            homes: vec![],
            tiles: vec![],
            sees_group,
            subtracts_offset,
        };
        environment.query_ids(plan, b);
        for (param, &role) in b.f.params().to_vec().into_iter().zip(&plan.argument_roles) {
            environment.add(b, role, param);
        }
        environment.add_variables(plan, b);
        if plan.private_home {
            environment.homes.push(b.f.add_slot(HOME_BYTES.into(), HOME_BYTES));
        }
        environment
    }

    /// Without the pointer into the argument block, which not every function can take.
    pub fn for_callee(&self) -> Self {
        let mut environment = self.clone();
        environment.tables[0] = self.inputs[1];
        environment
    }

    /// Takes the ids from built-ins and the module's variables by name, instead of from a caller.
    pub fn recompute(&mut self, plan: &Plan, b: &mut Builder) {
        self.query_ids(plan, b);
        let private_home = self.homes.pop_if(|_| plan.private_home);
        // The first of each is from an argument.
        for list in [&mut self.tables, &mut self.homes, &mut self.tiles] {
            list.truncate(1);
        }
        self.add_variables(plan, b);
        self.homes.extend(private_home);
    }

    fn query_ids(&mut self, plan: &Plan, b: &mut Builder) {
        let query = |b: &mut Builder, builtin| {
            let wide = b.builtin(builtin);
            b.resize(Type::I32, wide, false)
        };
        let [mut global, mut local] = [(b.i32(0), b.i32(1)); 2];
        for d in (0..plan.header.dimensions as u8).rev() {
            let mut id = query(b, Builtin::GlobalId(d));
            if self.subtracts_offset {
                let offset = query(b, Builtin::GlobalOffset(d));
                id = b.sub(id, offset);
            }
            let size = query(b, Builtin::GlobalSize(d));
            global = add_dimension(b, global, id, size);
            if self.sees_group {
                let (id, size) = (query(b, Builtin::LocalId(d)), query(b, Builtin::GroupSize(d)));
                local = add_dimension(b, local, id, size);
            }
        }
        ((self.item, self.items), (self.local_item, self.local_items)) = (global, local);
    }

    fn add_variables(&mut self, plan: &Plan, b: &mut Builder) {
        for &(global, space, role) in &plan.variable_roles {
            let address = b.f.leaf(Op::Global(global), Type::Ptr(space));
            self.add(b, role, address);
        }
    }

    pub fn values(&mut self) -> Vec<Value> {
        self.values_mut().map(|value| *value).collect()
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
