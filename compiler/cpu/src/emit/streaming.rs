//! Accesses that sweep through global memory, each vector's right after the last one's.
//!
//! They are prefetched, since the hardware stops at each page. A large output that the kernel does
//! not read is written past the caches, which saves reading each line before it is overwritten.
//!
//! Loads that leap to another page on each trip, as in `i += get_global_size(0)`, are prefetched too.

use super::Emitter;
use crate::address::AddressParts;
use rustc_hash::{FxHashMap, FxHashSet};
use std::mem::offset_of;
use zeolite_abi::LaunchHeader;
use zeolite_ir::analysis::{Cfg, Dominators, Inductions, LoopData, Loops, Step};
use zeolite_ir::*;
use zeolite_llvm::{Operand, Ty};

const LINE: u32 = 64;
const PREFETCH_DISTANCE: u32 = 2048;
const TILE_DISTANCE: u64 = 256;
const MAX_TILE_ROWS: u64 = 32;
pub const PAGE: u64 = 4096;
/// How many leaps ahead a prefetch goes. Lines a power of two apart share a set of 8 or more ways.
const LEAPS_AHEAD: u64 = 8;
/// After so many equal leaps the loop is taken for a long one.
const LONG_RUN: u64 = 3;
/// A launch of fewer work-items takes short leaps, which the hardware follows at no cost.
const LEAPING_ITEMS: u64 = 256;
/// A smaller output may still be in a cache when the next kernel wants it.
const UNCACHED_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy)]
pub struct StreamingAccess {
    /// It is not right beside another access that prefetches.
    prefetches: bool,
    /// A store to memory that the kernel does not read.
    pub write_only: bool,
    direction: Direction,
}

/// Where the next accesses go.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Onward,
    /// Down the rows of a tile. The next tiles lie beside it.
    Tiled,
    Leaping,
}

