//! Merges the functions of one cycle in the call graph into a loop.
//!
//! The loop's header takes the place to go to, the offset of the current frame, and a pool of values
//! for arguments and results. A place is the start of a function, or the point after a call. A frame
//! holds the function's slots, the values that live across a call, and last the link for the call
//! that is in progress: its place and the frame's own offset.

use super::{STACK_PARAMS, Stack};
use crate::clone::Cloner;
use crate::ssa::stranded_operands;
use rustc_hash::FxHashMap;
use zeolite_ir::analysis::{Cfg, Dominators};
use zeolite_ir::*;

pub const LINK_BYTES: u64 = 8;

/// Each function of the cycle becomes a call to the merged one.
pub fn merge_cycle(module: &mut Module, cycle: &[Func], stack: &Stack) {
    let bodies = || cycle.iter().map(|&func| &module.functions[func].body);
    let mut pool = Pool::default();
    bodies().for_each(|body| {
        [own_params(body), body.results.clone()].iter().for_each(|t| pool.admit(t))
    });

    let mut merger = Merger::new(module, &pool, cycle, stack);
    bodies().enumerate().for_each(|(member, body)| merger.add(member, body));
    let mut body = merger.finish();
    body.inlining =
        bodies().find_map(|body| body.inlining.filter(|&hint| hint == Inlining::NoInline));
    let name = module.functions[cycle[0]].name.clone();
    let merged = module.functions.push(FuncData::new(name, Linkage::Internal, body));

    for (place, &func) in (0..).zip(cycle) {
        let old = &mut module.functions[func].body;
        let mut f = Function::new(&old.param_types(old.entry()), &old.results);
        let params = f.params().to_vec();
        let (own, stack) = params.split_at(params.len() - STACK_PARAMS.len());
        let args = [stack, &[f.constant(Type::I32, place)], &pool.pack(&mut f, own)].concat();
        let mut b = Builder::at_entry(&mut f);
        let results = b.call(merged, &args, &pool.types);
        b.ret(&pool.unpack(&results, &old.results));
        *old = f;
    }
}

fn own_params(f: &Function) -> Vec<Type> {
    let mut types = f.param_types(f.entry());
    types.truncate(types.len() - STACK_PARAMS.len());
    types
}

/// Values that hold any one of several lists.
#[derive(Default)]
struct Pool {
    types: Vec<Type>,
    /// By type, and by rank among a list's values of that type.
    positions: FxHashMap<(Type, usize), usize>,
}

fn ranked(types: impl Iterator<Item = Type>) -> impl Iterator<Item = (Type, usize)> {
    let mut taken = FxHashMap::<Type, usize>::default();
    types.map(move |ty| (ty, *taken.entry(ty).and_modify(|rank| *rank += 1).or_default()))
}

impl Pool {
    fn admit(&mut self, types: &[Type]) {
        for key in ranked(types.iter().copied()) {
            self.positions.entry(key).or_insert_with(|| {
                self.types.push(key.0);
                self.types.len() - 1
            });
        }
    }

    fn pack(&self, f: &mut Function, values: &[Value]) -> Vec<Value> {
        let mut pool: Vec<Value> = self.types.iter().map(|&ty| f.undef(ty)).collect();
        for (key, &value) in ranked(values.iter().map(|&value| f.ty(value))).zip(values) {
            pool[self.positions[&key]] = value;
        }
        pool
    }

    fn unpack(&self, pool: &[Value], types: &[Type]) -> Vec<Value> {
        ranked(types.iter().copied()).map(|key| pool[self.positions[&key]]).collect()
    }
}

struct FrameLayout {
    end: u64,
    /// An instruction that gives the whole size, once that is known.
    size: Value,
}

impl FrameLayout {
    fn place(&mut self, size: u64, align: u32) -> u64 {
        let start = self.end.checked_next_multiple_of(align.into()).unwrap_or(u64::MAX);
        self.end = start.saturating_add(size);
        start
    }
}

struct Merger<'a> {
    f: Function,
    pool: &'a Pool,
    stack: &'a Stack,
    members: FxHashMap<Func, usize>,
    /// Of each member.
    results: Vec<Vec<Type>>,
    header: Block,
    /// Where a function returns to, with the pool.
    unwind: Block,
    overflow: Block,
    /// The offset and the address of the current frame.
    top: Value,
    frame: Value,
    /// The functions' starts come first. Each takes its values from the pool.
    places: Vec<Block>,
    frames: Vec<FrameLayout>,
    owners: SecondaryMap<Block, usize>,
    substitution: Substitution,
}

