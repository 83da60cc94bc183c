//! A sub-group's control flow: calls, divergent paths, and stops at barriers.

use super::grid::Group;
use super::{Fault, Interpreter, Step};
use std::collections::BTreeMap;
use zeolite_ir::*;

/// A bit for each lane.
pub type Mask = u32;

pub fn lanes(mask: Mask) -> impl DoubleEndedIterator<Item = usize> {
    (0..(Mask::BITS - mask.leading_zeros()) as usize).filter(move |lane| mask >> lane & 1 != 0)
}

type PerLane = [u64; Mask::BITS as usize];

const MAX_CALL_DEPTH: usize = 256;

/// One call of a function, by the lanes that made it together.
pub struct Frame {
    pub function: Func,
    /// The linear local id of lane zero.
    pub first_item: u64,
    width: usize,
    registers: Vec<u64>,
    slots: Vec<u64>,
    block: Block,
    /// The index of the next instruction in `block`.
    next: usize,
    /// The lanes that are in `block`; `Op::SetMask` may leave fewer `active`.
    pub present: Mask,
    pub active: Mask,
    /// The other paths, by rank.
    waiting: BTreeMap<u32, (Block, Mask)>,
    returned: Vec<PerLane>,
    /// For `Op::Result`, what each call has returned.
    call_results: BTreeMap<Value, Vec<PerLane>>,
    /// The lanes that made this call.
    callers: Mask,
    /// The lanes that have yet to make the current indirect call, as they have other targets.
    postponed: Mask,
}

impl Frame {
    fn new(machine: &mut Interpreter, function: Func, first_item: u64, mask: Mask) -> Self {
        let f = &machine.module.functions[function].body;
        let width = (Mask::BITS - mask.leading_zeros()) as usize;
        let mut frame = Self {
            function,
            first_item,
            width,
            registers: vec![0; f.values.len() * width],
            slots: vec![],
            block: f.entry(),
            next: 0,
            present: mask,
            active: mask,
            waiting: BTreeMap::new(),
            returned: vec![PerLane::default(); f.results.len()],
            call_results: BTreeMap::new(),
            callers: mask,
            postponed: 0,
        };
        for index in 0..machine.prepared[function].leaves.len() {
            let leaf = machine.prepared[function].leaves[index];
            for lane in lanes(mask) {
                let bits = match f.op(leaf) {
                    Op::Const(bits) => bits,
                    Op::Global(global) => machine.addresses[global],
                    Op::Slot(slot) => {
                        let address = machine.allocate_junk(Space::Private, f.slots[slot].size);
                        frame.slots.push(address);
                        address
                    }
                    _ => machine.junk_bits() & f.ty(leaf).mask(),
                };
                frame.set(leaf, lane, bits);
            }
        }
        frame
    }

    pub fn get(&self, value: Value, lane: usize) -> u64 {
        self.registers[value.index() * self.width + lane]
    }

    pub fn set(&mut self, value: Value, lane: usize, bits: u64) {
        self.registers[value.index() * self.width + lane] = bits;
    }

    pub fn call_result(&self, call: Value, index: u32, lane: usize) -> u64 {
        self.call_results[&call][index as usize][lane]
    }

    pub fn lanes_where(&self, condition: Value, among: Mask) -> Mask {
        lanes(among).map(|lane| (self.get(condition, lane) as Mask) << lane).sum()
    }

    /// The instruction that ran last.
    pub fn last_inst(&self, module: &Module) -> Value {
        module.functions[self.function].body.blocks[self.block].insts[self.next - 1]
    }

    fn take_edge(&mut self, machine: &Interpreter, edge: &Edge, mask: Mask) {
        if mask == 0 {
            return;
        }
        let params = &machine.module.functions[self.function].body.blocks[edge.target].params;
        let mut passed = Vec::with_capacity(params.len());
        for lane in lanes(mask) {
            passed.extend(edge.args.iter().map(|&arg| self.get(arg, lane)));
            params.iter().zip(passed.drain(..)).for_each(|(&to, bits)| self.set(to, lane, bits));
        }
        let rank = machine.prepared[self.function].order.after_edge(self.block, edge.target);
        self.waiting.entry(rank).or_insert((edge.target, 0)).1 |= mask;
    }
}

pub struct SubGroup {
    /// Empty once every lane has ended.
    pub frames: Vec<Frame>,
    /// What lane zero's outermost function returned.
    pub results: Vec<u64>,
}

impl SubGroup {
    pub fn start(
        machine: &mut Interpreter,
        group: &Group,
        first_item: u64,
        function: Func,
        args: &[u64],
    ) -> Self {
        let count = group.builtin(Builtin::SubGroupSize, first_item) as u32;
        let mut frame =
            Frame::new(machine, function, first_item, Mask::MAX >> (Mask::BITS - count));
        let f = &machine.module.functions[function].body;
        assert_eq!(args.len(), f.params().len(), "one argument for each parameter");
        for (&param, &bits) in f.params().iter().zip(args) {
            lanes(frame.active).for_each(|lane| frame.set(param, lane, bits & f.ty(param).mask()));
        }
        Self { frames: vec![frame], results: vec![] }
    }

