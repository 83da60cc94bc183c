//! The linear scan. A register keeps one place for its whole span.

use super::Policy;
use super::clobbers::Clobbers;
use super::liveness::Liveness;
use crate::machine::{Kind, Program, Reg, SCALAR_BYTES};
use cranelift_entity::SecondaryMap;
use gen_isa::GRF_COUNT;
use std::ops::Range;

/// For how many positions the registers that a message has read are avoided.
const REST: u32 = 96;

pub struct ScanResult {
    /// Meaningless unless there are no victims.
    pub places: SecondaryMap<Reg, u16>,
    pub victims: Vec<Reg>,
    /// A bit for each register that has held something.
    pub used: u128,
}

struct RegisterFile {
    register_bytes: usize,
    /// A bit for each register that is all free.
    free: u128,
    /// A bit for each register that has both scalars and room for more.
    open: u128,
    /// A bit for each scalar in use.
    scalars: [u8; GRF_COUNT],
}

impl RegisterFile {
    fn run(&self, place: u16, bytes: u16) -> u128 {
        let size = self.register_bytes;
        ((1 << usize::from(bytes).div_ceil(size)) - 1) << (usize::from(place) / size)
    }

    /// Runs are taken from the bottom, single registers from the top: that keeps the gaps few.
    fn take(&mut self, bytes: u16, allowed: u128) -> Option<u16> {
        let (free, open) = (self.free & allowed, self.open & allowed);
        if bytes == SCALAR_BYTES {
            let register = open.checked_ilog2().or(free.checked_ilog2())? as usize;
            let scalar = self.scalars[register].trailing_ones() as u16;
            let place = (register * self.register_bytes) as u16 + scalar * SCALAR_BYTES;
            self.toggle_scalar(place);
            return Some(place);
        }
        let count = usize::from(bytes).div_ceil(self.register_bytes);
        let starts = (0..count).fold(free, |starts, next| starts & free >> next);
        let highest = starts.checked_ilog2()?;
        let place = (if count == 1 { highest } else { starts.trailing_zeros() } as usize
            * self.register_bytes) as u16;
        self.free &= !self.run(place, bytes);
        Some(place)
    }

    fn release(&mut self, place: u16, bytes: u16) {
        if bytes == SCALAR_BYTES {
            self.toggle_scalar(place);
        } else {
            self.free |= self.run(place, bytes);
        }
    }

    fn toggle_scalar(&mut self, place: u16) {
        let (register, byte) =
            (usize::from(place) / self.register_bytes, usize::from(place) % self.register_bytes);
        self.scalars[register] ^= 1 << (byte / usize::from(SCALAR_BYTES));
        let used = self.scalars[register].count_ones() as usize;
        let set = |mask: u128, on: bool| mask & !(1 << register) | u128::from(on) << register;
        self.free = set(self.free, used == 0);
        self.open =
            set(self.open, (1..self.register_bytes / usize::from(SCALAR_BYTES)).contains(&used));
    }
}

/// Hands out these `registers`, and names as victims only those before `spillable`. `None` if
/// that is not enough.
pub fn scan(
    program: &Program,
    liveness: &Liveness,
    clobbers: &Clobbers,
    registers: Range<u8>,
    spillable: Option<Reg>,
    policy: Policy,
) -> Option<ScanResult> {
    let (regs, lives) = (&program.regs, &liveness.0);
    let free = (1 << registers.end) - (1 << registers.start);
    let register_bytes = program.platform.register_bytes;
    let mut file = RegisterFile { register_bytes, free, open: 0, scalars: [0; GRF_COUNT] };
    let places = SecondaryMap::with_capacity(regs.len());
    let mut outcome = ScanResult { places, victims: Vec::new(), used: 0 };
    let (mut active, mut waiting) = (Vec::new(), Vec::new());
    for (reg, data) in regs.iter().filter(|&(reg, _)| !lives[reg].span.is_empty()) {
        let Some(fixed) = data.fixed else {
            waiting.push(reg);
            continue;
        };
        outcome.places[reg] = u16::from(fixed) * register_bytes as u16;
        outcome.used |= file.run(outcome.places[reg], data.bytes);
        if registers.contains(&fixed) {
            file.free &= !file.run(outcome.places[reg], data.bytes);
            active.push(reg);
        }
    }
    let mut rest_ends = SecondaryMap::<Reg, u32>::new();
    for (position, inst) in (0..).step_by(2).zip(program.insts()) {
        if policy == Policy::Generous && matches!(inst.kind, Kind::Send(_)) {
            inst.read().for_each(|reg| rest_ends[reg] = position + REST);
        }
    }
    let mut resting = Vec::new();
    waiting.sort_by_key(|&reg| lives[reg].span.start);
    for reg in waiting {
        // What an instruction reads is not free for its result: one that is split writes its first
        // half before it reads its second.
        let start = lives[reg].span.start & !1;
        for ended in active.extract_if(.., |other| lives[*other].span.end <= start) {
            file.release(outcome.places[ended], regs[ended].bytes);
            resting.push((rest_ends[ended], file.run(outcome.places[ended], regs[ended].bytes)));
        }
        resting.retain(|&(end, _)| end > start);
        let rested = resting.iter().fold(!0, |rested, (_, run)| rested & !run);
        let allowed = !clobbers.during(&lives[reg].span);
        loop {
            let mut take = |among| file.take(regs[reg].bytes, among);
            if let Some(place) = take(allowed & rested).or_else(|| take(allowed)) {
                outcome.used |= file.run(place, regs[reg].bytes);
                outcome.places[reg] = place;
                active.push(reg);
                break;
            }
            let limit = spillable?;
            let gain = |reg: &Reg| {
                (lives[*reg].span.end - start) as f32 * f32::from(regs[*reg].bytes)
                    / lives[*reg].weight
            };
            let candidates = active
                .iter()
                .copied()
                .filter(|&other| file.run(outcome.places[other], regs[other].bytes) & allowed != 0)
                .chain([reg])
                .filter(|&reg| reg < limit && regs[reg].fixed.is_none());
            let victim = candidates.max_by(|a, b| gain(a).total_cmp(&gain(b)))?;
            outcome.victims.push(victim);
            if victim == reg {
                break;
            }
            active.retain(|&other| other != victim);
            file.release(outcome.places[victim], regs[victim].bytes);
        }
    }
    Some(outcome)
}