impl Emitter<'_> {
    pub fn find_streaming_accesses(&self, cfg: &Cfg) -> FxHashMap<Value, StreamingAccess> {
        let f = self.f;
        let (loops, homes) = (Loops::new(cfg, &Dominators::new(cfg)), cfg.homes(f));
        let loads = cfg.insts(f).filter(|&inst| matches!(f.op(inst), Op::Load(_)));
        let read: FxHashSet<Value> = loads.map(|load| f.pointer_root(f.args(load)[0])).collect();
        // A release does not order the stores that bypass the caches.
        let synchronises = cfg.insts(f).any(|inst| match f.op(inst) {
            Op::Call(_, attributes) => !attributes.pure,
            op => matches!(op, Op::Atomic(..) | Op::Fence(..)),
        });
        let mut streaming_accesses = FxHashMap::default();
        for (&block, id) in
            cfg.order.iter().filter_map(|block| Some((block, loops.innermost(*block)?)))
        {
            let mut prefetched = FxHashSet::default();
            for &inst in &f.blocks[block].insts {
                let (Op::Load(access) | Op::Store(access), &[address, ..]) = f.view(inst) else {
                    continue;
                };
                let stride = self.strides.affine(address).map_or(0, |affine| affine.stride);
                let is_global = matches!(f.ty(address), Type::Ptr(Space::Global | Space::Generic));
                if !is_global || access.volatile || stride < f.accessed_type(inst).bytes().into() {
                    continue;
                }
                let is_store = f.ty(inst) == Type::Void;
                let evolution =
                    Inductions { loops: &loops, homes: &homes, id }.evolution(f, address);
                let direction = match evolution.map(|evolution| evolution.step(f)) {
                    Some(Step::Constant(step))
                        if Some(step) == stride.checked_mul(self.lanes.into()) =>
                    {
                        Direction::Onward
                    }
                    Some(Step::Constant(step)) if step.unsigned_abs() < PAGE / 4 => continue,
                    Some(_) if self.lanes >= 8 && is_short(f, &loops.all[id]) => Direction::Tiled,
                    Some(Step::Constant(step)) if step.unsigned_abs() < PAGE => continue,
                    Some(_) if !is_store && self.lanes >= 8 => Direction::Leaping,
                    _ => continue,
                };
                let AddressParts { base, index, offset, .. } = AddressParts::of(f, address);
                // The last store of a run is the one that makes it.
                let prefetches =
                    prefetched.insert((base, index, offset >> PAGE.ilog2())) || is_store;
                let write_only = !synchronises && !read.contains(&f.pointer_root(address));
                streaming_accesses
                    .insert(inst, StreamingAccess { prefetches, write_only, direction });
            }
        }
        streaming_accesses
    }

    /// Prefetches ahead of the current access, if it is a streaming one.
    pub fn prefetch(&mut self, start: Operand, ty: Ty) {
        let Some(stream) = self.streaming.filter(|streaming| streaming.prefetches) else { return };
        let onward = Ty::I64.constant(PREFETCH_DISTANCE.into());
        match stream.direction {
            Direction::Onward => return self.prefetch_at(start, onward, ty),
            Direction::Tiled => {
                return self.prefetch_at(start, Ty::I64.constant(TILE_DISTANCE), ty);
            }
            Direction::Leaping => {}
        }
        let items = self.launch_items.expect("only tuned code prefetches");
        let is_wide = self.w.compare("icmp uge", items, items.ty.constant(LEAPING_ITEMS));
        let watched = |e: &mut Self| {
            let distance = e.leap_distance(start, onward);
            e.prefetch_at(start, distance, ty);
        };
        self.either(is_wide, None, &[], super::no_values(watched), |_| Vec::new());
    }

    fn prefetch_at(&mut self, start: Operand, distance: Operand, ty: Ty) {
        let ahead = self.w.index(start, distance, 1);
        for line in (0..ty.elem_bytes() * ty.lanes).step_by(LINE as usize) {
            let address = self.w.index(ahead, Ty::I32.constant(line.into()), 1);
            let [for_reading, into_level_two, data] = [0, 2, 1].map(|n| Ty::I32.constant(n));
            self.w.call_void("prefetch", &[address, for_reading, into_level_two, data]);
        }
    }

    /// Watches the addresses as the hardware would. In a short loop it is the next vectors,
    /// `onward`, whose data is needed soonest.
    fn leap_distance(&mut self, start: Operand, onward: Operand) -> Operand {
        let history = self.w.alloca(24, 8);
        let cells = [0, 8, 16].map(|offset| self.w.index(history, Ty::I64.constant(offset), 1));
        let [last_address, last_leap, run] = cells.map(|cell| {
            let value = self.w.load(Ty::I64, cell, 8);
            self.w.value(Ty::I64, format_args!("freeze {value}"))
        });
        let address = self.w.reinterpret(start, Ty::I64);
        let leap = self.w.binary("sub", address, last_address);
        let repeats = self.w.compare("icmp eq", leap, last_leap);
        let longer = self.w.binary_imm("add", run, 1);
        let run = self.w.select(repeats, longer, Ty::I64.constant(0));
        for (cell, value) in cells.into_iter().zip([address, leap, run]) {
            self.w.store(cell, value, 8);
        }
        let is_long = self.w.compare("icmp uge", run, Ty::I64.constant(LONG_RUN));
        let far = self.w.binary_imm("mul", leap, LEAPS_AHEAD);
        self.w.select(is_long, far, onward)
    }

    /// Stores all the lanes.
    pub fn store_whole(&mut self, start: Operand, values: Operand) {
        let cached = |e: &mut Self| {
            e.prefetch(start, values.ty);
            e.w.store(start, values, 1);
        };
        let bytes = values.ty.elem_bytes() * values.ty.lanes;
        if !self.streaming.is_some_and(|streaming| streaming.write_only)
            || !bytes.is_multiple_of(LINE)
        {
            return cached(self);
        }
        let items = self.launch_items.expect("only tuned code prefetches");
        let enough = UNCACHED_BYTES / u64::from(bytes / self.lanes);
        // Arithmetic leaves the loop, where a comparison would stay. A small launch gets all ones.
        let excess = self.w.binary_imm("sub", items, enough);
        let is_small = self.w.binary_imm("ashr", excess, 63);
        let forbidden = self.w.binary_imm("or", is_small, u64::from(LINE) - 1);
        let address = self.w.reinterpret(start, Ty::I64);
        let obstacles = self.w.binary("and", address, forbidden);
        let bypasses = self.w.compare("icmp eq", obstacles, obstacles.ty.constant(0));
        let uncached = |e: &mut Self| {
            e.w.store(start, values, LINE);
            e.w.attach("!nontemporal !{i32 1}");
        };
        self.either(bypasses, None, &[], super::no_values(uncached), super::no_values(cached));
    }

    pub fn count_launch_items(&mut self) -> Operand {
        let header = self.scalar(self.f.params()[0]);
        (0..3).fold(Ty::I64.constant(1), |items, d| {
            let offset = offset_of!(LaunchHeader, global_size) + 8 * d;
            let address = self.w.index(header, Ty::I64.constant(offset as u64), 1);
            let size = self.w.load(Ty::I64, address, 8);
            self.w.attach("!invariant.load !{}");
            self.w.binary("mul", size, items)
        })
    }
}

/// Whether a loop counts up to a small constant.
fn is_short(f: &Function, data: &LoopData) -> bool {
    let Terminator::Branch(condition, _) = f.blocks[data.latches[0]].terminator else {
        return false;
    };
    let (Op::Compare(_), &[next, bound]) = f.view(condition) else { return false };
    let is_counter = |&param: &Value| data.next_value(f, param) == Some(next);
    f.as_const(bound).is_some_and(|bound| (2..=MAX_TILE_ROWS).contains(&bound))
        && f.blocks[data.header].params.iter().any(is_counter)
}
