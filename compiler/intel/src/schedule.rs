//! Hides the latency of loads. Within a block, what needs a load's result is put off, so that the
//! next loads and their addresses come first.

use crate::machine::{Inst, Kind, Operand, Program, Reg};
use gen_isa::{Access, AluOp, Channels, Platform, Surface};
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
    /// Local memory, or all other.
    Memory {
        is_local: bool,
    },
}

/// The memory that it accesses in this way.
fn memory(inst: &Inst, wanted: Access) -> Option<Resource> {
    let (_, surface) = inst.access().filter(|&(access, _)| access == wanted)?;
    Some(Resource::Memory { is_local: surface == Surface::Local })
}

fn loaded_registers(platform: &Platform, inst: &Inst) -> Option<usize> {
    match inst.kind {
        Kind::Send(message) if memory(inst, Access::Read).is_some() => {
            Some(message.lengths(platform).response)
        }
        _ => None,
    }
}

/// Nothing moves past it: it has effects, or registers, that are not tracked here.
fn is_fixed(program: &Program, inst: &Inst) -> bool {
    let is_plain = inst.access().is_some()
        || matches!(
            inst.kind,
            Kind::Alu { .. } | Kind::MultiplyHigh | Kind::Gather | Kind::Dpas { .. }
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

fn flags(inst: &Inst, are_used: bool) -> impl Iterator<Item = Resource> + use<> {
    let (flag, Channels { first, count, .. }) = (inst.flag.0, inst.channels);
    let halves = [first, first + count - 1].map(|channel| Resource::Flag(flag, channel >= 16));
    halves.into_iter().filter(move |_| are_used)
}

fn reads(inst: &Inst) -> impl Iterator<Item = Resource> + use<> {
    let memory = memory(inst, Access::Read);
    inst.read().map(Resource::Register).chain(flags(inst, inst.predicate.is_some())).chain(memory)
}

fn writes(inst: &Inst) -> impl Iterator<Item = Resource> + use<> {
    let compares =
        matches!(inst.kind, Kind::Alu { op, condition: Some(_), .. } if op != AluOp::Sel);
    let memory = memory(inst, Access::Write);
    inst.written().map(Resource::Register).into_iter().chain(flags(inst, compares)).chain(memory)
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
    fn add(&mut self, platform: &Platform, inst: Inst, ordered: &mut Vec<Inst>) {
        let waits = reads(&inst).chain(writes(&inst)).any(|one| self.written.contains(&one))
            || writes(&inst).any(|one| self.read.contains(&one));
        let loaded = loaded_registers(platform, &inst).filter(|_| !waits);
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
            if is_fixed {
                ordered.push(inst)
            } else {
                window.add(program.platform, inst, &mut ordered)
            }
        }
        window.close(&mut ordered);
        program.blocks[index].insts = ordered;
    }
}
