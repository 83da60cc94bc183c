//! Hides the latency of loads. Within a block, what needs a load's result is put off, so that the
//! next loads and their addresses come first.

use crate::machine::{Inst, Kind, Operand, Program, Reg};
use gen_isa::{Access, AluOp, Message};
use rustc_hash::FxHashSet;

/// The registers that loads may be filling at once.
const MAX_LOADING_REGISTERS: usize = 32;
/// How many instructions may be put off. This also bounds how much longer any value lives.
const MAX_DEFERRED: usize = 64;

/// What two instructions can conflict over.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource {
    Register(Reg),
    /// A pair of flags, in the lower or the upper 16 channels.
    Flag(u8, bool),
    Memory,
}

fn loaded_registers(inst: &Inst) -> Option<usize> {
    match inst.kind {
        Kind::Send(message @ Message::Scattered { access: Access::Read, .. }) => {
            Some(message.lengths(&gen_isa::GEN9).response)
        }
        _ => None,
    }
}

/// Nothing moves past it: it has effects, or registers, that are not tracked here.
fn is_fixed(program: &Program, inst: &Inst) -> bool {
    let is_plain = matches!(
        inst.kind,
        Kind::Alu { .. }
            | Kind::MultiplyHigh
            | Kind::Gather
            | Kind::Send(Message::Scattered { .. })
    );
    let names_architecture = |operand: &Operand| {
        matches!(operand, Operand::Architecture(..)) && *operand != Operand::null(operand.ty())
    };
    // A move to nowhere waits for a fence.
    let only_waits = inst.kind == Kind::MOV && inst.written().is_none();
    !is_plain
        || only_waits
        || inst.is_volatile
        || inst.sources.iter().chain([&inst.destination]).any(names_architecture)
        || inst.read().chain(inst.written()).any(|reg| program.passes(reg))
}

fn flag(inst: &Inst) -> Resource {
    Resource::Flag(inst.flag.0, inst.channels.first >= 16)
}

fn reads(inst: &Inst) -> impl Iterator<Item = Resource> + use<> {
    let others =
        [inst.predicate.map(|_| flag(inst)), loaded_registers(inst).map(|_| Resource::Memory)];
    inst.read().map(Resource::Register).chain(others.into_iter().flatten())
}

fn writes(inst: &Inst) -> impl Iterator<Item = Resource> + use<> {
    let other = match inst.kind {
        Kind::Alu { op, condition: Some(_), .. } if op != AluOp::Sel => Some(flag(inst)),
        Kind::Send(_) if loaded_registers(inst).is_none() => Some(Resource::Memory),
        _ => None,
    };
    inst.written().map(Resource::Register).into_iter().chain(other)
}

/// The instructions since the first load whose result is not yet in use.
#[derive(Default)]
struct Window {
    /// Those that were put off, and what they read.
    deferred: Vec<Inst>,
    read: FxHashSet<Resource>,
    /// What they or the loads write.
    written: FxHashSet<Resource>,
    loading_registers: usize,
    /// The instructions after the last load. Nothing is gained by changing their order.
    tail: Vec<(Inst, bool)>,
}

impl Window {
    fn add(&mut self, inst: Inst, ordered: &mut Vec<Inst>) {
        let waits = reads(&inst).chain(writes(&inst)).any(|one| self.written.contains(&one))
            || writes(&inst).any(|one| self.read.contains(&one));
        let loaded = loaded_registers(&inst).filter(|_| !waits);
        if waits {
            self.read.extend(reads(&inst));
        }
        if waits || loaded.is_some() {
            self.written.extend(writes(&inst));
        }
        self.tail.push((inst, waits));
        if let Some(registers) = loaded {
            self.loading_registers += registers;
            for (inst, waits) in self.tail.drain(..) {
                if waits { &mut self.deferred } else { &mut *ordered }.push(inst);
            }
        }
    }

    fn is_full(&self) -> bool {
        self.loading_registers >= MAX_LOADING_REGISTERS
            || self.deferred.len() + self.tail.len() >= MAX_DEFERRED
    }

    fn close(&mut self, ordered: &mut Vec<Inst>) {
        let Self { deferred, tail, .. } = std::mem::take(self);
        ordered.extend(deferred.into_iter().chain(tail.into_iter().map(|(inst, _)| inst)));
    }
}

pub fn schedule(program: &mut Program) {
    for index in 0..program.blocks.len() {
        let (mut ordered, mut window) = (Vec::new(), Window::default());
        for inst in std::mem::take(&mut program.blocks[index].insts) {
            let is_fixed = is_fixed(program, &inst);
            if is_fixed || window.is_full() {
                window.close(&mut ordered);
            }
            if is_fixed { ordered.push(inst) } else { window.add(inst, &mut ordered) }
        }
        window.close(&mut ordered);
        program.blocks[index].insts = ordered;
    }
}
