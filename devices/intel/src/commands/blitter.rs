//! Copies on the copy engine. Their sizes, and the flushes between them, are those of Intel's driver.

use super::{Commands, pipe, short_halves};
use crate::generation::Blitter;
use zeolite_hal::Transfer;

const MAX_WIDTH: u64 = 16 << 10;
const MAX_HEIGHT: u64 = 128;
const MAX_PITCH: u64 = 0x3_FFFF;
/// Xe-HPG's entry of the cache table that leaves nothing in L3, where these commands have it.
const UNCACHED: u32 = 1 << 22;
const SURFACE_2D: u32 = 1 << 29;

impl Commands {
    /// Each copy sees what the earlier ones wrote.
    pub fn copy(&mut self, blitter: Blitter, transfer: &Transfer) {
        let [width, height, depth] = transfer.extent;
        let pitches = [transfer.to.row_pitch, transfer.from.row_pitch];
        let is_rectangle =
            width <= MAX_WIDTH && pitches.iter().all(|pitch| (width..=MAX_PITCH).contains(pitch));
        let rows_at_once = if is_rectangle { height } else { 1 };
        for row in (0..height * depth).step_by(rows_at_once as usize) {
            let starts: [u64; 2] = transfer.row(row).into();
            if is_rectangle {
                self.copy_rectangle(blitter, starts, pitches, width, height);
                continue;
            }
            // A long row is folded.
            let (folds, rest) = (width / MAX_WIDTH, width % MAX_WIDTH);
            self.copy_rectangle(blitter, starts, [MAX_WIDTH; 2], MAX_WIDTH, folds);
            let starts = starts.map(|start| start + width - rest);
            self.copy_rectangle(blitter, starts, [rest; 2], rest, (rest > 0).into());
        }
    }

    /// The destination comes before the source.
    fn copy_rectangle(
        &mut self,
        blitter: Blitter,
        starts: [u64; 2],
        pitches: [u64; 2],
        width: u64,
        all_rows: u64,
    ) {
        const PREEMPTION_POINT: u32 = 0x0280_0000;
        for first in (0..all_rows).step_by(MAX_HEIGHT as usize) {
            let (width, height) = (width as u32, MAX_HEIGHT.min(all_rows - first) as u32);
            let [to, from] = [0, 1].map(|end| short_halves(starts[end] + first * pitches[end]));
            let [to_pitch, from_pitch] = pitches.map(|pitch| pitch as u32 - 1);
            match blitter {
                Blitter::Blocks => {
                    let kind = if height > 1 { SURFACE_2D } else { 0 };
                    let surface = [kind | (width - 1) << 14 | (height - 1), 0, 0];
                    let to = [UNCACHED | to_pitch, 0, height << 16 | width, to[0], to[1], 0];
                    let from = [0, UNCACHED | from_pitch, from[0], from[1], 0];
                    self.push(0x5040, &[&to[..], &from, &[0; 4], &surface, &surface].concat());
                }
                Blitter::Bytes => {
                    let shape = [width - 1, height - 1, from_pitch, to_pitch];
                    let is_matrix = u32::from(height > 1) << 17;
                    self.push_with(0x5680, is_matrix, &[&shape[..], &from, &to, &[0]].concat());
                }
            }
            self.flush_blits(None);
            self.dwords.push(PREEMPTION_POINT);
        }
    }

    /// Waits for the writes so far, and then may write a one.
    pub(super) fn flush_blits(&mut self, signal: Option<u64>) {
        const FLUSH_LAST_LEVEL: u32 = 1 << 9;
        const FLUSH_COMPRESSION: u32 = 1 << 16;
        let mut options = FLUSH_LAST_LEVEL | signal.map_or(0, |_| pipe::WRITE_IMMEDIATE);
        // Two errata of Xe-HPG: a signal must follow a small fill, and each flush a plain one.
        if let Some(Blitter::Blocks) = self.generation.blitter {
            if signal.is_some() {
                const QWORDS: u32 = 3 << 19;
                let [low, high] = short_halves(self.places.sink);
                let column = [UNCACHED | 63, 0, 4 << 16 | 1, low, high];
                let body = [&column[..], &[0; 7], &[SURFACE_2D, 0, 0]].concat();
                self.push_with(0x5100, QWORDS, &body);
            }
            self.push(0x1300, &[0; 4]);
            options |= FLUSH_COMPRESSION;
        }
        let [low, high] = short_halves(signal.unwrap_or(0));
        self.push_with(0x1300, options, &[low, high, signal.is_some().into(), 0]);
    }
}
