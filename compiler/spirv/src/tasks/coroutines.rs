//! Copies the functions that may pause, and gives their pauses a meaning.
//!
//! A copy takes the pool after its own parameters. A *resumable* one takes a frame as well, and has a
//! last result that tells whether it has finished. If it has not, its caller pauses too, and later
//! calls it again with the same arguments. A frame starts with the number of the place to resume at,
//! which is zero for the first call. Then come the frame of the callee, the function's slots, and the
//! values that live across a pause.

use super::PRIVATE;
use crate::error::{Result, refuse};
use crate::reader::Reader;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use zeolite_ir::analysis::{Cfg, Dominators};
use zeolite_ir::*;

#[derive(Clone, Copy)]
pub struct Coroutine {
    pub func: Func,
    pub frame: SlotData,
}

const BARE_FRAME: SlotData = SlotData { size: 4, align: 4 };

pub struct Coroutines {
    pause: Func,
    pool: Func,
    callees: SecondaryMap<Func, Vec<Func>>,
    /// The functions that reach a pause, a poll or the pool.
    involved: FxHashSet<Func>,
    resumable: FxHashMap<Func, Coroutine>,
    /// For the scheduler of the latest kernel.
    scheduling: FxHashMap<Func, Coroutine>,
}

/// The accesses by which a function may wait for a task, or for its caller.
fn polls(f: &Function, cfg: &Cfg) -> FxHashSet<Value> {
    let used = cfg.used_values(f);
    let is_poll = |&inst: &Value| match f.view(inst) {
        (Op::Load(access), _) => access.volatile,
        (Op::Atomic(..), args) => {
            f.op(f.pointer_root(args[0])) != Op::Builtin(Builtin::PrintBuffer)
        }
        _ => false,
    };
    cfg.insts(f).filter(|&inst| used.contains(inst)).filter(is_poll).collect()
}

impl Coroutines {
    pub fn new(reader: &mut Reader) -> Self {
        let (pause, pool) = (reader.pause_function(), reader.pool_function());
        let (mut callees, mut callers) =
            <(SecondaryMap<_, Vec<_>>, SecondaryMap<_, Vec<_>>)>::default();
        let mut work = vec![pause, pool];
        for (func, FuncData { body: f, .. }) in &reader.module.functions {
            let cfg = Cfg::new(f);
            for inst in cfg.insts(f) {
                if let Op::Call(callee, _) = f.op(inst) {
                    callees[func].push(callee);
                    callers[callee].push(func);
                }
            }
            work.extend(
                (!reader.helpers.contains(&func) && !polls(f, &cfg).is_empty()).then_some(func),
            );
        }
        let mut involved = FxHashSet::default();
        while let Some(func) = work.pop() {
            if involved.insert(func) {
                work.extend(&callers[func]);
            }
        }
        involved.retain(|&func| func != pause && func != pool);
        let (resumable, scheduling) = Default::default();
        Self { pause, pool, callees, involved, resumable, scheduling }
    }

    /// The functions that `root` reaches through `follows`, callees first, and one that is recursive.
    fn reach(&self, root: Func, follows: impl Fn(&Func) -> bool) -> (Vec<Func>, Option<Func>) {
        let (mut order, mut recursive, mut is_open) = (Vec::new(), None, FxHashMap::default());
        let mut stack = vec![(root, false)];
        while let Some((func, leaves)) = stack.pop() {
            match is_open.get(&func) {
                _ if leaves => {
                    is_open.insert(func, false);
                    order.push(func);
                }
                Some(true) => recursive = Some(func),
                Some(false) => {}
                None => {
                    is_open.insert(func, true);
                    stack.push((func, true));
                    let callees = self.callees[func].iter().copied().filter(&follows);
                    stack.extend(callees.map(|callee| (callee, false)));
                }
            }
        }
        (order, recursive)
    }

    fn involved_from(&self, root: Func) -> (Vec<Func>, Option<Func>) {
        self.reach(root, |func| self.involved.contains(func))
    }

    /// The function itself, and all that it may call.
    pub fn reached_from(&self, root: Func) -> Vec<Func> {
        self.reach(root, |_| true).0
    }

    /// Work-items that resume at different times would not meet at barriers.
    pub fn can_resume(&self, module: &Module, root: Func) -> bool {
        let is_convergent =
            |inst: &Inst| !matches!(inst.op, Op::Call(..)) && inst.op.is_convergent();
        let meets = |&func: &Func| module.functions[func].body.values.values().any(is_convergent);
        self.involved_from(root).1.is_none() && !self.reached_from(root).iter().any(meets)
    }