impl<'a> Merger<'a> {
    fn new(module: &Module, pool: &'a Pool, cycle: &[Func], stack: &'a Stack) -> Self {
        let mut f =
            Function::new(&[&STACK_PARAMS[..], &[Type::I32], &pool.types].concat(), &pool.types);
        let params = f.params().to_vec();
        let header = f.add_block(&f.param_types(f.entry())[1..]);
        let (unwind, overflow) = (f.add_block(&pool.types), f.add_block(&[]));
        let places = cycle.iter().map(|_| f.add_block(&[])).collect();

        let mut b = Builder::at_entry(&mut f);
        b.jump(header, &params[1..]);
        let top = b.switch_to(header)[0];
        let offset = b.resize(Type::I64, top, false);
        let frame = b.ptr_add(params[0], offset);
        b.switch_to(overflow);
        b.fail_launch(stack.overflow_message);

        let results = b.switch_to(unwind);
        let (exit, resume) = (b.f.add_block(&[]), b.f.add_block(&[]));
        let is_outermost = b.compare(Cond::Eq, top, params[1]);
        b.branch(is_outermost, exit, resume);
        b.switch_to(exit);
        b.ret(&results);
        b.switch_to(resume);
        let link = link_before(&mut b, frame).map(|address| b.load(Type::I32, address));
        b.jump(header, &[&link[..], &results].concat());

        let members = cycle.iter().copied().zip(0..).collect();
        let results =
            cycle.iter().map(|&func| module.functions[func].body.results.clone()).collect();
        let (frames, owners, substitution) = Default::default();
        Self {
            f,
            pool,
            stack,
            members,
            results,
            header,
            unwind,
            overflow,
            top,
            frame,
            places,
            frames,
            owners,
            substitution,
        }
    }

    fn add(&mut self, member: usize, body: &Function) {
        let f = &mut self.f;
        let (entry, start, first_slot) = (f.entry(), self.places[member], f.slots.len());
        let size = f.values.push(Inst::new(Op::Binary(BinOp::Add), Type::I32, &[]));
        f.blocks[entry].insts.push(size);
        self.frames.push(FrameLayout { end: 0, size });

        // The header's own parameters change with each call, so the function needs others.
        let mut args: Vec<Value> =
            own_params(body).into_iter().map(|ty| f.add_param(start, ty)).collect();
        args.extend([f.params()[0], f.undef(Type::I32)]);
        let mut b = Builder::new(f, start);
        let (end, limit) = (b.add(self.top, size), b.i32(self.stack.bytes as u32));
        let (fits, inside) = (b.compare(Cond::ULe, end, limit), b.f.add_block(&[]));
        b.branch(fits, inside, self.overflow);
        self.owners[start] = member;
        let blocks = Cloner::from(body).copy(f, (body.entry(), &args), inside, |_| true);

        for slot in (first_slot..f.slots.len()).map(Slot::new) {
            let offset = self.frames[member].place(f.slots[slot].size, f.slots[slot].align);
            let address = Builder::new(f, self.header).ptr_add_imm(self.frame, offset);
            self.substitution.replace(f.leaf(Op::Slot(slot), Type::Ptr(Space::Private)), address);
        }
        blocks.into_iter().for_each(|block| self.rewrite(member, block));
    }

