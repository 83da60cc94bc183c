//! Register allocation: copies are coalesced, then a linear scan places what is left.

mod coalesce;
mod liveness;
mod scan;
mod spill;

use crate::Error;
use crate::machine::{Program, Reg};
use cranelift_entity::{EntityRef, SecondaryMap};
use liveness::Liveness;

/// Kept for the message that ends the thread, which must come from the last registers.
pub const LAST_MESSAGE_REGISTER: u8 = 127;
/// Registers left free when victims are first chosen, for the instructions that reload them.
const RELOAD_REGISTERS: u8 = 8;

pub struct Allocation {
    /// Byte offsets in the register file.
    pub places: SecondaryMap<Reg, u16>,
    pub spill_bytes: u32,
}

/// `None` if the program does not fit the registers, and must not spill.
pub fn allocate(program: &mut Program, may_spill: bool) -> Result<Option<Allocation>, Error> {
    coalesce::coalesce(program);
    let first_reload = Reg::new(program.regs.len());
    let mut spill_bytes = 0;
    loop {
        let liveness = Liveness::of(program);
        let place = |end| scan::scan(program, &liveness, end, may_spill.then_some(first_reload));
        let Some(mut outcome) = place(LAST_MESSAGE_REGISTER) else {
            return if may_spill { Err(Error::Registers) } else { Ok(None) };
        };
        if outcome.victims.is_empty() {
            return Ok(Some(Allocation { places: outcome.places, spill_bytes }));
        }
        if spill_bytes == 0 {
            outcome = place(LAST_MESSAGE_REGISTER - RELOAD_REGISTERS).unwrap_or(outcome);
        }
        spill::spill(program, &liveness, &outcome.victims, &mut spill_bytes);
    }
}
