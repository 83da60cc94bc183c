//! A kernel in LLVM's text form: its parameters, blocks and arithmetic.

mod arithmetic;
mod atomics;
mod calls;
mod grid;
mod memory;
mod tensor;
mod texture;
mod warp;

pub use calls::callee;
pub use tensor::warp_items;

use crate::KernelInput;
use crate::foldable::{Role, foldable_values};
use crate::locals::{Locals, MIN_ALIGN};
use std::collections::HashMap;
use zeolite_abi::{Argument, ArgumentKind, NvidiaSlice};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_llvm::{Label, Operand, Ty, Writer};
use zeolite_passes::OptimizedKernel;

/// With these attributes LLVM reads a parameter in place, however its address is used.
const BY_VALUE: &str = r#""nvvm.grid_constant""#;
const LOOP_HINTS: &str = r#"!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}
!1 = distinct !{!1, !{!"llvm.loop.unroll.enable"}}
"#;

/// Private and argument pointers are generic here; LLVM finds their spaces from where they start.
fn lower_type(ty: Type) -> Ty {
    Ty::of(ty, |space| match space {
        Space::Private | Space::Argument | Space::Generic => 0,
        Space::Global | Space::Constant => 1,
        Space::Local => 3,
    })
}

struct Emitter<'a> {
    input: KernelInput<'a>,
    kernel: &'a OptimizedKernel,
    f: &'a Function,
    locals: &'a Locals,
    w: Writer,
    operands: SecondaryMap<Value, Option<Operand>>,
    labels: SecondaryMap<Block, Option<Label>>,
    call_results: HashMap<Value, Vec<Operand>>,
    role: Role,
    /// Of a kernel, the address of the [`NvidiaSlice`]; of a callee, the zero in that.
    last_param: Operand,
    has_int_ids: bool,
    /// See [`zeolite_abi::NvidiaCode::warp_items`].
    warp_items: u32,
    foldable: EntitySet<Value>,
}

pub fn kernel(
    input: KernelInput,
    kernel: &OptimizedKernel,
    name: &str,
    f: &Function,
    locals: &Locals,
    unaliased: &[Value],
) -> String {
    let mut emitter = Emitter::new(input, kernel, f, locals, Role::Kernel);
    let slice = emitter.last_param;
    let arguments = input.signature.arguments.iter().zip(f.params());
    let mut params: Vec<_> = arguments
        .map(|(a, &param)| emitter.parameter(a, param, unaliased.contains(&param)))
        .collect();
    let size = size_of::<NvidiaSlice>();
    params.push(format!("ptr byval([{size} x i8]) align 8 {BY_VALUE} {}", slice.bare()));
    emitter.end_spare_threads();
    emitter.blocks();
    format!(
        "define ptx_kernel void @{name}({}) nounwind convergent \"no-builtins\" {} {{\n{}}}\n",
        params.join(", "),
        launch_bounds(input, emitter.warp_items),
        emitter.w.finish(),
    )
}

/// What the kernels of a module share.
pub fn declarations(module: &Module, locals: &Locals) -> String {
    let mut text = format!(
        "{LOOP_HINTS}@dynamic = external addrspace(3) global [0 x i8], align {}\n",
        locals.align
    );
    for &global in locals.offsets.keys().filter(|_| locals.are_static()) {
        let GlobalData { size, align, .. } = module.globals[global];
        let (size, align) = (size.max(1), align.max(MIN_ALIGN));
        text += &format!(
            "@{global} = internal addrspace(3) global [{size} x i8] undef, align {align}\n"
        );
    }
    text
}

