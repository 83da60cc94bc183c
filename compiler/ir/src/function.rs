//! A function's blocks, instructions and private slots.

use crate::{FloatFlags, Op, Position, Space, Type};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A leaf, a block parameter, or an instruction and its result.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

/// A private variable: one per work-item and call, of unspecified contents at first.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(u32);
entity_impl!(Slot, "s");

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    pub flags: FloatFlags,
    pub args: Values,
}

impl Inst {
    pub fn new(op: Op, ty: Type, args: &[Value]) -> Self {
        Self { op, ty, flags: FloatFlags::default(), args: Values::from_slice(args) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    pub size: u64,
    pub align: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: Block,
    /// One for each parameter of the target.
    pub args: Values,
}

impl Edge {
    pub fn new(target: Block, args: &[Value]) -> Self {
        Self { target, args: Values::from_slice(args) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if the condition holds.
    Branch(Value, [Edge; 2]),
    Return(Values),
    /// Ends the work-item from any depth of calls, as a failed assertion does.
    Stop,
    /// The source promises that no work-item gets here. Back ends treat it as `Stop`.
    #[default]
    Unreachable,
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            _ => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            _ => &mut [],
        }
    }

    /// The condition or the returned values, without the edges' arguments.
    pub fn own_operands(&self) -> &[Value] {
        match self {
            Self::Branch(condition, _) => std::slice::from_ref(condition),
            Self::Return(values) => values,
            _ => &[],
        }
    }

    pub fn operands(&self) -> impl Iterator<Item = Value> {
        self.own_operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        match self {
            Self::Branch(condition, _) => *condition = map(*condition),
            Self::Return(values) => values.iter_mut().for_each(|value| *value = map(*value)),
            _ => {}
        }
        for edge in self.edges_mut() {
            edge.args.iter_mut().for_each(|value| *value = map(*value));
        }
    }
}

/// What the source says of a block. Dropping a hint changes no result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hint {
    #[default]
    None,
    /// Rarely runs: keep it behind its branch.
    Cold,
    /// As `Cold`, for what a check of `--check` does when its quick test fails. A correct program
    /// computes the same as if the branch were never taken.
    Check,
    /// Heads a loop that should be unrolled.
    Unroll,
    /// Heads a loop that should not be.
    NoUnroll,
}

impl Hint {
    pub fn is_cold(self) -> bool {
        matches!(self, Self::Cold | Self::Check)
    }
}

/// What the source says of inlining a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlining {
    AlwaysInline,
    NoInline,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Value>,
    pub terminator: Terminator,
    pub hint: Hint,
}

/// Blocks that the entry does not reach, and values that no reached block holds, are garbage:
/// passes leave them behind and must not read them.
#[derive(Clone, Debug)]
pub struct Function {
    pub results: Vec<Type>,
    pub inlining: Option<Inlining>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub values: PrimaryMap<Value, Inst>,
    pub slots: PrimaryMap<Slot, SlotData>,
    pub(crate) positions: SecondaryMap<Value, Option<Position>>,
    leaves: FxHashMap<(Op, Type), Value>,
}

impl Function {
    pub fn new(params: &[Type], results: &[Type]) -> Self {
        let mut function = Self {
            results: results.to_vec(),
            inlining: None,
            blocks: PrimaryMap::new(),
            values: PrimaryMap::new(),
            slots: PrimaryMap::new(),
            positions: SecondaryMap::new(),
            leaves: FxHashMap::default(),
        };
        function.add_block(params);
        function
    }

    /// No edge leads to it.
    pub fn entry(&self) -> Block {
        Block::new(0)
    }

    pub fn params(&self) -> &[Value] {
        &self.blocks[self.entry()].params
    }

    pub fn op(&self, value: Value) -> Op {
        self.values[value].op
    }

    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    pub fn args(&self, value: Value) -> &[Value] {
        &self.values[value].args
    }

    /// The operation and operands, for matching with slice patterns.
    pub fn view(&self, value: Value) -> (Op, &[Value]) {
        (self.op(value), self.args(value))
    }

    /// The type that a load, a store or an atomic operation moves.
    pub fn accessed_type(&self, inst: Value) -> Type {
        self.ty(self.args(inst).get(1).copied().unwrap_or(inst))
    }

    pub fn as_const(&self, value: Value) -> Option<u64> {
        match self.op(value) {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn as_signed(&self, value: Value) -> Option<i64> {
        self.as_const(value).map(|bits| self.ty(value).signed(bits))
    }

    pub fn leaf(&mut self, op: Op, ty: Type) -> Value {
        debug_assert!(op.is_leaf());
        *self.leaves.entry((op, ty)).or_insert_with(|| self.values.push(Inst::new(op, ty, &[])))
    }

    /// Bits beyond the type's width are dropped.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.leaf(Op::Const(bits & ty.mask()), ty)
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.leaf(Op::Undef, ty)
    }

    /// Returns the new slot's address.
    pub fn add_slot(&mut self, size: u64, align: u32) -> Value {
        let slot = self.slots.push(SlotData { size, align });
        self.leaf(Op::Slot(slot), Type::Ptr(Space::Private))
    }

    pub fn add_block(&mut self, params: &[Type]) -> Block {
        let block = self.blocks.push(BlockData::default());
        for &ty in params {
            self.add_param(block, ty);
        }
        block
    }

    /// The caller adds an argument to each edge into the block.
    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.values.push(Inst::new(Op::Param, ty, &[]));
        self.blocks[block].params.push(param);
        param
    }

    pub fn param_types(&self, block: Block) -> Vec<Type> {
        self.blocks[block].params.iter().map(|&param| self.ty(param)).collect()
    }

    pub fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.blocks[block].terminator.edges().iter().map(|edge| edge.target)
    }

    /// Puts an empty block on an edge, and returns it.
    pub fn split_edge(&mut self, from: Block, index: usize) -> Block {
        let middle = self.add_block(&[]);
        let edge = &mut self.blocks[from].terminator.edges_mut()[index];
        let onward = std::mem::replace(edge, Edge::new(middle, &[]));
        self.blocks[middle].terminator = Terminator::Jump(onward);
        middle
    }

    /// Rewrites every operand in one block.
    pub fn map_operands(&mut self, block: Block, mut map: impl FnMut(Value) -> Value) {
        let data = &mut self.blocks[block];
        for &inst in &data.insts {
            self.values[inst].args.iter_mut().for_each(|arg| *arg = map(*arg));
        }
        data.terminator.map_operands(map);
    }

    /// Replaces all uses at once, in one sweep.
    pub fn substitute(&mut self, substitution: &Substitution) {
        for block in self.blocks.keys() {
            self.map_operands(block, |value| substitution.resolve(value));
        }
    }

    /// Every operand in one block.
    pub fn operands(&self, block: Block) -> impl Iterator<Item = Value> {
        let data = &self.blocks[block];
        let of_insts = data.insts.iter().flat_map(|&inst| self.args(inst)).copied();
        of_insts.chain(data.terminator.operands())
    }
}

/// Values and what stands for them. A replacement may itself be replaced.
#[derive(Clone, Debug, Default)]
pub struct Substitution(SecondaryMap<Value, Option<Value>>);

impl Substitution {
    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        self.0[old] = (old != new).then_some(new);
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.0[value] {
            value = next;
        }
        value
    }
}
