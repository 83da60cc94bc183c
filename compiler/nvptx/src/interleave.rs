//! Lets a thread run one work-item from each of several neighbouring groups, side by side.
//!
//! A short kernel cannot fill the memory bus: a thread has few bytes in flight, and blocks end
//! faster than the GPU starts new ones. Work-items that never synchronise may run in any order, so
//! a thread can issue the loads of several before it waits for the first.
//!
//! The thread goes on like this while its work-items take the same branches. No branch follows a
//! store, so where they part, at an edge of the data, it starts again and runs them one by one.

use std::collections::HashMap;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// A longer kernel is bound by its arithmetic.
const MAX_INSTRUCTIONS: usize = 96;
const MAX_GROUPS: u32 = 4;
/// More loads than this in one thread would cost more resident threads than they are worth.
const MAX_BYTES_IN_FLIGHT: u32 = 80;
/// Loads at addresses that come from other loads may each miss the cache, and crowd each other out.
const MAX_GATHERS_IN_FLIGHT: u32 = 4;

/// How many groups a block should run, if the kernel suits this at all.
pub fn factor(f: &Function) -> Option<u32> {
    let cfg = Cfg::new(f);
    if !f.slots.is_empty() || cfg.insts(f).count() > MAX_INSTRUCTIONS {
        return None;
    }
    let (mut loaded_bytes, mut gathers, mut stores) = (0, 0, false);
    // What depends on the data, and the blocks that a store may have come before.
    let (mut data, mut after_store) = (EntitySet::<Value>::new(), EntitySet::<Block>::new());
    for &block in &cfg.order {
        for &inst in &f.blocks[block].insts {
            let (op, args) = f.view(inst);
            let space = args.first().and_then(|&address| f.ty(address).space());
            match (op, space) {
                (Op::Warp(_), _) => return None,
                _ if op.is_pure() => {}
                (Op::Load(Access { volatile: false, .. }), Some(Space::Argument)) => {}
                (
                    Op::Load(Access { volatile: false, .. }),
                    Some(Space::Global | Space::Constant),
                ) => {
                    loaded_bytes += f.ty(inst).bytes();
                    gathers += u32::from(data.contains(args[0]));
                    data.insert(inst);
                }
                (Op::Store(Access { volatile: false, .. }), Some(Space::Global)) => {
                    stores = true;
                    after_store.insert(block);
                }
                (Op::Texture(..), _) => {
                    loaded_bytes += f.ty(inst).bytes();
                    data.insert(inst);
                }
                _ => return None,
            }
            if args.iter().any(|&arg| data.contains(arg)) {
                data.insert(inst);
            }
        }
        let terminator = &f.blocks[block].terminator;
        if let Terminator::Branch(condition, _) = *terminator
            && (data.contains(condition) || after_store.contains(block))
        {
            return None;
        }
        for Edge { target, args } in terminator.edges() {
            if cfg.position(*target) <= cfg.position(block) {
                return None;
            }
            after_store.extend(after_store.contains(block).then_some(*target));
            let passed = f.blocks[*target].params.iter().zip(args);
            let tainted: Values =
                passed.filter(|&(_, &arg)| data.contains(arg)).map(|(&param, _)| param).collect();
            data.extend(tainted);
        }
    }
    let groups = (MAX_BYTES_IN_FLIGHT / loaded_bytes.max(1)).min(MAX_GROUPS);
    let groups = if groups * gathers > MAX_GATHERS_IN_FLIGHT { groups.min(2) } else { groups };
    (stores && groups > 1).then(|| 1 << groups.ilog2())
}

/// The kernel for a grid of blocks that run so many groups each. Ids must fit an `int`.
pub fn interleave(original: &Function, groups: u32) -> Function {
    // A copy has the same parameters and leaves. The old blocks become garbage.
    let mut f = original.clone();
    let entry = f.entry();
    f.blocks[entry].insts.clear();
    let [together, apart] = [(); 2].map(|()| f.add_block(&[]));
    let mut b = Builder::at_entry(&mut f);
    let (block_id, count) =
        (narrow(&mut b, Builtin::GroupId(0)), narrow(&mut b, Builtin::GroupCount(0)));
    let first = b.binary_imm(BinOp::Mul, block_id, groups.into());
    let end = b.binary_imm(BinOp::Add, first, groups.into());
    let is_full = b.compare(Cond::ULe, end, count);
    b.branch(is_full, together, apart);

    b.switch_to(together);
    let ids: Vec<_> =
        (0..groups).map(|index| b.binary_imm(BinOp::Add, first, index.into())).collect();
    run_side_by_side(&mut b, original, &ids, apart);
    b.ret(&[]);

    b.switch_to(apart);
    let end = b.binary(BinOp::UMin, end, count);
    b.repeat(&[first], |b, id| {
        b.f.blocks[b.block].hint = Hint::NoUnroll;
        run_side_by_side(b, original, id, apart);
        let next = b.binary_imm(BinOp::Add, id[0], 1);
        (Values::from_slice(&[next]), b.compare(Cond::ULt, next, end))
    });
    b.ret(&[]);
    f
}

