//! What a kernel is given: its grid, arguments, buffers and module variables.

use super::{Dice, Features};
use crate::case::Buffer;
use crate::launch_header;
use zeolite_abi::{Argument, ArgumentKind, LaunchHeader, Signature};
use zeolite_ir::*;

pub const MAX_VARIABLES: u32 = 10;
/// Each input buffer holds this many elements of the widest type.
pub const INPUT_ELEMENTS: u32 = 2048;
/// The size of the by-value structure and of the constant table.
pub const TABLE_BYTES: u32 = 64;
/// The cells of an output buffer that one work-item owns.
pub const CELLS: u32 = 4;
/// The bytes that a work-item owns in each space, for generic pointers to point at.
pub const HOME_BYTES: u32 = 16;
/// Eight bytes each; two `I32`s for tickets follow.
pub const COUNTERS: u32 = 8;
/// The `I32` arguments: the first is below 8, and the second near a place where indices wrap.
pub const SMALL: usize = 0;
pub const LARGE: usize = 1;

/// How a work-item's cell `k` is found among those of `n` work-items.
#[derive(Clone, Copy)]
pub enum Layout {
    /// `item * CELLS + k`
    Strided,
    /// `k * n + item`
    Planar,
    /// `k * n + (n - 1 - item)`
    Reversed,
    /// `k * n + (item + small) % n`
    Rotated,
}

/// What an argument or a module variable is for.
#[derive(Clone, Copy)]
pub enum Role {
    Scalar(Type),
    Input,
    Table,
    Output,
    Results,
    Counters,
    Homes,
    Tile,
}

#[derive(Default)]
pub struct Plan {
    pub header: LaunchHeader,
    pub signature: Signature,
    pub arguments: Vec<u8>,
    pub buffers: Vec<Buffer>,
    pub dynamic_local_bytes: u32,
    pub outputs: Vec<(Type, Layout)>,
    /// The type of each counter and the one operation that updates it.
    pub counters: Vec<(Type, BinOp)>,
    pub argument_roles: Vec<Role>,
    pub variable_roles: Vec<(Global, Space, Role)>,
    pub private_home: bool,
}

fn grid(dice: &mut Dice, features: &Features) -> LaunchHeader {
    const SIZES: [&[u32]; 3] =
        [&[1, 3, 7, 8, 13, 16, 24, 32, 33, 48, 64, 70], &[1, 2, 3, 4, 5], &[1, 2, 3]];
    loop {
        let dimensions = dice.pick(&[1, 1, 1, 2, 2, 3]);
        let group: Vec<u32> = SIZES[..dimensions].iter().map(|sizes| dice.pick(sizes)).collect();
        let global = |&size: &u32| {
            let short = if features.non_uniform && dice.percent(60) { dice.below(size) } else { 0 };
            u64::from(size * dice.between(1, 3) - short)
        };
        let mut header = launch_header(&group.iter().map(global).collect::<Vec<_>>(), &group);
        if dice.percent(30) {
            header.global_offset[..dimensions].fill_with(|| dice.pick(&[0, 1, 5, 32, 1000]));
        }
        if header.global_size.iter().product::<u64>() <= 256 && group.iter().product::<u32>() <= 128
        {
            return header;
        }
    }
}

fn counter(dice: &mut Dice, features: &Features) -> (Type, BinOp) {
    use BinOp::*;
    match if features.wide_atomics { dice.below(6) } else { 0 } {
        0..3 => (Type::I32, dice.pick(&[Add, Add, Sub, And, Or, Xor, UMin, UMax, SMin, SMax])),
        3..5 => (Type::I64, dice.pick(&[Add, Sub, And, Or, Xor, UMin, UMax, SMin, SMax])),
        _ if features.double && dice.percent(50) => (Type::F64, dice.pick(&[FAdd, FMin, FMax])),
        _ => (Type::F32, dice.pick(&[FAdd, FMin, FMax])),
    }
}

