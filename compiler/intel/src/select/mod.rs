//! Instruction selection.
//!
//! - A uniform value is one scalar, computed by one unmasked channel.
//! - Any other has a dword or a qword per channel. A narrower value lies in the low end of its
//!   dword, and each instruction reads it as its own type, so truncation and extension are free.
//! - Arithmetic on halves has them packed, a word per channel.
//! - A `Bool` is a dword of all zeros or all ones, but is mostly computed anew into the flag.
//! - A *part* is the channels whose dwords fill two registers. Each part of a wider thread has its own
//!   registers and instructions.

mod arithmetic;
mod calls;
mod conditions;
mod fences;
mod flow;
mod ieee;
mod matrices;
mod memory;
mod messages;
mod operands;
mod runs;
mod ternary;
mod threads;

use crate::allocate::LAST_MESSAGE_REGISTER;
use crate::divergence::Divergence;
use crate::lower::{Address, Lowered, LoweredKernel};
use crate::machine::{self, CONDITION_FLAG, Inst, Kind, Operand, Program, Reg, SPARE_FLAG, View};
use crate::payload::{self, Payload, PayloadRegs};
use crate::root;
use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use gen_isa::{AluOp, Channels, Message, Platform, Type};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use zeolite_ir::{self as ir, Func, Function, Op, Value, Values, WarpOp};
use zeolite_simd::{Layout, Uniformity};

struct InstSelector<'a> {
    platform: &'a Platform,
    kernel: &'a LoweredKernel,
    divergence: &'a PrimaryMap<Func, Divergence>,
    lowered: &'a Lowered,
    f: &'a Function,
    layout: &'a Layout,
    uniformity: &'a Uniformity,
    across_threads: Option<&'a Uniformity>,
    uses: SecondaryMap<Value, u32>,
    homes: SecondaryMap<Value, Option<ir::Block>>,
    /// For global memory, and for local memory.
    fenced_barriers: [EntitySet<Value>; 2],
    call_results: SecondaryMap<Value, Values>,
    lanes: u8,
    program: Program,
    payload: &'a mut Payload,
    payload_regs: PayloadRegs,
    /// For each part.
    locations: SecondaryMap<Value, [Option<View>; 2]>,
    /// Likewise, packed copies of the halves that arrive in dwords.
    packed_halves: SecondaryMap<Value, [Option<View>; 2]>,
    /// The factors that this block has laid out for `dpas`, by their elements, role and first channel.
    factors: FxHashMap<(&'a [Value], ir::MatrixRole, u8), View>,
    /// The latest address that this block has summed for each base, first channel and uniformity.
    reached: FxHashMap<(Value, u8, bool), (Address, View)>,
    written: EntitySet<Reg>,
    block: usize,
    /// Those of the instructions being selected: a part, or one unmasked channel.
    channels: Channels,
    /// For each part, the `Bool` in [`CONDITION_FLAG`] and the channels that it was computed for.
    in_flag: [Option<(Value, Channels)>; 2],
    /// The blocks ahead at which channels may be waiting.
    pending: BTreeSet<usize>,
    /// A fused unit may run the blocks before this one with no channel on.
    exposed_until: usize,
}

pub fn select(
    kernel: &LoweredKernel,
    divergence: &PrimaryMap<Func, Divergence>,
    lanes: u32,
) -> (PrimaryMap<Func, Program>, Payload) {
    let mut payload = Payload::new(kernel.platform, lanes);
    let select = |func| select_function(kernel, divergence, func, lanes, &mut payload);
    let selected: Vec<_> = kernel.functions.keys().map(select).collect();
    let finish = |(mut program, payload_regs): (Program, PayloadRegs)| {
        payload.finish(&mut program.regs, &payload_regs);
        remove_unread(&mut program);
        program
    };
    (selected.into_iter().map(finish).collect(), payload)
}

fn select_function(
    kernel: &LoweredKernel,
    divergence: &PrimaryMap<Func, Divergence>,
    func: Func,
    lanes: u32,
    payload: &mut Payload,
) -> (Program, PayloadRegs) {
    let (lowered, Divergence { layout, uniformity, across_threads }) =
        (&kernel.functions[func], &divergence[func]);
    let f = &lowered.f;
    let mut regs = PrimaryMap::new();
    let (platform, size) = (kernel.platform, kernel.platform.register_bytes);
    let header = payload::new_fixed(&mut regs, size, 0);
    let scratch = match platform.thread_slot {
        [] => View::new(header, 0, Type::UD).shifted(4 * usize::from(payload::SCRATCH_DWORD)),
        _ => View::new(payload::new_fixed(&mut regs, size, LAST_MESSAGE_REGISTER), 0, Type::UD),
    };
    let mut uses = SecondaryMap::new();
    layout.order.iter().flat_map(|&block| f.operands(block)).for_each(|value| uses[value] += 1);
    let mut selector = InstSelector {
        platform,
        across_threads: across_threads.as_ref(),
        exposed_until: if across_threads.is_some() && func != root() { usize::MAX } else { 0 },
        kernel,
        divergence,
        lowered,
        f,
        layout,
        uniformity,
        uses,
        homes: layout.cfg.homes(f),
        fenced_barriers: [false, true].map(|local| fences::fenced_barriers(lowered, layout, local)),
        call_results: zeolite_passes::call_results(f, &layout.cfg),
        lanes: lanes as u8,
        // All work-items end in one more block.
        program: Program {
            blocks: vec![machine::Block::default(); layout.order.len() + 1],
            platform,
            regs,
            header,
            scratch,
            passing_registers: 0,
            passed_in_scratch: Vec::new(),
        },
        payload,
        payload_regs: PayloadRegs::default(),
        locations: SecondaryMap::new(),
        packed_halves: SecondaryMap::new(),
        factors: FxHashMap::default(),
        reached: FxHashMap::default(),
        written: EntitySet::new(),
        block: 0,
        channels: Channels::SCALAR,
        in_flag: [None; 2],
        pending: BTreeSet::new(),
    };
    selector.place_sums();
    let link = (func != root()).then(|| selector.enter_callee());
    for (index, &block) in layout.order.iter().enumerate() {
        selector.enter_block(index);
        selector.select_block(block);
        selector.leave_block(block);
    }
    selector.enter_block(layout.order.len());
    match link {
        Some(link) => selector.leave_callee(link),
        None => selector.end_thread(),
    }
    (selector.program, selector.payload_regs)
}