    /// Turns a block's recursive calls and its return into jumps.
    fn rewrite(&mut self, member: usize, block: Block) {
        let insts = std::mem::take(&mut self.f.blocks[block].insts);
        let terminator = std::mem::take(&mut self.f.blocks[block].terminator);
        let mut resumed = FxHashMap::<Value, Block>::default();
        let mut b = Builder::new(&mut self.f, block);
        self.owners[block] = member;
        for inst in insts {
            match b.f.view(inst) {
                (Op::Call(callee, _), args) if self.stack.users.contains(callee) => {
                    let own = Values::from_slice(&args[..args.len() - STACK_PARAMS.len()]);
                    let end = b.add(self.top, self.frames[member].size);
                    let Some(&target) = self.members.get(&callee) else {
                        b.f.values[inst].args[own.len() + 1] = end;
                        b.keep(inst);
                        continue;
                    };
                    let size = b.resize(Type::I64, self.frames[member].size, false);
                    let next_frame = b.ptr_add(self.frame, size);
                    let link = [self.top, b.i32(self.places.len() as u32)];
                    for (address, value) in link_before(&mut b, next_frame).into_iter().zip(link) {
                        b.store(address, value);
                    }
                    let args = [vec![end, b.i32(target as u32)], self.pool.pack(b.f, &own)];
                    b.jump(self.header, &args.concat());

                    b.block = b.f.add_block(&self.results[target]);
                    self.places.push(b.block);
                    self.owners[b.block] = member;
                    resumed.insert(inst, b.block);
                }
                (Op::Result(index), [call]) if resumed.contains_key(call) => {
                    self.substitution
                        .replace(inst, b.f.blocks[resumed[call]].params[index as usize]);
                }
                _ => b.keep(inst),
            }
        }
        match terminator {
            Terminator::Return(values) => {
                let results = self.pool.pack(b.f, &values);
                b.jump(self.unwind, &results);
            }
            other => b.terminate(other),
        }
    }

    fn finish(mut self) -> Function {
        self.dispatch(self.header, 0..self.places.len());
        self.f.substitute(&self.substitution);
        self.save_live_values();
        for layout in &self.frames {
            // A frame that is larger than the stack overflows it, whatever its size.
            let size = layout.end.min(self.stack.bytes) + LINK_BYTES;
            let size = size.next_multiple_of(self.stack.align.into()).min(2 * self.stack.bytes + 1);
            let args = [size, 0].map(|bits| self.f.constant(Type::I32, bits));
            self.f.values[layout.size] = Inst::new(Op::Binary(BinOp::Add), Type::I32, &args);
        }
        self.f
    }

    /// Ends a block with a binary search for the header's place among these.
    fn dispatch(&mut self, block: Block, places: std::ops::Range<usize>) {
        let params = self.f.blocks[self.header].params.clone();
        let mut b = Builder::new(&mut self.f, block);
        if places.len() == 1 {
            let target = self.places[places.start];
            return b.jump(target, &self.pool.unpack(&params[2..], &b.f.param_types(target)));
        }
        let middle = places.start.midpoint(places.end);
        let is_low = b.compare_imm(Cond::ULt, params[1], middle as u64);
        let (low, high) = (b.f.add_block(&[]), b.f.add_block(&[]));
        b.branch(is_low, low, high);
        self.dispatch(low, places.start..middle);
        self.dispatch(high, middle..places.end);
    }

    /// A value lives across a call exactly if it no longer dominates its uses.
    fn save_live_values(&mut self) {
        let cfg = Cfg::new(&self.f);
        let (dominators, homes) = (Dominators::new(&cfg), cfg.homes(&self.f));
        let stored = |ty| if ty == Type::Bool { Type::I32 } else { ty };
        let (mut offsets, mut saved) = (FxHashMap::default(), Vec::new());
        for &block in &cfg.order {
            let stranded = stranded_operands(&self.f, &dominators, &homes, block);
            let mut loads = FxHashMap::default();
            let rest = std::mem::take(&mut self.f.blocks[block].insts);
            let mut b = Builder::new(&mut self.f, block);
            for value in stranded {
                let ty = stored(b.ty(value));
                let offset = *offsets.entry(value).or_insert_with(|| {
                    saved.push(value);
                    self.frames[self.owners[block]].place(ty.bytes().into(), ty.bytes())
                });
                let address = b.ptr_add_imm(self.frame, offset);
                let load = b.load(ty, address);
                loads.insert(
                    value,
                    if ty == b.ty(value) { load } else { b.compare_imm(Cond::Ne, load, 0) },
                );
            }
            self.f.blocks[block].insts.extend(rest);
            self.f.map_operands(block, |value| loads.get(&value).copied().unwrap_or(value));
        }
        for value in saved {
            let mut b = Builder::new(&mut self.f, homes[value].expect("it is no leaf"));
            let address = b.ptr_add_imm(self.frame, offsets[&value]);
            let bits = b.cast(CastOp::ZeroExtend, stored(b.ty(value)), value);
            b.store(address, bits);
        }
    }
}

/// Where the caller of a frame keeps its own offset, and the place to resume at.
fn link_before(b: &mut Builder, frame: Value) -> [Value; 2] {
    [LINK_BYTES, LINK_BYTES / 2].map(|distance| b.ptr_add_imm(frame, distance.wrapping_neg()))
}
