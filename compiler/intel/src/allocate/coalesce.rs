//! Merges the two registers of a copy, unless one is written while the other is needed.

use super::liveness::Liveness;
use crate::machine::{Inst, Kind, Program, Reg, View};
use cranelift_entity::SecondaryMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// Registers that have been merged.
#[derive(Clone, Default)]
struct CoalescedSet {
    /// The start and the end of each range where one of them is live. The ranges are disjoint.
    ranges: BTreeMap<u32, u32>,
    /// The position of each write, and its source if it is a copy.
    writes: BTreeMap<u32, Option<Reg>>,
}

impl CoalescedSet {
    fn len(&self) -> usize {
        self.ranges.len() + self.writes.len()
    }

    fn is_live_at(&self, position: u32) -> bool {
        self.ranges.range(..=position).next_back().is_some_and(|(_, &end)| position < end)
    }

    fn add_range(&mut self, mut range: Range<u32>) {
        while let Some((&start, &end)) = self.ranges.range(..=range.end).next_back()
            && end >= range.start
        {
            self.ranges.remove(&start);
            range = range.start.min(start)..range.end.max(end);
        }
        self.ranges.insert(range.start, range.end);
    }

    /// The sources of the writes that either set makes while the other is live. The time that
    /// this takes depends on the size of `self` alone.
    fn overlapping_writes<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Option<Reg>> {
        let own = self.writes.iter().filter(|&(&position, _)| other.is_live_at(position));
        let others = self.ranges.iter().flat_map(|(&start, &end)| other.writes.range(start..end));
        own.chain(others).map(|(_, &source)| source)
    }
}

/// The destination and source of a plain copy between registers of the same kind.
fn copy_of(program: &Program, inst: &Inst) -> Option<(Reg, Reg)> {
    let (to, from) = (inst.destination.view()?, inst.sources[0].view()?);
    let (a, b) = (program.regs[to.reg], program.regs[from.reg]);
    let plain = inst.kind == Kind::MOV && inst.is_edge_copy;
    let alike = to.offset == 0 && to == View { reg: to.reg, ..from } && a.uniform == b.uniform;
    // A longer register may hold several values, of which the copy is only the first.
    let whole = match a.uniform {
        true => {
            usize::from(a.bytes.max(b.bytes)) <= program.platform.register_bytes && to.stride == 0
        }
        false => {
            a.bytes == b.bytes && a.bytes == u16::from(inst.channels.count) * u16::from(to.stride)
        }
    };
    (plain && alike && whole && a.fixed.or(b.fixed).is_none()).then_some((to.reg, from.reg))
}

struct Merged(SecondaryMap<Reg, Option<Reg>>);

impl Merged {
    fn leader(&self, mut reg: Reg) -> Reg {
        while let Some(next) = self.0[reg] {
            reg = next;
        }
        reg
    }
}

pub fn coalesce(program: &mut Program) {
    let mut classes = SecondaryMap::<Reg, CoalescedSet>::with_capacity(program.regs.len());
    for (reg, life) in Liveness::of(program).0.iter() {
        classes[reg].ranges = life.ranges.iter().map(|range| (range.start, range.end)).collect();
    }
    let mut copies = Vec::new();
    let insts = program
        .blocks
        .iter()
        .flat_map(|block| block.insts.iter().map(|inst| (inst, block.loop_depth)));
    for (position, (inst, depth)) in (1..).step_by(2).zip(insts) {
        let copy = copy_of(program, inst);
        copies.extend(copy.map(|copy| (depth, copy)));
        if let Some(reg) = inst.written() {
            classes[reg].writes.insert(position, copy.map(|(_, from)| from));
        }
    }
    copies.sort_by_key(|&(depth, _)| std::cmp::Reverse(depth));

    let mut merged = Merged(SecondaryMap::new());
    for (_, (to, from)) in copies {
        let mut pair = [merged.leader(to), merged.leader(from)];
        pair.sort_by_key(|&reg| classes[reg].len());
        let [small, large] = pair;
        let spoils = |source: Option<Reg>| {
            source.is_none_or(|source| !pair.contains(&merged.leader(source)))
        };
        if small == large || classes[small].overlapping_writes(&classes[large]).any(spoils) {
            continue;
        }
        let CoalescedSet { ranges, writes } = std::mem::take(&mut classes[small]);
        classes[large].writes.extend(writes);
        ranges.into_iter().for_each(|(start, end)| classes[large].add_range(start..end));
        program.regs[large].bytes = program.regs[large].bytes.max(program.regs[small].bytes);
        merged.0[small] = Some(large);
    }
    for block in &mut program.blocks {
        block.insts.retain_mut(|inst| {
            inst.views_mut().for_each(|view| view.reg = merged.leader(view.reg));
            !inst.is_edge_copy || inst.destination != inst.sources[0]
        });
    }
}