fn narrow(b: &mut Builder, builtin: Builtin) -> Value {
    let wide = b.builtin(builtin);
    b.resize(Type::I32, wide, false)
}

/// One of the thread's work-items.
struct Item {
    /// Its group's id in x.
    group: Value,
    copies: HashMap<Value, Value>,
}

impl Item {
    fn get(&self, value: Value) -> Value {
        self.copies.get(&value).copied().unwrap_or(value)
    }

    fn copy(&mut self, b: &mut Builder, original: &Function, value: Value) {
        let inst = &original.values[value];
        let copy = match inst.op {
            Op::Builtin(Builtin::GroupId(0)) => b.resize(Type::I64, self.group, false),
            Op::Builtin(Builtin::GlobalId(0)) => {
                let parts = [Builtin::GroupSize(0), Builtin::LocalId(0), Builtin::GlobalOffset(0)];
                let [size, local, offset] = parts.map(|part| narrow(b, part));
                let (before, within) = (b.mul(self.group, size), b.add(local, offset));
                let id = b.add(before, within);
                b.resize(Type::I64, id, true)
            }
            _ => b.append(Inst {
                args: inst.args.iter().map(|&arg| self.get(arg)).collect(),
                ..inst.clone()
            }),
        };
        self.copies.insert(value, copy);
    }
}

/// Appends the kernel for these groups, with a jump to `apart` wherever they would part.
fn run_side_by_side(b: &mut Builder, original: &Function, groups: &[Value], apart: Block) {
    let mut items: Vec<_> =
        groups.iter().map(|&group| Item { group, copies: HashMap::new() }).collect();
    let (order, end) = (Cfg::new(original).order, b.f.add_block(&[]));
    let mut blocks = HashMap::from([(original.entry(), b.block)]);
    for &block in &order[1..] {
        let copy = b.f.add_block(&[]);
        b.f.blocks[copy].hint = original.blocks[block].hint;
        for item in &mut items {
            for &param in &original.blocks[block].params {
                item.copies.insert(param, b.f.add_param(copy, original.ty(param)));
            }
        }
        blocks.insert(block, copy);
    }
    for block in order {
        b.switch_to(blocks[&block]);
        for phase in phases(original, block) {
            for item in &mut items {
                phase.iter().for_each(|&inst| item.copy(b, original, inst));
            }
        }
        let follow = |edge: &Edge| Edge {
            target: blocks[&edge.target],
            args: items
                .iter()
                .flat_map(|item| edge.args.iter().map(|&arg| item.get(arg)))
                .collect(),
        };
        let terminator = match &original.blocks[block].terminator {
            Terminator::Jump(edge) => Terminator::Jump(follow(edge)),
            Terminator::Branch(condition, edges) => {
                let votes: Vec<_> = items.iter().map(|item| item.get(*condition)).collect();
                leave_unless_agreed(b, &votes, apart);
                Terminator::Branch(votes[0], edges.each_ref().map(follow))
            }
            _ => Terminator::Jump(Edge::new(end, &[])),
        };
        b.terminate(terminator);
    }
    b.switch_to(end);
}

fn leave_unless_agreed(b: &mut Builder, votes: &[Value], apart: Block) {
    let differences: Vec<_> = votes[1..].iter().map(|&vote| b.xor(vote, votes[0])).collect();
    if let Some(differ) = differences.into_iter().reduce(|any, next| b.or(any, next)) {
        let agreed = b.f.add_block(&[]);
        b.branch(differ, apart, agreed);
        b.switch_to(agreed);
    }
}

/// Cuts a block where loads give way to stores, or stores to loads. Within a phase the work-items
/// come one after another, so that LLVM can still join each one's accesses into vectors.
fn phases(f: &Function, block: Block) -> impl Iterator<Item = &[Value]> {
    let mut is_storing = false;
    f.blocks[block].insts.chunk_by(move |_, &next| {
        let stores = match f.op(next) {
            Op::Store(_) => true,
            Op::Load(_) | Op::Texture(..) => false,
            _ => is_storing,
        };
        std::mem::replace(&mut is_storing, stores) == stores
    })
}