    /// Runs to the end, or past an instruction for which the whole group must meet.
    pub fn run(&mut self, machine: &mut Interpreter, group: &Group) -> Step<()> {
        let module = machine.module;
        while let Some(frame) = self.frames.last_mut() {
            let FuncData { name, body: f, .. } = &module.functions[frame.function];
            let block = frame.block;
            let Some(&value) = f.blocks[block].insts.get(frame.next) else {
                self.leave_block(machine, &f.blocks[block].terminator)
                    .map_err(|fault| Fault(format!("{name:?}, {block}: {fault}")))?;
                continue;
            };
            frame.next += 1;
            match f.op(value) {
                Op::Barrier(Scope::Group) | Op::Collective(Scope::Group, ..) => return Ok(()),
                Op::GroupBroadcast => return Ok(()),
                Op::Call(callee, _) if module.functions[callee].is_dispatcher() => {
                    self.enter_next_target(machine, f.args(value))
                }
                Op::Call(callee, _) => {
                    let mask = frame.active;
                    self.enter(machine, callee, f.args(value), mask)
                }
                _ => machine.execute(group, frame, f, value),
            }
            .map_err(|fault| Fault(format!("{name:?}, {block}, {}: {fault}", f.op(value))))?;
        }
        Ok(())
    }

    /// The lanes with the same target call it together.
    fn enter_next_target(&mut self, machine: &mut Interpreter, args: &[Value]) -> Step<()> {
        let frame = self.frames.last_mut().expect("a running sub-group has a frame");
        let left = if frame.postponed == 0 { frame.active } else { frame.postponed };
        let Some(id) = lanes(left).next().map(|lane| frame.get(args[0], lane)) else {
            return Ok(());
        };
        let same = lanes(left).filter(|&lane| frame.get(args[0], lane) == id);
        let mask: Mask = same.map(|lane| 1 << lane).sum();
        frame.postponed = left & !mask;
        let is_it = |a: &FunctionAddress| a.id == id && a.by_value.is_empty();
        let mut functions = machine.module.functions.iter();
        match functions.find(|(_, data)| data.address.as_ref().is_some_and(is_it)) {
            Some((callee, _)) => self.enter(machine, callee, &args[1..], mask),
            None => Err(Fault(format!("no function without by-value parameters is at {id:#x}"))),
        }
    }

    fn enter(
        &mut self,
        machine: &mut Interpreter,
        callee: Func,
        args: &[Value],
        mask: Mask,
    ) -> Step<()> {
        let FuncData { name, linkage, body, .. } = &machine.module.functions[callee];
        if *linkage == Linkage::Import {
            return Err(Fault(format!("{name:?} is not defined")));
        }
        if self.frames.len() == MAX_CALL_DEPTH {
            return Err(Fault("calls nest too deeply".into()));
        }
        let caller = self.frames.last().expect("a running sub-group has a frame");
        let mut frame = Frame::new(machine, callee, caller.first_item, mask);
        for (&param, &arg) in body.params().iter().zip(args) {
            lanes(mask).for_each(|lane| frame.set(param, lane, caller.get(arg, lane)));
        }
        self.frames.push(frame);
        Ok(())
    }

    fn leave_block(&mut self, machine: &mut Interpreter, terminator: &Terminator) -> Step<()> {
        machine.blocks_entered += 1;
        if machine.blocks_entered > machine.block_limit {
            return Err(Fault("the run does not end".into()));
        }
        let frame = self.frames.last_mut().expect("a running sub-group has a frame");
        let present = frame.present;
        match terminator {
            _ if present == 0 => {}
            Terminator::Jump(edge) => frame.take_edge(machine, edge, present),
            Terminator::Branch(condition, [if_true, if_false]) => {
                let taken = frame.lanes_where(*condition, present);
                frame.take_edge(machine, if_true, taken);
                frame.take_edge(machine, if_false, present & !taken);
            }
            Terminator::Return(values) => {
                for (index, &value) in values.iter().enumerate() {
                    for lane in lanes(present) {
                        frame.returned[index][lane] = frame.get(value, lane);
                    }
                }
            }
            Terminator::Stop => self.frames.iter_mut().for_each(|frame| {
                frame.present &= !present;
                frame.active &= !present;
            }),
            Terminator::Unreachable => return Err(Fault("unreachable code is reached".into())),
        }
        self.take_next_path(machine);
        Ok(())
    }

    fn take_next_path(&mut self, machine: &mut Interpreter) {
        let frame = self.frames.last_mut().expect("a running sub-group has a frame");
        if let Some((_, (block, mask))) = frame.waiting.pop_first() {
            (frame.block, frame.next, frame.present, frame.active) = (block, 0, mask, mask);
            return;
        }
        frame.slots.iter().for_each(|&slot| machine.memory.release(slot));
        let (rows, callers) = (std::mem::take(&mut frame.returned), frame.callers);
        self.frames.pop();
        match self.frames.last_mut() {
            Some(caller) => {
                let call = caller.last_inst(machine.module);
                let known = caller.call_results.entry(call).or_insert_with(|| rows.clone());
                for (known, row) in known.iter_mut().zip(&rows) {
                    lanes(callers).for_each(|lane| known[lane] = row[lane]);
                }
                caller.next -= usize::from(caller.postponed != 0);
            }
            None => self.results = rows.iter().map(|row| row[0]).collect(),
        }
    }
}
