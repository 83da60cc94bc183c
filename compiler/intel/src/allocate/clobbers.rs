//! The registers that the calls in a stretch of code overwrite.

use super::Allocations;
use crate::machine::Program;
use std::ops::Range;

/// A sparse table, so that a query takes the same time however many calls it covers.
pub struct Clobbers {
    /// Of the calls, as liveness counts them.
    positions: Vec<u32>,
    /// Level `n` has a mask for each run of `2^n` calls.
    levels: Vec<Vec<u128>>,
}

impl Clobbers {
    pub fn of(program: &Program, all: &Allocations) -> Self {
        let insts = (0..).step_by(2).zip(program.insts());
        let (positions, masks): (Vec<u32>, Vec<u128>) =
            insts.filter_map(|(at, inst)| Some((at, all[inst.callee()?].clobbered))).unzip();
        let mut levels = vec![masks];
        for level in 0..positions.len().checked_ilog2().unwrap_or(0) as usize {
            let halves = levels[level].iter().zip(&levels[level][1 << level..]);
            levels.push(halves.map(|(first, second)| first | second).collect());
        }
        Self { positions, levels }
    }

    pub fn during(&self, span: &Range<u32>) -> u128 {
        let [first, end] =
            [span.start, span.end].map(|bound| self.positions.partition_point(|&at| at < bound));
        (end - first).checked_ilog2().map_or(0, |level| {
            let runs = &self.levels[level as usize];
            runs[first] | runs[end - (1 << level)]
        })
    }
}
