//! Turns allocated functions into one list of the hardware's instructions, and that into bytes.

mod guards;
mod pieces;
mod scoreboard;
mod start;

pub use start::Scratch;

use crate::allocate::{Allocation, Allocations};
use crate::machine::{Inst, Kind, Label, Program};
use crate::payload::Payload;
use crate::{Error, root};
use gen_isa::*;
use zeolite_ir::{Func, PrimaryMap};

/// Branches are never compacted, so that their offsets can be filled in last.
const BRANCH_BYTES: usize = 16;

/// An instruction whose offsets are not yet known.
#[derive(Clone, Copy)]
struct Line {
    instruction: Instruction,
    /// The numbers of the lines that it leads to: the JIP and the UIP, or a jump's target twice.
    targets: Option<[usize; 2]>,
}

struct Emitter<'a> {
    platform: &'static Platform,
    lanes: u8,
    scratch: Option<Scratch>,
    allocation: &'a Allocation,
    workarounds: Workarounds<'static>,
    lines: Vec<Line>,
    /// The line of each call.
    calls: Vec<(usize, Func)>,
    guards: guards::Guards,
}

pub fn emit(
    payload: &Payload,
    scratch: Option<Scratch>,
    programs: &PrimaryMap<Func, Program>,
    allocations: &Allocations,
) -> Result<Vec<u8>, Error> {
    let (platform, lanes) = (payload.platform, payload.lanes as u8);
    let (lines, calls, guards) = Default::default();
    let (allocation, workarounds) = (&allocations[root()], Workarounds::new(platform));
    let mut emitter =
        Emitter { platform, lanes, scratch, allocation, workarounds, lines, calls, guards };
    let mut entries = PrimaryMap::<Func, usize>::new();
    for (func, program) in programs {
        entries.push(emitter.lines.len());
        emitter.allocation = &allocations[func];
        if func == root() {
            let gathers =
                programs.values().flat_map(Program::insts).any(|one| one.kind == Kind::Gather);
            emitter.start_thread(payload, gathers)?;
        } else {
            emitter.after_call();
        }
        emitter.function(program)?;
    }
    let Emitter { mut lines, calls, .. } = emitter;
    for (at, callee) in calls {
        lines[at].targets = Some([entries[callee]; 2]);
    }
    if let Some(scoreboard) = platform.scoreboard {
        lines = scoreboard::add_waits(scoreboard::Thread { platform, scoreboard, lanes }, &lines);
    }
    encode(platform, &lines)
}

fn encode(platform: &Platform, lines: &[Line]) -> Result<Vec<u8>, Error> {
    let (mut code, mut offsets) = (Vec::new(), Vec::new());
    for Line { instruction, targets } in lines {
        (platform.check(instruction))
            .map_err(|rule| Error::BrokenRule(platform.show(instruction), rule))?;
        offsets.push(code.len() as i32);
        let is_branch = targets.is_some() || matches!(instruction.operation, Operation::Jump(_));
        match platform.encode_compact(instruction).filter(|_| !is_branch) {
            Some(short) => code.extend(short),
            None => code.extend(platform.encode(instruction)),
        }
    }
    offsets.push(code.len() as i32);
    for (&Line { mut instruction, targets }, &at) in lines.iter().zip(&offsets) {
        let Some([jip, uip]) = targets.map(|lines| lines.map(|line| offsets[line] - at)) else {
            continue;
        };
        match &mut instruction.operation {
            Operation::Branch(branch) => {
                (branch.jip, branch.uip) = (jip, if branch.op.has_uip() { uip } else { 0 });
            }
            Operation::Jump(jump) if jump.is_call() => *jump = Jump::call(jump.link.place, jip),
            other => {
                *other =
                    Operation::Jump(Jump::jmpi(jip - platform.jump_origin(BRANCH_BYTES) as i32));
            }
        }
        code[at as usize..][..BRANCH_BYTES].copy_from_slice(&platform.encode(&instruction));
    }
    Ok(code)
}

fn instruction(inst: &Inst, operation: Operation) -> Instruction {
    let predicate =
        inst.predicate.map(|value| Predicate { mode: PredicateMode::Own, invert: !value });
    Instruction { predicate, flag: inst.flag, ..Instruction::new(inst.channels, operation) }
}

fn unmasked(count: u8, op: AluOp, to: Place, ty: Type, sources: &[Source]) -> Instruction {
    let alu = Alu::new(op, Destination::new(to, ty), sources);
    Instruction::new(Channels::unmasked(count), Operation::Alu(alu))
}

impl Emitter<'_> {
    fn after_call(&mut self) {
        self.guards.forget();
        self.platform.after_call().into_iter().for_each(|instruction| self.append(instruction));
    }

    fn function(&mut self, program: &Program) -> Result<(), Error> {
        let (mut starts, mut branches) = (Vec::new(), Vec::new());
        for (index, block) in program.blocks.iter().enumerate() {
            // What is still on its way would otherwise be waited for in every iteration.
            if block.predecessors.iter().any(|edge| edge.from >= index) {
                self.drain();
            }
            starts.push(self.lines.len());
            self.workarounds.start_block();
            self.guards.forget();
            for inst in &block.insts {
                if let Some((operation, labels)) = branch(inst.kind) {
                    self.append(instruction(inst, operation));
                    branches.push((self.lines.len() - 1, labels));
                } else if let Some(callee) = inst.callee() {
                    let call = Jump::call(self.destination(inst.destination).place, 0);
                    self.drain();
                    self.append(instruction(inst, Operation::Jump(call)));
                    self.calls.push((self.lines.len() - 1, callee));
                    self.after_call();
                } else if let (Kind::Return, Some(link)) = (inst.kind, inst.sources[0].view()) {
                    let ret = Jump::ret(Place::Grf(self.byte(link)));
                    self.drain();
                    self.append(instruction(inst, Operation::Jump(ret)));
                } else {
                    self.split(inst)?;
                }
            }
        }
        for (at, labels) in branches {
            self.lines[at].targets = Some(labels.map(|label| match label {
                Label::Block(block) => starts[block],
                Label::NextInstruction => at + 1,
            }));
        }
        Ok(())
    }

    /// Waits for all messages and math, if the scoreboard finds that there can be any.
    fn drain(&mut self) {
        let all = Operation::Sync(Synchronize::Destinations(None));
        if self.platform.scoreboard.is_some() {
            self.append(Instruction::new(Channels::SCALAR, all));
        }
    }

    fn append(&mut self, instruction: Instruction) {
        let all = self.workarounds.before(&instruction).into_iter().chain([instruction]);
        self.lines.extend(all.map(|instruction| Line { instruction, targets: None }));
        self.guards.observe(&instruction);
    }
}

/// The operation without its offsets, and where it leads.
fn branch(kind: Kind) -> Option<(Operation, [Label; 2])> {
    let (op, labels, branch_control) = match kind {
        Kind::Goto { jip, uip } => (BranchOp::Goto, [jip, uip], false),
        Kind::GotoBack(uip) => (BranchOp::Goto, [Label::NextInstruction, uip], true),
        Kind::Join { jip } => (BranchOp::Join, [jip; 2], false),
        Kind::Jump(target) => return Some((Operation::Jump(Jump::jmpi(0)), [target; 2])),
        _ => return None,
    };
    Some((Operation::Branch(Branch { op, jip: 0, uip: 0, branch_control }), labels))
}
