//! Counters in global memory that a kernel only adds to, as the bins of a histogram.
//!
//! Atomic instructions are slow, and slower where threads share lines. So each thread keeps the
//! buffer's first counters in its local memory, and adds them in after each run of groups. The
//! kernel cannot tell, as it never reads the buffer and has no means to wait for another that does.

use crate::address::{AddressParts, is_own};
use crate::waits::YIELD;
use zeolite_abi::ArgumentKind;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_passes::{GROUP_SCRATCH, PassConfig, expand_each};

/// More counters would take too long to add in.
const MAX_TABLE_BYTES: u64 = 16 << 10;
/// For indices of which nothing is known.
const USUAL_TABLE_BYTES: u64 = 4 << 10;
/// A vector of counters fills no more.
const MIN_TABLE_BYTES: u64 = 512;

#[derive(Clone, Copy)]
pub struct PrivatizedAtomics {
    pub argument: usize,
    /// It stands for the table, whatever its own size.
    pub table: Global,
    op: BinOp,
    ty: Type,
    scope: Scope,
    lanes: u32,
    pub table_bytes: u64,
}

impl PrivatizedAtomics {
    /// Redirects the updates of a kernel that has such counters.
    pub fn introduce(f: &mut Function, module: &Module, config: &PassConfig) -> Option<Self> {
        let privatized = Self::find(f, module, config)?;
        let buffer = f.params()[privatized.argument];
        expand_each(f, is_shared_atomic, |b, inst| {
            let [address, start] =
                [inst.args[0], buffer].map(|p| b.cast(CastOp::Bits, Type::I64, p));
            let offset = b.sub(address, start);
            // The argument itself need not be aligned as a counter is.
            let stray = b.binary_imm(
                BinOp::And,
                offset,
                !(privatized.table_bytes - u64::from(privatized.ty.bytes())),
            );
            let is_near = b.compare_imm(Cond::Eq, stray, 0);
            let [near, far, done] = [(); 3].map(|()| b.f.add_block(&[]));
            b.branch(is_near, near, far);
            b.block = near;
            let table = b.f.leaf(Op::Global(privatized.table), Type::Ptr(Space::Local));
            let counter = b.ptr_add(table, offset);
            b.inst(inst.op, inst.ty, &[counter, inst.args[1]]);
            b.jump(done, &[]);
            b.block = far;
            b.append(inst.clone());
            b.jump(done, &[]);
            b.block = done;
            None
        });
        Some(privatized)
    }

    fn find(f: &Function, module: &Module, config: &PassConfig) -> Option<Self> {
        let cfg = Cfg::new(f);
        let first = cfg.insts(f).find(|&inst| is_shared_atomic(f, inst))?;
        let Op::Atomic(AtomicOp::Update(op), Ordering::Relaxed, scope) = f.op(first) else {
            return None;
        };
        let (buffer, ty) = (f.pointer_root(f.args(first)[0]), f.ty(first));
        let argument = f.params().iter().position(|&param| param == buffer)?;
        let (table, _) = module.globals.iter().rfind(|(_, data)| data.name == GROUP_SCRATCH)?;
        let updates = cfg.insts(f).filter(|&inst| is_shared_atomic(f, inst));
        let reach = updates.map(|inst| likely_reach(f, f.args(inst)[0])).max()?;
        let table_bytes = Some(reach.next_power_of_two().max(MIN_TABLE_BYTES))
            .filter(|&bytes| bytes <= MAX_TABLE_BYTES)?;
        let lanes = config.sub_group_size?;
        let privatized = Self { argument, table, op, ty, scope, lanes, table_bytes };
        privatized.identity()?;

        let used = cfg.used_values(f);
        let is_elsewhere = |address: Value| match f.ty(address) {
            Type::Ptr(Space::Global | Space::Generic | Space::Constant) => {
                let object = f.pointer_root(address);
                object != buffer
                    && (f.params().contains(&object) || matches!(f.op(object), Op::Global(_)))
            }
            _ => true,
        };
        let allows = |inst: Value| match f.view(inst) {
            (op, &[address, _]) if is_shared_atomic(f, inst) => {
                (op, f.ty(inst), f.pointer_root(address)) == (f.op(first), ty, buffer)
                    && !used.contains(inst)
            }
            _ if is_shared_atomic(f, inst) => false,
            (Op::Load(access) | Op::Store(access), args) => {
                is_elsewhere(args[0]) && (!access.volatile || is_own(f, args[0]))
            }
            (Op::Call(_, attributes), _) => attributes.pure,
            (Op::Fence(_, scope), _) => scope <= Scope::Group,
            // Each vector would clear the table.
            (YIELD, _) => false,
            _ => true,
        };
        // The table takes no room from local arguments, whose size is not known here.
        let table_is_free = !used.iter().any(|value| f.op(value) == Op::Global(table))
            && config.arguments.iter().all(|argument| argument.kind != ArgumentKind::Local);
        (config.known.is_noalias(argument) && table_is_free && cfg.insts(f).all(allows))
            .then_some(privatized)
    }