    /// A copy that returns to its caller at each pause.
    pub fn resumable(&mut self, reader: &mut Reader, root: Func) -> Result<Coroutine> {
        let (order, recursive) = self.involved_from(root);
        if let Some(func) = recursive {
            let name = &reader.module.functions[func].name;
            refuse!(Unsupported, "a task calls `{name}`, which is recursive and may have to wait");
        }
        for func in order {
            if !self.resumable.contains_key(&func) {
                let copy = add_copy(reader, func)?;
                let body = &mut reader.module.functions[copy].body;
                let frame = Rewriter::new(self, body, None).make_resumable(func);
                self.resumable.insert(func, Coroutine { func: copy, frame });
            }
        }
        Ok(self.resumable[&root])
    }

    /// A copy that calls the scheduler at each pause.
    pub fn scheduling(&mut self, reader: &mut Reader, root: Func, scheduler: Func) -> Result<Func> {
        let order = self.involved_from(root).0;
        for &func in &order {
            let copy = Coroutine { func: add_copy(reader, func)?, frame: BARE_FRAME };
            self.scheduling.insert(func, copy);
        }
        for func in order {
            let body = &mut reader.module.functions[self.scheduling[&func].func].body;
            Rewriter::new(self, body, Some(scheduler)).rewrite();
        }
        Ok(self.scheduling[&root].func)
    }
}

fn add_copy(reader: &mut Reader, func: Func) -> Result<Func> {
    reader.spend(reader.module.functions[func].body.values.len())?;
    let FuncData { name, body, .. } = reader.module.functions[func].clone();
    Ok(reader.module.functions.push(FuncData::new(name, Linkage::Internal, body)))
}

/// Makes room in a frame, and returns the offset.
fn place(frame: &mut SlotData, part: SlotData) -> u64 {
    let offset = frame.size.next_multiple_of(part.align.into());
    // No device has this much, and the bound keeps sums of frames from wrapping.
    frame.size = (offset + part.size).min(crate::limits::TYPE_BYTES);
    frame.align = frame.align.max(part.align);
    offset
}

struct Rewriter<'a> {
    all: &'a Coroutines,
    f: &'a mut Function,
    /// `None` in a resumable copy.
    scheduler: Option<Func>,
    pool: Value,
    /// In a resumable copy: its frame, and that of its callees.
    frames: Option<[Value; 2]>,
    places: Vec<Block>,
    substitution: Substitution,
}

impl<'a> Rewriter<'a> {
    fn new(all: &'a Coroutines, f: &'a mut Function, scheduler: Option<Func>) -> Self {
        let pool = f.add_param(f.entry(), PRIVATE);
        let (places, substitution) = Default::default();
        Self { all, f, scheduler, pool, frames: None, places, substitution }
    }

    /// Returns the frame.
    fn make_resumable(mut self, original: Func) -> SlotData {
        let (entry, start) = (self.f.entry(), self.f.add_block(&[]));
        self.f.blocks[start].insts = std::mem::take(&mut self.f.blocks[entry].insts);
        self.f.blocks[start].terminator = std::mem::take(&mut self.f.blocks[entry].terminator);
        self.places.push(start);

        let called = self.all.callees[original].iter().filter_map(|f| self.all.resumable.get(f));
        let largest = called.fold(SlotData { size: 0, align: 1 }, |largest, it| SlotData {
            size: largest.size.max(it.frame.size),
            align: largest.align.max(it.frame.align),
        });
        let (frame, mut layout) = (self.f.add_param(entry, PRIVATE), BARE_FRAME);
        let mut b = Builder::at_entry(self.f);
        self.frames = Some([frame, b.ptr_add_imm(frame, place(&mut layout, largest))]);
        for slot in b.f.slots.keys() {
            let data = std::mem::replace(&mut b.f.slots[slot], SlotData { size: 0, align: 1 });
            let address = b.ptr_add_imm(frame, place(&mut layout, data));
            self.substitution.replace(b.f.leaf(Op::Slot(slot), PRIVATE), address);
        }
        b.jump(start, &[]);
        self.rewrite();

        self.f.results.push(Type::Bool);
        let mut b = Builder::at_entry(self.f);
        let wanted = b.load(Type::I32, frame);
        for (number, &target) in (0..).zip(&self.places).skip(1) {
            let (is_wanted, next) = (b.compare_imm(Cond::Eq, wanted, number), b.f.add_block(&[]));
            b.branch(is_wanted, target, next);
            b.block = next;
        }
        b.jump(start, &[]);
        save_live_values(self.f, frame, &mut layout);
        layout.size = layout.size.next_multiple_of(layout.align.into());
        layout
    }

