//! What stands in for the checker on a GPU: two functions of the kernel's own.

use crate::function::Context;
use crate::pointers::Bounds;
use std::mem::offset_of;
use zeolite_check_plan::*;
use zeolite_ir::*;

const WORD: Type = Type::I64;
const ENTRY_BYTES: u64 = size_of::<Entry>() as u64;

#[derive(Clone, Copy)]
pub struct GpuHelpers {
    look_up: Func,
    judge: Func,
}

/// Loads a word of something that does not change during the launch.
pub fn field(b: &mut Builder, address: Value, offset: usize) -> Value {
    let start = b.cast(CastOp::Bits, Type::Ptr(Space::Constant), address);
    let address = b.ptr_add_imm(start, offset as u64);
    b.load(WORD, address)
}

impl GpuHelpers {
    /// They will follow this many other functions.
    pub fn after(count: usize) -> Self {
        Self { look_up: Func::new(count), judge: Func::new(count + 1) }
    }

    /// As [`Service::LookUp`].
    pub fn look_up(self, b: &mut Builder, table: Value, address: Value) -> Value {
        b.call(self.look_up, &[table, address], &[WORD])[0]
    }

    /// As [`Service::Judge`], for an access of this size and alignment.
    pub fn judge(
        self,
        b: &mut Builder,
        Context { item, words: [records, table] }: Context,
        site: u32,
        bounds: Bounds,
        address: Value,
        [bytes, align]: [u32; 2],
    ) -> Value {
        let record =
            b.binary_imm(BinOp::Add, records, u64::from(site) * size_of::<FaultRecord>() as u64);
        let shape = b.i64(u64::from(align - 1) << 32 | u64::from(bytes));
        b.call(
            self.judge,
            &[record, table, item, bounds.tag, bounds.offset, address, shape],
            &[WORD],
        )[0]
    }

    pub fn define(self, module: &mut Module) {
        for (name, mut body) in [("check.look_up", look_up()), ("check.judge", judge())] {
            body.inlining = Some(Inlining::NoInline);
            module.functions.push(FuncData::new(name.into(), Linkage::Internal, body));
        }
    }
}

/// The entry that `address` lies in or at most `slack` bytes beyond, or else the first.
fn search(b: &mut Builder, table: Value, address: Value, slack: u64) -> Value {
    let (first, count) = (b.binary_imm(BinOp::Add, table, ENTRY_BYTES), field(b, table, 0));
    let state = b.repeat(&[first, count], |b, state| {
        let half = b.binary_imm(BinOp::UShr, state[1], 1);
        let step = b.binary_imm(BinOp::Mul, half, ENTRY_BYTES);
        let middle = b.add(state[0], step);
        let start = field(b, middle, offset_of!(Entry, start));
        let (is_beyond, left) = (b.compare(Cond::ULe, start, address), b.sub(state[1], half));
        let (low, one) = (b.select(is_beyond, middle, state[0]), b.i64(1));
        (Values::from_slice(&[low, left]), b.compare(Cond::ULt, one, left))
    });
    let fields = [offset_of!(Entry, start), offset_of!(Entry, extent)];
    let [start, extent] = fields.map(|offset| field(b, state[0], offset));
    let (offset, reach) = (b.sub(address, start), b.binary_imm(BinOp::Add, extent, slack));
    let is_inside = b.compare(Cond::ULe, offset, reach);
    b.select(is_inside, state[0], first)
}

fn look_up() -> Function {
    let mut f = Function::new(&[WORD; 2], &[WORD]);
    let &[table, address] = f.params() else { unreachable!() };
    let mut b = Builder::at_entry(&mut f);
    let entry = search(&mut b, table, address, 0);
    b.ret(&[entry]);
    f
}

fn judge() -> Function {
    let mut f = Function::new(&[WORD; 7], &[WORD]);
    let &[record, table, item, tag, offset, address, shape] = f.params() else { unreachable!() };
    let b = &mut Builder::at_entry(&mut f);
    let [is_biased, may_be_elsewhere] = [Tag::BIASED, Tag::BIASED | Tag::UNTRACED].map(|flags| {
        let set = b.binary_imm(BinOp::And, tag, flags);
        b.compare_imm(Cond::Ne, set, 0)
    });
    let is_fault = b.bool(true);
    let judged = b.when(may_be_elsewhere, &[is_fault, tag, offset], |b| {
        let entry = search(b, table, address, GPU_GUARD_BYTES - 1);
        let fields = [offset_of!(Entry, start), offset_of!(Entry, size), offset_of!(Entry, tag)];
        let [start, size, found] = fields.map(|offset| field(b, entry, offset));
        let (within, bytes) =
            (b.sub(address, start), b.binary_imm(BinOp::And, shape, u32::MAX.into()));
        let end = b.add(within, bytes);
        let overruns = b.compare(Cond::ULt, size, end);
        // Memory that the table lacks may be a module's variable, or the application's own.
        let is_low = b.compare_imm(Cond::ULt, address, GPU_LOWEST_ADDRESS);
        let is_unknown = b.compare_imm(Cond::Eq, start, 0);
        let is_astray = b.or(is_low, is_biased);
        let is_outside = b.select(is_unknown, is_astray, overruns);
        let keeps_object = b.or(is_unknown, is_biased);
        let low_bits = b.binary_imm(BinOp::UShr, shape, 32);
        let low_bits = b.and(address, low_bits);
        let is_misaligned = b.compare_imm(Cond::Ne, low_bits, 0);
        Values::from_slice(&[
            b.or(is_outside, is_misaligned),
            b.select(keeps_object, tag, found),
            b.select(keeps_object, offset, within),
        ])
    });
    b.when(judged[0], &[], |b| {
        let (record, one) = (b.cast(CastOp::Bits, Type::Ptr(Space::Global), record), b.i64(1));
        let add = Op::Atomic(AtomicOp::Update(BinOp::Add), Ordering::Relaxed, Scope::Device);
        let before = b.inst(add, WORD, &[record, one]);
        let is_first = b.compare_imm(Cond::Eq, before, 0);
        b.when(is_first, &[], |b| {
            for (offset, value) in [
                (offset_of!(FaultRecord, tag), judged[1]),
                (offset_of!(FaultRecord, offset), judged[2]),
                (offset_of!(FaultRecord, item), item),
            ] {
                let address = b.ptr_add_imm(record, offset as u64);
                b.store(address, value);
            }
            Values::new()
        })
    });
    let verdict = b.resize(WORD, judged[0], false);
    b.ret(&[verdict]);
    f
}
