//! Register allocation: copies are coalesced, then a linear scan places what is left.
//!
//! Callees come first, and save nothing. A value that outlives a call gets a register that the callee
//! leaves alone, or else is spilled.

mod clobbers;
mod coalesce;
mod liveness;
mod scan;
mod spill;

use crate::Error;
use crate::machine::{Inst, Program, Reg};
use clobbers::Clobbers;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use liveness::Liveness;
use std::ops::Range;
use zeolite_ir::Func;

/// Kept for the message that ends the thread, which must come from the last registers. Until then it
/// may locate the thread's scratch space.
pub const LAST_MESSAGE_REGISTER: u8 = 127;
/// Registers left free when victims are first chosen, for the instructions that reload them.
const RELOAD_REGISTERS: u8 = 8;

#[derive(Clone, Default)]
pub struct Allocation {
    /// Byte offsets in the register file.
    pub places: SecondaryMap<Reg, u16>,
    /// The end of the scratch space in which it and its callees keep registers.
    pub spill_bytes: u32,
    /// A bit for each register that it or a callee uses.
    clobbered: u128,
}

pub type Allocations = SecondaryMap<Func, Allocation>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    /// Leaves a message's registers alone for a while, since writing to them waits for the message.
    Generous,
    Tight,
    Spilling,
}

/// `None` if the kernel does not fit the registers, and must not spill.
pub fn allocate(
    programs: &mut PrimaryMap<Func, Program>,
    payload_end: u8,
    policy: Policy,
) -> Result<Option<Allocations>, Error> {
    // The header stays in `r0`: messages about scratch space need it at any time. Callees may need
    // the rest of the payload too.
    let first = if programs.len() > 1 { payload_end } else { 1 };
    let passing_bytes = programs.values_mut().map(spill::pass_in_scratch).fold(0, u32::max);
    let mut all = Allocations::new();
    for (func, program) in programs.iter_mut().rev() {
        let registers = first..LAST_MESSAGE_REGISTER - program.passing_registers;
        match allocate_function(program, &all, registers, passing_bytes, policy) {
            Some(allocation) => all[func] = allocation,
            None if policy == Policy::Spilling => return Err(Error::Registers),
            None => return Ok(None),
        }
    }
    Ok(Some(all))
}

fn allocate_function(
    program: &mut Program,
    all: &Allocations,
    registers: Range<u8>,
    passing_bytes: u32,
    policy: Policy,
) -> Option<Allocation> {
    coalesce::coalesce(program);
    let (mut spill_bytes, mut clobbered) = (passing_bytes, 0);
    for callee in program.insts().filter_map(Inst::callee) {
        spill_bytes = spill_bytes.max(all[callee].spill_bytes);
        clobbered |= all[callee].clobbered;
    }
    let first_reload = Reg::new(program.regs.len());
    let (spillable, first_spill) =
        ((policy == Policy::Spilling).then_some(first_reload), spill_bytes);
    loop {
        let (liveness, clobbers) = (Liveness::of(program), Clobbers::of(program, all));
        let place = |end| {
            scan::scan(program, &liveness, &clobbers, registers.start..end, spillable, policy)
        };
        let mut outcome = place(registers.end)?;
        if outcome.victims.is_empty() {
            clobbered |= outcome.used;
            return Some(Allocation { places: outcome.places, spill_bytes, clobbered });
        }
        if spill_bytes == first_spill {
            outcome = place(registers.end - RELOAD_REGISTERS).unwrap_or(outcome);
        }
        spill::spill(program, &liveness, &outcome.victims, &mut spill_bytes);
    }
}