impl Plan {
    pub fn new(dice: &mut Dice, features: &Features, module: &mut Module) -> Self {
        let mut plan = Self { header: grid(dice, features), ..Self::default() };
        plan.signature.name = "random".into();
        let LaunchHeader { global_size, group_size, .. } = plan.header;
        plan.signature.required_group_size = dice.percent(20).then_some(group_size);
        let items = global_size.iter().product::<u64>() as u32;
        let local_items: u32 = group_size.iter().product();

        plan.scalar(Type::I32, dice.below(8).into());
        plan.scalar(Type::I32, dice.pick(&[0x8000_0000u32, 0]).wrapping_sub(dice.below(40)).into());
        for _ in 0..2 {
            let ty = dice.pick(&features.types());
            plan.scalar(ty, super::expression::constant_bits(dice, ty));
        }
        plan.argument("record", ArgumentKind::Value, Role::Table, &dice.bytes(TABLE_BYTES));
        for space in [Space::Global, Space::Constant] {
            let bytes = dice.bytes(INPUT_ELEMENTS * 8);
            plan.buffer(dice, "input", space, Role::Input, bytes);
        }
        for index in 0..2 {
            use Layout::*;
            let ty = dice.pick(&features.types());
            plan.outputs.push((ty, dice.pick(&[Strided, Planar, Planar, Reversed, Rotated])));
            let bytes = dice.bytes(items * CELLS * ty.bytes());
            plan.buffer(dice, &format!("output{index}"), Space::Global, Role::Output, bytes);
        }
        let results = vec![0; (items * MAX_VARIABLES * 8) as usize];
        plan.buffer(dice, "results", Space::Global, Role::Results, results);

        plan.counters = (0..COUNTERS).map(|_| counter(dice, features)).collect();
        let start = |&(ty, op): &(Type, BinOp)| op.identity(ty).unwrap_or(0).to_le_bytes();
        let counters = plan.counters.iter().flat_map(start).chain([0; 8]).collect();
        plan.buffer(dice, "counters", Space::Global, Role::Counters, counters);
        let homes = dice.bytes(items * HOME_BYTES);
        plan.buffer(dice, "homes", Space::Global, Role::Homes, homes);
        plan.private_home = features.private || features.generic;

        if features.local {
            plan.variable(module, Space::Local, Role::Homes, local_items * HOME_BYTES, vec![]);
            plan.variable(module, Space::Local, Role::Tile, local_items * 8, vec![]);
            let offset = dice.pick(&[0, zeolite_abi::LOCAL_ALIGN]);
            plan.dynamic_local_bytes = offset + local_items * 8;
            plan.argument(
                "tile",
                ArgumentKind::Local,
                Role::Tile,
                &u64::from(offset).to_le_bytes(),
            );
        }
        if features.module_variables {
            plan.variable(module, Space::Constant, Role::Table, TABLE_BYTES, dice.bytes(56));
            plan.variable(module, Space::Global, Role::Homes, items * HOME_BYTES, vec![]);
        }
        plan
    }

    fn argument(&mut self, name: &str, kind: ArgumentKind, role: Role, bytes: &[u8]) -> usize {
        let offset = self.arguments.len().next_multiple_of(bytes.len().min(16));
        self.arguments.resize(offset, 0);
        self.arguments.extend(bytes);
        self.argument_roles.push(role);
        self.signature.arguments.push(Argument {
            name: name.into(),
            kind,
            offset: offset as u32,
            size: bytes.len() as u32,
            restrict: false,
            handle: None,
        });
        offset
    }

    fn scalar(&mut self, ty: Type, bits: u64) {
        let bytes = &bits.to_le_bytes()[..ty.bytes() as usize];
        self.argument("scalar", ArgumentKind::Value, Role::Scalar(ty), bytes);
    }

    fn buffer(&mut self, dice: &mut Dice, name: &str, space: Space, role: Role, bytes: Vec<u8>) {
        let kind =
            if space == Space::Global { ArgumentKind::Global } else { ArgumentKind::Constant };
        let argument_offset = self.argument(name, kind, role, &[0; 8]);
        self.signature.arguments.last_mut().expect("just added").restrict = dice.percent(40);
        self.buffers.push(Buffer { name: name.into(), space, argument_offset, bytes });
    }

    fn variable(
        &mut self,
        module: &mut Module,
        space: Space,
        role: Role,
        size: u32,
        initial: Vec<u8>,
    ) {
        let global = module.globals.push(GlobalData {
            name: format!("variable{}", module.globals.len()),
            linkage: Linkage::Internal,
            space,
            size: size.into(),
            align: 16,
            initial,
            relocations: vec![],
            immutable: space == Space::Constant,
            origin: None,
        });
        self.variable_roles.push((global, space, role));
    }
}
