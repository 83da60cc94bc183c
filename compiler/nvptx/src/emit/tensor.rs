//! Tensor cores, and the warps that run one small sub-group for their sake.
//!
//! In such a warp, several threads run each work-item. They take the same branches and so stay
//! together, where their loads and stores count as one. Only one of them may do an atomic update.

use super::{Emitter, lower_type};
use crate::WARP;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::{Function, Op, TensorInput, WarpOp};
use zeolite_llvm::{Operand, Ty};

const ALL_THREADS: Operand = Ty::I32.constant(u32::MAX as u64);

/// How many work-items a warp of this kernel runs.
pub fn warp_items(kernel: &Function, sub_group_size: u32) -> u32 {
    let is_warp_op = |inst| matches!(kernel.op(inst), Op::Warp(_));
    match sub_group_size < WARP && Cfg::new(kernel).insts(kernel).any(is_warp_op) {
        true => sub_group_size,
        false => WARP,
    }
}

impl Emitter<'_> {
    /// Returns the operation's value, or all that `Result` may read.
    pub(super) fn warp_op(&mut self, op: WarpOp, args: &[Operand]) -> Vec<Operand> {
        match op {
            WarpOp::Thread => vec![self.lane_in_warp()],
            WarpOp::Shuffle => vec![self.shuffle_among(WARP, ALL_THREADS, args[0], args[1])],
            WarpOp::Transpose => {
                self.on_registers("movmatrix.sync.aligned.m8n8.trans.b16", &[Ty::I32], &[args])
            }
            WarpOp::LoadTiles { count, transposed } => {
                let order = if transposed { ".trans" } else { "" };
                let name = format!("llvm.nvvm.ldmatrix.sync.aligned.m8n8.x{count}{order}.b16.p3");
                match count {
                    1 => vec![self.w.call(Ty::I32, &name["llvm.".len()..], args)],
                    _ => self.w.call_function(&name, &vec![Ty::I32; count.into()], args),
                }
            }
            WarpOp::MulAdd(input) => self.multiply_tiles(input, args),
            WarpOp::Systolic(_) => unreachable!("only Intel's GPUs are given this"),
            WarpOp::Sync => {
                self.w.call_void("nvvm.bar.warp.sync", &[ALL_THREADS]);
                Vec::new()
            }
        }
    }

    /// Before sm_80 the instructions are smaller, and take the same tiles a few at a time.
    fn multiply_tiles(&mut self, input: TensorInput, args: &[Operand]) -> Vec<Operand> {
        let (left, right, mut sums) = (&args[..4], &args[4..6], args[6..].to_vec());
        let is_old = self.input.sm < 80;
        let (shape, types) = match input {
            TensorInput::Half if is_old => ("m16n8k8", "f32.f16.f16.f32".into()),
            TensorInput::Half => ("m16n8k16", "f32.f16.f16.f32".into()),
            TensorInput::BFloat16 => ("m16n8k16", "f32.bf16.bf16.f32".into()),
            TensorInput::TensorFloat32 => ("m16n8k8", "f32.tf32.tf32.f32".into()),
            TensorInput::Bytes(signs) => {
                let [a, b] = signs.map(|is_signed| if is_signed { 's' } else { 'u' });
                (if is_old { "m8n8k16" } else { "m16n8k32" }, format!("s32.{a}8.{b}8.s32"))
            }
        };
        let opcode = format!("mma.sync.aligned.{shape}.row.col.{types}");
        let results = [lower_type(input.accumulator()); 4];
        if !is_old {
            return self.on_registers(&opcode, &results, &[left, right, &sums]);
        }
        let tiles = if input == TensorInput::Half { 2 } else { 1 };
        for (left, right) in left.chunks(2).zip(right.chunks(1)) {
            for (left, sums) in left.chunks(tiles).zip(sums.chunks_mut(2 * tiles)) {
                let new = self.on_registers(&opcode, &results[..sums.len()], &[left, right, sums]);
                sums.copy_from_slice(&new);
            }
        }
        sums
    }

    /// An instruction of the whole warp that touches no memory, with a list for each operand.
    fn on_registers(&mut self, opcode: &str, results: &[Ty], lists: &[&[Operand]]) -> Vec<Operand> {
        let args = lists.concat();
        let mut numbers = 0..;
        let mut list = |length: usize| {
            let names: Vec<_> = numbers.by_ref().take(length).map(|n| format!("${n}")).collect();
            if opcode.starts_with("mma") {
                format!("{{{}}}", names.join(", "))
            } else {
                names.concat()
            }
        };
        let lengths = [results.len()].into_iter().chain(lists.iter().map(|list| list.len()));
        let operands: Vec<_> = lengths.map(&mut list).collect();
        let class = |ty: Ty| if ty == Ty::I32 { "r" } else { "f" };
        let outputs = results.iter().map(|&ty| format!("={}", class(ty)));
        let constraints: Vec<_> =
            outputs.chain(args.iter().map(|arg| class(arg.ty).into())).collect();
        let code =
            format!(r#"asm "{opcode} {};", "{}""#, operands.join(", "), constraints.join(","));
        self.w.call_convergent(&code, results, &args)
    }

    /// The linear local id of the work-item that this thread runs, in a flat group.
    pub(super) fn flat_id(&mut self, thread: Operand) -> Operand {
        if self.warp_items == WARP {
            return thread;
        }
        let warp = self.w.binary_imm("udiv", thread, WARP.into());
        let first = self.w.binary_imm("mul nuw nsw", warp, self.warp_items.into());
        let lane = self.w.binary_imm("urem", thread, self.warp_items.into());
        self.w.binary("add nuw nsw", first, lane)
    }

    /// Has one of a work-item's threads do something, and gives all of them the result.
    pub(super) fn once_per_item(
        &mut self,
        ty: Ty,
        act: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        if self.warp_items == WARP {
            return act(self);
        }
        let (present, lane) = (self.w.call(Ty::I32, "nvvm.activemask", &[]), self.lane_in_warp());
        let first = self.w.binary_imm("urem", lane, self.warp_items.into());
        let is_first = self.w.compare("icmp eq", lane, first);
        let (alone, join) = (self.w.add_block(&[]), self.w.add_block(&[ty]));
        self.w.branch(is_first, (alone, &[]), (join, &[ty.constant(0)]));
        self.w.switch_to(alone);
        let result = act(self);
        self.w.jump(join, &[result]);
        let result = self.w.switch_to(join)[0];
        self.shuffle_among(WARP, present, result, first)
    }
}
