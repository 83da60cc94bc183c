//! A barrier across all the groups of a cooperative launch.
//!
//! One work-item of each group adds to a counter, and waits until its top bit has flipped. The
//! additions of one barrier come to exactly 2³¹, so the counter never needs a reset.

use crate::reader::Reader;
use zeolite_abi::ROOT_BARRIER_READY;
use zeolite_ir::*;

const TOP_BIT: u64 = 1 << 31;
const NOT_COOPERATIVE: &str = "A barrier across work-groups needs a cooperative launch. In SYCL, \
                               give the kernel the property `use_root_sync`.\n";

impl Reader<'_> {
    pub fn root_barrier(&mut self) -> Func {
        self.helper(ROOT_BARRIER, [&[], &[]], |b, module| {
            let state = module.globals.push(GlobalData {
                name: ROOT_BARRIER.into(),
                linkage: Linkage::Internal,
                space: Space::Global,
                size: ROOT_BARRIER_READY.len() as u64,
                align: 4,
                initial: Vec::new(),
                relocations: Vec::new(),
                immutable: false,
                origin: None,
            });
            define(b, state, module.add_text(NOT_COOPERATIVE));
        })
    }
}

fn over_dimensions(b: &mut Builder, op: BinOp, builtin: fn(u8) -> Builtin) -> Value {
    let [x, y, z] = [0, 1, 2].map(|dimension| b.builtin(builtin(dimension)));
    let plane = b.binary(op, x, y);
    b.binary(op, plane, z)
}

fn define(b: &mut Builder, state: Global, refusal: Global) {
    let state = b.f.leaf(Op::Global(state), Type::Ptr(Space::Global));
    let [is_leader, is_first_group] = [Builtin::LocalId, Builtin::GroupId].map(|id| {
        let bits = over_dimensions(b, BinOp::Or, id);
        b.compare_imm(Cond::Eq, bits, 0)
    });
    let groups = over_dimensions(b, BinOp::Mul, Builtin::GroupCount);
    let (is_alone, flag) = (b.compare_imm(Cond::Eq, groups, 1), b.load(Type::I32, state));
    let is_cooperative = b.compare_imm(Cond::Ne, flag, 0);
    let can_meet = b.or(is_alone, is_cooperative);

    let [meet, refuse, report, stop] = [(); 4].map(|()| b.f.add_block(&[]));
    b.branch(can_meet, meet, refuse);
    b.block = refuse;
    let reports = b.and(is_leader, is_first_group);
    b.branch(reports, report, stop);
    b.block = report;
    b.fail_launch(refusal);
    b.block = stop;
    b.terminate(Terminator::Stop);

    b.block = meet;
    b.inst(Op::Barrier(Scope::Group), Type::Void, &[]);
    let has_company = b.not(is_alone);
    let arrives = b.and(is_leader, has_company);
    b.when(arrives, &[], |b| {
        let (groups, flip) = (b.resize(Type::I32, groups, false), b.i32(TOP_BIT as u32 + 1));
        let (rest, one) = (b.sub(flip, groups), b.i32(1));
        let (share, counter) = (b.select(is_first_group, rest, one), b.ptr_add_imm(state, 4));
        let add = Op::Atomic(AtomicOp::Update(BinOp::Add), Ordering::AcquireRelease, Scope::Device);
        let before = b.inst(add, Type::I32, &[counter, share]);
        b.repeat(&[], |b, _| {
            let load = Op::Atomic(AtomicOp::Load, Ordering::Acquire, Scope::Device);
            let now = b.inst(load, Type::I32, &[counter]);
            let changes = b.xor(before, now);
            (Values::new(), b.compare_imm(Cond::ULt, changes, TOP_BIT))
        })
    });
    b.inst(Op::Barrier(Scope::Group), Type::Void, &[]);
    b.ret(&[]);
}