/// With these, the assembler takes no more registers than such a group can have.
fn launch_bounds(input: KernelInput, warp_items: u32) -> String {
    match input.group_size() {
        Some([x, y, z]) if warp_items < crate::WARP => {
            format!(r#""nvvm.maxntid"="{}""#, zeolite_abi::nvidia_threads(x * y * z, warp_items))
        }
        Some([x, y, z]) if input.variant.whole_groups && !input.has_flat_groups() => {
            format!(r#""nvvm.reqntid"="{x},{y},{z}""#)
        }
        Some([x, y, z]) => format!(r#""nvvm.maxntid"="{}""#, x * y * z),
        None => String::new(),
    }
}

impl<'a> Emitter<'a> {
    fn new(
        input: KernelInput<'a>,
        kernel: &'a OptimizedKernel,
        f: &'a Function,
        locals: &'a Locals,
        role: Role,
    ) -> Self {
        let mut w = Writer::default();
        let last_param = w.register(if role == Role::Kernel { Ty::PTR } else { Ty::I32 });
        let (operands, labels, call_results) = Default::default();
        let has_int_ids = input.config().id_limit.is_some();
        let foldable = foldable_values(f, input.group_size(), role);
        Self {
            input,
            kernel,
            f,
            locals,
            w,
            operands,
            labels,
            call_results,
            role,
            last_param,
            has_int_ids,
            warp_items: warp_items(kernel.body(), input.sub_group_size()),
            foldable,
        }
    }

    /// Binds one of the function's parameters, and returns its declaration.
    fn parameter(&mut self, argument: &Argument, param: Value, noalias: bool) -> String {
        let is_local = argument.kind == ArgumentKind::Local;
        let passed = self.w.register(if is_local { Ty::I64 } else { lower_type(self.f.ty(param)) });
        self.operands[param] = Some(passed);
        let attributes = match argument.kind {
            ArgumentKind::Value => {
                let (size, align) = (argument.size.max(1), (argument.offset | 16).trailing_zeros());
                let align = (1 << align).min(size.next_power_of_two());
                format!("byval([{size} x i8]) align {align} {BY_VALUE}")
            }
            ArgumentKind::Local => {
                let start = self.dynamic_local(self.locals.dynamic_start().into());
                let aligned = !u64::from(zeolite_abi::LOCAL_ALIGN - 1);
                let offset = self.w.binary_imm("and", passed, aligned);
                self.operands[param] = Some(self.w.index(start, offset, 1));
                String::new()
            }
            _ if noalias => "noalias".into(),
            _ => String::new(),
        };
        format!("{} {attributes} {}", passed.ty, passed.bare())
    }

    fn label(&self, block: Block) -> Label {
        self.labels[block].expect("every block has a label")
    }

    fn blocks(&mut self) {
        let (f, cfg) = (self.f, Cfg::new(self.f));
        for &block in &cfg.order[1..] {
            let types: Vec<_> = f.param_types(block).into_iter().map(lower_type).collect();
            self.labels[block] = Some(self.w.add_block(&types));
        }
        for &block in &cfg.order {
            if block != f.entry() {
                for (&param, operand) in
                    f.blocks[block].params.iter().zip(self.w.switch_to(self.label(block)))
                {
                    self.operands[param] = Some(operand);
                }
            }
            self.keep_apart(block);
            for &inst in &f.blocks[block].insts {
                self.operands[inst] = match f.view(inst) {
                    (Op::Call(callee, _), _) => {
                        self.call(inst, callee);
                        None
                    }
                    (Op::Warp(op), args) => {
                        let args = self.all(args);
                        let results = self.warp_op(op, &args);
                        self.call_results.entry(inst).or_insert(results).first().copied()
                    }
                    (Op::Result(index), [call]) => Some(self.call_results[call][index as usize]),
                    _ => self.inst(&f.values[inst]),
                };
            }
            self.keep_apart(block);
            self.terminator(&f.blocks[block].terminator);
            let headers = f.successors(block).filter(|&to| cfg.position(to) <= cfg.position(block));
            match headers.map(|header| f.blocks[header].hint).next() {
                Some(Hint::NoUnroll) => self.w.attach("!llvm.loop !0"),
                Some(Hint::Unroll) => self.w.attach("!llvm.loop !1"),
                _ => {}
            }
        }
    }

    /// LLVM would merge the copies of [`crate::misaligned`], from either end, into the slower one.
    fn keep_apart(&mut self, block: Block) {
        if self.input.allows_misaligned && self.f.blocks[block].hint == Hint::Cold {
            self.w.effect(format_args!(r#"call void asm sideeffect "", "~{{memory}}"()"#));
        }
    }

    fn terminator(&mut self, terminator: &Terminator) {
        match terminator {
            Terminator::Jump(edge) => {
                let args = self.all(&edge.args);
                self.w.jump(self.label(edge.target), &args);
            }
            Terminator::Branch(condition, [yes, no]) => {
                let is_cold = |edge: &Edge| self.f.blocks[edge.target].hint.is_cold();
                let likely = (is_cold(yes) != is_cold(no)).then_some(is_cold(no));
                let (condition, yes_args, no_args) =
                    (self.get(*condition), self.all(&yes.args), self.all(&no.args));
                let (yes, no) = (self.label(yes.target), self.label(no.target));
                self.w.biased_branch(condition, (yes, &yes_args), (no, &no_args), likely);
            }
            end => {
                let results = self.all(end.own_operands());
                self.w.ret(&results);
            }
        }
    }

    fn get(&mut self, value: Value) -> Operand {
        let ty = lower_type(self.f.ty(value));
        match self.f.op(value) {
            Op::Const(bits) => ty.constant(bits),
            Op::Undef => ty.undef(),
            Op::Global(global) => self.variable(global),
            Op::Slot(slot) => {
                let SlotData { size, align } = self.f.slots[slot];
                *self.operands[value].get_or_insert_with(|| self.w.alloca(size, align))
            }
            _ => self.operands[value].expect("a definition comes before its uses"),
        }
    }

    fn all(&mut self, values: &[Value]) -> Vec<Operand> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn inst(&mut self, inst: &Inst) -> Option<Operand> {
        let (args, ty) = (self.all(&inst.args), lower_type(inst.ty));
        Some(match inst.op {
            Op::Builtin(builtin) => self.builtin(builtin),
            Op::Cast(CastOp::Space) => self.cast_space(inst.args[0], args[0], ty),
            Op::InSpace(space) => self.in_space(space, args[0]),
            Op::Load(access) => self.load(inst, access, args[0]),
            Op::Store(access) => {
                self.store(inst, access, &args);
                return None;
            }
            Op::Atomic(op, ordering, scope) => {
                return self.atomic(inst, op, ordering, scope, &args);
            }
            Op::Fence(ordering, scope) => {
                self.fence(ordering, scope);
                return None;
            }
            Op::Barrier(scope) => {
                self.barrier(scope);
                return None;
            }
            Op::Texture(kind, channel) => self.texture(kind, channel, inst.ty, &args),
            Op::SurfaceStore(kind) => {
                self.surface_store(kind, &args);
                return None;
            }
            Op::Shuffle => self.shuffle(args[0], args[1]),
            Op::Ballot => self.ballot(args[0]),
            Op::AnyLane => self.any_lane(args[0]),
            _ => self.arithmetic(inst, &args),
        })
    }

    fn int(&mut self, value: Operand, bits: u32) -> Operand {
        let value = self.w.reinterpret(value, value.ty.to_int());
        self.w.resize(value, bits)
    }

    /// The inverse of [`int`](Self::int).
    fn typed(&mut self, bits: Operand, ty: Ty) -> Operand {
        let bits = self.w.resize(bits, ty.elem_bits());
        self.w.reinterpret(bits, ty)
    }
}