    /// What combines a thread's counter with the buffer's.
    fn merging_op(&self) -> BinOp {
        if self.op == BinOp::Sub { BinOp::Add } else { self.op }
    }

    fn identity(&self) -> Option<u64> {
        regrouping_identity(self.merging_op(), self.ty)
    }

    pub fn clear(&self, b: &mut Builder, table: Value) {
        self.for_each_counter(b, |b, offset, identity| {
            let counter = b.ptr_add(table, offset);
            b.store(counter, identity);
        });
    }

    pub fn add_in(&self, b: &mut Builder, table: Value, buffer: Value) {
        self.for_each_counter(b, |b, offset, identity| {
            let counter = b.ptr_add(table, offset);
            let bits = b.load(self.ty.to_int(), counter);
            let changed = b.compare(Cond::Ne, bits, identity);
            b.when(changed, &[], |b| {
                let (address, amount) =
                    (b.ptr_add(buffer, offset), b.cast(CastOp::Bits, self.ty, bits));
                let update = AtomicOp::Update(self.merging_op());
                b.inst(
                    Op::Atomic(update, Ordering::Relaxed, self.scope),
                    self.ty,
                    &[address, amount],
                );
                Values::new()
            });
        });
    }

    /// `body` gets a counter's offset, and the bits of one that is untouched.
    fn for_each_counter(&self, b: &mut Builder, body: impl Fn(&mut Builder, Value, Value)) {
        let (size, zero) = (u64::from(self.ty.bytes()), b.i64(0));
        let identity =
            b.constant(self.ty.to_int(), self.identity().expect("`find` has checked it"));
        // To the optimiser this is one lane's program: tell it that others use the table.
        b.inst(Op::Barrier(Scope::SubGroup), Type::Void, &[]);
        b.repeat(&[zero], |b, state| {
            let lane = b.builtin(Builtin::SubGroupLocalId);
            let lane = b.resize(Type::I64, lane, false);
            let own = b.binary_imm(BinOp::Mul, lane, size);
            let offset = b.add(state[0], own);
            body(b, offset, identity);
            let next = b.binary_imm(BinOp::Add, state[0], size * u64::from(self.lanes));
            (Values::from_slice(&[next]), b.compare_imm(Cond::ULt, next, self.table_bytes))
        });
        b.inst(Op::Barrier(Scope::SubGroup), Type::Void, &[]);
    }
}

/// What leaves any value as it is, if atomic updates by `op` may be combined in advance.
pub fn regrouping_identity(op: BinOp, ty: Type) -> Option<u64> {
    match op {
        // Each addition rounds, so a sum of terms is not the same as the terms in any order.
        BinOp::FAdd => None,
        // A NaN, since an infinity would replace one.
        BinOp::FMin | BinOp::FMax => Some(ty.mask()),
        _ => op.identity(ty),
    }
}

/// How many of the buffer's bytes an update can reach, by the look of its index. A wrong guess costs
/// only speed.
fn likely_reach(f: &Function, address: Value) -> u64 {
    let AddressParts { index, scale, offset, .. } = AddressParts::of(f, address);
    let last = index.map_or(Some(0), |index| likely_bound(f, index, 2));
    let reach =
        |last: u64| Some(last * u64::from(scale) + u64::from(u32::try_from(offset).ok()?) + 1);
    last.and_then(reach).unwrap_or(USUAL_TABLE_BYTES)
}

fn likely_bound(f: &Function, index: Value, depth: u32) -> Option<u64> {
    use BinOp::*;
    match f.view(index) {
        _ if f.ty(index) == Type::I8 => Some(255),
        (Op::Binary(And | UMin | SMin | URem), &[_, b]) => f.as_const(b).filter(|&b| b < 1 << 32),
        (Op::Binary(UShr), &[_, b]) if f.ty(index) == Type::I32 => {
            Some(u64::from(u32::MAX) >> (f.as_const(b)? % 32))
        }
        (Op::Binary(SMax), &[a, _]) if depth > 0 => likely_bound(f, a, depth - 1),
        _ => None,
    }
    // A bound that is far too large says that the data has its own.
    .filter(|&bound| bound < 1 << 17)
}

fn is_shared_atomic(f: &Function, inst: Value) -> bool {
    matches!(f.op(inst), Op::Atomic(..)) && !is_own(f, f.args(inst)[0])
}
