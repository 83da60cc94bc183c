//! Appends instructions to a block, folding those whose operands are all constant.

use crate::*;

/// To insert into the middle of a block, take its instructions and [`keep`](Self::keep) them.
pub struct Builder<'f> {
    pub f: &'f mut Function,
    pub block: Block,
    /// Given to each floating-point instruction that is built.
    pub flags: FloatFlags,
    /// Given to each instruction that is built.
    pub position: Option<Position>,
}

macro_rules! binary_shorthands {
    ($($name:ident $op:ident,)*) => {$(
        pub fn $name(&mut self, a: Value, b: Value) -> Value {
            self.binary(BinOp::$op, a, b)
        }
    )*};
}

impl<'f> Builder<'f> {
    pub fn new(f: &'f mut Function, block: Block) -> Self {
        Self { f, block, flags: FloatFlags::default(), position: None }
    }

    pub fn at_entry(f: &'f mut Function) -> Self {
        let entry = f.entry();
        Self::new(f, entry)
    }

    /// Appends an instruction that already exists and is in no block.
    pub fn keep(&mut self, inst: Value) {
        self.f.blocks[self.block].insts.push(inst);
    }

    pub fn inst(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let flags = if ty.is_float() && op.is_pure() { self.flags } else { FloatFlags::default() };
        self.append(Inst { flags, ..Inst::new(op, ty, args) })
    }

    pub fn append(&mut self, inst: Inst) -> Value {
        if let Some(bits) = eval::fold(self.f, &inst) {
            return self.f.constant(inst.ty, bits);
        }
        let value = self.f.values.push(inst);
        self.f.set_position(value, self.position.clone());
        self.keep(value);
        value
    }

    pub fn ty(&self, value: Value) -> Type {
        self.f.ty(value)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.f.constant(ty, bits)
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.constant(Type::Bool, value.into())
    }

    pub fn i32(&mut self, value: u32) -> Value {
        self.constant(Type::I32, value.into())
    }

    pub fn i64(&mut self, value: u64) -> Value {
        self.constant(Type::I64, value)
    }

    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.constant(ty, eval::float_bits(ty, value))
    }

    pub fn builtin(&mut self, builtin: Builtin) -> Value {
        self.inst(Op::Builtin(builtin), builtin.ty(), &[])
    }

    pub fn unary(&mut self, op: UnOp, a: Value) -> Value {
        self.inst(Op::Unary(op), self.ty(a), &[a])
    }

    pub fn binary(&mut self, op: BinOp, a: Value, b: Value) -> Value {
        self.inst(Op::Binary(op), self.ty(a), &[a, b])
    }

    /// A binary operation whose second operand is these bits.
    pub fn binary_imm(&mut self, op: BinOp, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    binary_shorthands!(add Add, sub Sub, mul Mul, and And, or Or, xor Xor,);

    /// Flips every bit of an integer or a `Bool`.
    pub fn not(&mut self, a: Value) -> Value {
        self.binary_imm(BinOp::Xor, a, u64::MAX)
    }

    pub fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.inst(Op::Fma, self.ty(a), &[a, b, c])
    }

    pub fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        self.inst(Op::Compare(cond), Type::Bool, &[a, b])
    }

    pub fn compare_imm(&mut self, cond: Cond, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.compare(cond, a, b)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        match self.f.as_const(condition) {
            Some(0) => if_false,
            Some(_) => if_true,
            None => self.inst(Op::Select, self.ty(if_true), &[condition, if_true, if_false]),
        }
    }

    /// A cast to the value's own type is no instruction.
    pub fn cast(&mut self, op: CastOp, ty: Type, a: Value) -> Value {
        if self.ty(a) == ty { a } else { self.inst(Op::Cast(op), ty, &[a]) }
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, ty: Type, a: Value, signed: bool) -> Value {
        let op = match (ty.bits() < self.ty(a).bits(), signed) {
            (true, _) => CastOp::Truncate,
            (false, true) => CastOp::SignExtend,
            (false, false) => CastOp::ZeroExtend,
        };
        self.cast(op, ty, a)
    }

    pub fn ptr_add(&mut self, pointer: Value, offset: Value) -> Value {
        if self.f.as_const(offset) == Some(0) {
            return pointer;
        }
        self.inst(Op::PtrAdd, self.ty(pointer), &[pointer, offset])
    }

    pub fn ptr_add_imm(&mut self, pointer: Value, offset: u64) -> Value {
        let offset = self.i64(offset);
        self.ptr_add(pointer, offset)
    }

    /// A naturally aligned load.
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.inst(Op::Load(Access::aligned(ty.bytes())), ty, &[address])
    }

    /// A naturally aligned store.
    pub fn store(&mut self, address: Value, value: Value) {
        let access = Access::aligned(self.ty(value).bytes());
        self.inst(Op::Store(access), Type::Void, &[address, value]);
    }

    pub fn call(&mut self, callee: Func, args: &[Value], results: &[Type]) -> Values {
        let call = self.inst(Op::Call(callee, CallAttributes::default()), Type::Void, args);
        (0..).zip(results).map(|(index, &ty)| self.inst(Op::Result(index), ty, &[call])).collect()
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        self.f.blocks[self.block].terminator = terminator;
    }

    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.terminate(Terminator::Jump(Edge::new(target, args)));
    }

    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        let edges = [Edge::new(if_true, &[]), Edge::new(if_false, &[])];
        self.terminate(Terminator::Branch(condition, edges));
    }

    pub fn ret(&mut self, values: &[Value]) {
        self.terminate(Terminator::Return(Values::from_slice(values)));
    }

    /// Continues in `block`, and returns its parameters.
    pub fn switch_to(&mut self, block: Block) -> Values {
        self.block = block;
        Values::from_slice(&self.f.blocks[block].params)
    }

    fn add_block_like(&mut self, values: &[Value]) -> Block {
        let types: Vec<Type> = values.iter().map(|&value| self.ty(value)).collect();
        self.f.add_block(&types)
    }

    /// Runs `then` where the condition holds. Returns its values there, and `otherwise` elsewhere.
    pub fn when(
        &mut self,
        condition: Value,
        otherwise: &[Value],
        then: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let (body, join) = (self.f.add_block(&[]), self.add_block_like(otherwise));
        let edges = [Edge::new(body, &[]), Edge::new(join, otherwise)];
        self.terminate(Terminator::Branch(condition, edges));
        self.block = body;
        let values = then(self);
        self.jump(join, &values);
        self.switch_to(join)
    }

    /// A loop that runs at least once. `body` takes the state, and gives the next state and whether
    /// to go round again. Returns the last state.
    pub fn repeat(
        &mut self,
        initial: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> (Values, Value),
    ) -> Values {
        let (header, exit) = (self.add_block_like(initial), self.add_block_like(initial));
        self.jump(header, initial);
        let state = self.switch_to(header);
        let (next, again) = body(self, &state);
        self.terminate(Terminator::Branch(
            again,
            [Edge::new(header, &next), Edge::new(exit, &next)],
        ));
        self.switch_to(exit)
    }
}