    fn rewrite(&mut self) {
        let cfg = Cfg::new(self.f);
        let polls = polls(self.f, &cfg);
        for mut block in cfg.order {
            let mut insts = std::mem::take(&mut self.f.blocks[block].insts).into_iter().peekable();
            let mut terminator = std::mem::take(&mut self.f.blocks[block].terminator);
            while let Some(inst) = insts.next() {
                // The reader puts the results of a call straight after it.
                let is_result = |next: &Value| matches!(self.f.op(*next), Op::Result(_));
                let results: Values = std::iter::from_fn(|| insts.next_if(is_result)).collect();
                match self.f.op(inst) {
                    Op::Call(callee, _) if callee == self.all.pause => block = self.pause(block),
                    Op::Call(callee, _) if callee == self.all.pool => {
                        results.iter().for_each(|&pool| self.substitution.replace(pool, self.pool));
                    }
                    Op::Call(callee, _) if self.all.involved.contains(&callee) => {
                        block = self.call_copy(block, inst, callee, &results);
                    }
                    _ => {
                        self.f.blocks[block].insts.extend([inst].iter().chain(&results));
                        if polls.contains(&inst) {
                            block = self.pause(block);
                        }
                    }
                }
            }
            if let (Terminator::Return(values), Some(_)) = (&mut terminator, self.frames) {
                values.push(self.f.constant(Type::Bool, 1));
            }
            self.f.blocks[block].terminator = terminator;
        }
        self.f.substitute(&self.substitution);
    }

    /// Returns the block in which the function goes on.
    fn pause(&mut self, block: Block) -> Block {
        if let Some(scheduler) = self.scheduler {
            Builder::new(self.f, block).call(scheduler, &[self.pool], &[Type::Bool]);
            return block;
        }
        let resumed = self.f.add_block(&[]);
        self.suspend(block, resumed);
        resumed
    }

    /// Ends `block` with a return after which the next call goes to `resumed`.
    fn suspend(&mut self, block: Block, resumed: Block) {
        let Some([frame, _]) = self.frames else { return };
        let mut b = Builder::new(self.f, block);
        let number = b.i32(self.places.len() as u32);
        b.store(frame, number);
        self.places.push(resumed);
        let mut values: Values = b.f.results.clone().into_iter().map(|ty| b.f.undef(ty)).collect();
        values.push(b.bool(false));
        b.ret(&values);
    }

    /// Returns the block in which the function goes on.
    fn call_copy(&mut self, block: Block, call: Value, callee: Func, results: &[Value]) -> Block {
        let copies = if self.frames.is_some() { &self.all.resumable } else { &self.all.scheduling };
        self.f.values[call].op = Op::Call(copies[&callee].func, CallAttributes::default());
        self.f.values[call].args.push(self.pool);
        let Some([_, inner]) = self.frames else {
            self.f.blocks[block].insts.extend([call].iter().chain(results));
            return block;
        };
        self.f.values[call].args.push(inner);
        let [calling, paused, onward] = [(); 3].map(|()| self.f.add_block(&[]));
        let mut b = Builder::new(self.f, block);
        let start = b.i32(0);
        b.store(inner, start);
        b.jump(calling, &[]);
        b.block = calling;
        [call].iter().chain(results).for_each(|&inst| b.keep(inst));
        let finished = b.inst(Op::Result(results.len() as u32), Type::Bool, &[call]);
        b.branch(finished, onward, paused);
        self.suspend(paused, calling);
        onward
    }
}

/// A value lives across a pause exactly if it no longer dominates its uses.
fn save_live_values(f: &mut Function, frame: Value, layout: &mut SlotData) {
    let cfg = Cfg::new(f);
    let (dominators, homes) = (Dominators::new(&cfg), cfg.homes(f));
    let stored = |ty| if ty == Type::Bool { Type::I32 } else { ty };
    let mut saved = BTreeMap::new();
    for &block in &cfg.order {
        let is_lost = |&(_, home): &(Value, Block)| !dominators.dominates(home, block);
        let homed = f.operands(block).filter_map(|value| Some((value, homes[value]?)));
        let lost: BTreeMap<Value, Block> = homed.filter(is_lost).collect();
        let (rest, mut loads) = (std::mem::take(&mut f.blocks[block].insts), FxHashMap::default());
        let mut b = Builder::new(f, block);
        for (value, home) in lost {
            let ty = stored(b.ty(value));
            let data = SlotData { size: ty.bytes().into(), align: ty.bytes() };
            let &mut (offset, _) =
                saved.entry(value).or_insert_with(|| (place(layout, data), home));
            let address = b.ptr_add_imm(frame, offset);
            let load = b.load(ty, address);
            let is_same = ty == b.ty(value);
            loads.insert(value, if is_same { load } else { b.compare_imm(Cond::Ne, load, 0) });
        }
        f.blocks[block].insts.extend(rest);
        f.map_operands(block, |value| loads.get(&value).copied().unwrap_or(value));
    }
    for (value, (offset, home)) in saved {
        let mut b = Builder::new(f, home);
        let address = b.ptr_add_imm(frame, offset);
        let bits = b.cast(CastOp::ZeroExtend, stored(b.ty(value)), value);
        b.store(address, bits);
    }
}