/// Drops the instructions for values that all their users have folded or computed anew.
fn remove_unread(program: &mut Program) {
    let mut read = EntitySet::<Reg>::with_capacity(program.regs.len());
    for block in program.blocks.iter_mut().rev() {
        block.insts.reverse();
        block.insts.retain(|inst| {
            let needed = inst.serves.is_none_or(|reg| read.contains(reg));
            if needed {
                read.extend(inst.read());
            }
            needed
        });
        block.insts.reverse();
    }
}

impl InstSelector<'_> {
    fn select_block(&mut self, block: ir::Block) {
        let f = self.f;
        let mut runs = runs::find(self.platform, self.lowered, self.uniformity, block);
        for &value in &f.blocks[block].insts {
            match f.op(value) {
                Op::Load(_) | Op::Store(_) => {
                    if let Some(run) = runs.remove(&value) {
                        self.in_each_part(self.is_uniform(value), |this| this.transfer(&run));
                        run.members.iter().for_each(|member| self.pack_if_half(member.inst));
                    }
                }
                Op::Atomic(op, ..) => self.in_each_part(false, |this| this.atomic(value, op)),
                Op::Fence(_, scope) => {
                    let local = fences::reaches(self.kernel, true, |_| true);
                    self.fence([true, local], self.fence_for(scope));
                }
                Op::Warp(WarpOp::Systolic(input)) => self.multiply_matrices(value, input),
                Op::Barrier(scope) => self.barrier(value, scope),
                Op::Collective(.., op) => self.reduce(value, op),
                Op::Call(callee, _) => self.call(value, callee),
                Op::Result(_) => {}
                Op::Ballot => self.ballot(value),
                Op::Shuffle => self.shuffle(value),
                _ => self.in_each_part(self.is_uniform(value), |this| this.pure(value)),
            }
            if !matches!(f.op(value), Op::Load(_)) {
                self.pack_if_half(value);
            }
        }
    }

    fn pure(&mut self, value: Value) {
        let (first_inst, first_reg) = (self.insts().len(), self.program.regs.next_key());
        let result = self.compute(value);
        self.set_location(value, result);
        // A select leaves its condition in the flag, where later instructions may count on it.
        if result.reg >= first_reg && self.f.op(value) != Op::Select {
            self.insts()[first_inst..].iter_mut().for_each(|inst| inst.serves = Some(result.reg));
        }
    }

    fn is_uniform(&self, value: Value) -> bool {
        self.uniformity.is_uniform(value)
    }

    fn in_each_part(&mut self, uniform: bool, mut select: impl FnMut(&mut Self)) {
        if uniform {
            self.channels = Channels::SCALAR;
            return select(self);
        }
        for first in (0..self.lanes).step_by(self.part_lanes().into()) {
            self.channels =
                Channels { count: self.lanes.min(self.part_lanes()), first, no_mask: false };
            select(self);
        }
    }

    fn part_lanes(&self) -> u8 {
        2 * self.platform.register_dwords() as u8
    }

    fn is_scalar(&self) -> bool {
        self.channels == Channels::SCALAR
    }

    /// Whether an unmasked instruction needs a guard here, if it must not take effect needlessly.
    fn needs_guard(&self) -> bool {
        self.channels.no_mask && self.block < self.exposed_until
    }

    fn part(&self) -> usize {
        usize::from(self.channels.first / self.part_lanes())
    }

    fn insts(&mut self) -> &mut Vec<Inst> {
        &mut self.program.blocks[self.block].insts
    }

    /// Appends an instruction as it is given.
    fn push(
        &mut self,
        kind: Kind,
        destination: impl Into<Operand>,
        sources: &[Operand],
    ) -> &mut Inst {
        let mut inst = Inst::new(kind, self.channels, destination.into(), sources);
        inst.kills = inst.written().is_some_and(|reg| self.written.insert(reg));
        inst.is_guarded = self.needs_guard()
            && (inst.access().is_some()
                || matches!(kind, Kind::Wait | Kind::Send(Message::Barrier)));
        self.insts().push_mut(inst)
    }

    fn mov(&mut self, destination: impl Into<Operand>, source: impl Into<Operand>) -> &mut Inst {
        self.alu(AluOp::Mov, destination, &[source.into()])
    }
}
