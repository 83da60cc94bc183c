//! The back end for NVIDIA GPUs: a work-item is a thread and a sub-group is a warp, or an aligned
//! part of one. LLVM writes the PTX, and the display driver's own assembler the machine code.
#![deny(unsafe_code)]

mod addresses;
#[allow(unsafe_code)]
mod assembler;
mod assembler_faults;
mod descriptors;
mod dialect;
mod double_constants;
mod early_start;
mod emit;
mod error;
mod escapes;
mod foldable;
mod guards;
mod interleave;
mod join;
mod locals;
mod misaligned;
mod restrict;
mod sub_groups;
mod unroll;

pub use assembler::Assembler;
pub use error::Error;
pub use join::join;

use locals::Locals;
use std::borrow::Cow;
use zeolite_abi::*;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::{Builtin, Function, Module, Op};
use zeolite_llvm::{Format, Level, Llvm, Machine, Setting};
use zeolite_passes::{OptimizedKernel, PassConfig};

/// Local pointers of 32 bits, and loops unrolled four times. The assembler goes further with a
/// loop that is still short, and then also runs the rest of its trips in unrolled pieces.
const LLVM_OPTIONS: [Setting; 3] = [
    Setting { name: "unroll-max-count", value: "4", default: "4294967295" },
    Setting::on("nvptx-short-ptr"),
    Setting { name: "unroll-partial-threshold", value: "300", default: "150" },
];
/// Straight-line strength reduction in LLVM 22 takes an extended index for one that cannot wrap. It
/// has no switch, so it is told to make only a rewrite that never comes.
const NO_STRENGTH_REDUCTION: Setting =
    Setting { name: "debug-counter", value: NEVER, default: NEVER };
const NEVER: &str = "slsr-counter=4000000000000000000";
const WARP: u32 = 32;
const MAX_PRIVATE_BYTES: u64 = 512 << 10;

/// One kernel, and what is known of its launches.
#[derive(Clone, Copy)]
pub struct KernelInput<'a> {
    pub module: &'a Module,
    pub signature: &'a Signature,
    /// The compute capability times ten.
    pub sm: u32,
    /// As in [`Target::Nvidia`].
    pub driver: Option<CudaVersion>,
    pub variant: Variant,
    /// Whether an access may lack the alignment of its type.
    pub allows_misaligned: bool,
}

impl KernelInput<'_> {
    fn sub_group_size(&self) -> u32 {
        self.signature.required_sub_group_size.unwrap_or(WARP)
    }

    fn group_size(&self) -> Option<[u32; 3]> {
        self.variant.group_size.or(self.signature.required_group_size)
    }

    fn config(&self) -> PassConfig {
        PassConfig::new(
            self.signature,
            Target::Nvidia { sm: self.sm, driver: self.driver },
            self.variant,
        )
    }

    fn has_flat_groups(&self) -> bool {
        self.group_size().is_some_and(|[_, _, depth]| depth > NVIDIA_MAX_GROUP_DEPTH)
    }

    /// Profilers show this name. The prefix keeps it apart from PTX's own words.
    fn entry(&self) -> String {
        format!("z_{}", self.signature.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
    }

    fn dialect(&self) -> Result<dialect::Dialect, Error> {
        dialect::choose(self.sm, self.driver, self.signature.argument_bytes())
    }

    fn machine(&self) -> Result<Machine, Error> {
        let dialect::Dialect { sm, ptx } = self.dialect()?;
        Ok(Machine {
            backend: "NVPTX",
            triple: "nvptx64-nvidia-cuda",
            cpu: format!("sm_{sm}"),
            features: format!("+ptx{ptx}"),
            level: Level::Aggressive,
            options: [&LLVM_OPTIONS[..], &[NO_STRENGTH_REDUCTION]].concat(),
        })
    }
}

/// Generates PTX for a kernel from [`zeolite_passes::optimize_kernel`].
pub fn compile(
    llvm: &Llvm,
    input: KernelInput,
    mut kernel: OptimizedKernel,
) -> Result<KernelCode, Error> {
    let specializable = zeolite_passes::specializable_arguments(kernel.body(), &input.config());
    // Later steps leave unused slots behind.
    let private_bytes = kernel.private_bytes() as u32;
    let (code, locals) = generate(llvm, input, &mut kernel)?;
    let body = kernel.body();
    let prints = |inst| body.op(inst) == Op::Builtin(Builtin::PrintBuffer);
    Ok(KernelCode {
        sub_group_size: input.sub_group_size(),
        max_group_size: Target::nvidia(input.sm).max_group_size(),
        local_bytes: locals.bytes,
        private_bytes,
        prints: Cfg::new(body).insts(body).any(prints),
        assumptions: Assumptions::granted(input.signature, input.variant),
        specializable,
        machine: MachineCode::Nvidia(code),
    })
}

/// The PTX that [`compile`] gives.
pub fn assembly(
    llvm: &Llvm,
    input: KernelInput,
    mut kernel: OptimizedKernel,
) -> Result<String, Error> {
    generate(llvm, input, &mut kernel).map(|(code, _)| code.ptx)
}

fn optimize_for_gpu(f: &mut Function, config: &PassConfig) {
    escapes::unroll_escape_loops(f);
    addresses::carry_pointers(f, config);
    guards::hoist_addresses(f);
    unroll::unroll_uncounted_loops(f);
}

fn generate(
    llvm: &Llvm,
    input: KernelInput,
    kernel: &mut OptimizedKernel,
) -> Result<(NvidiaCode, Locals), Error> {
    if kernel.private_bytes() > MAX_PRIVATE_BYTES {
        return Err(Error::PrivateMemory {
            bytes: kernel.private_bytes(),
            limit: MAX_PRIVATE_BYTES,
        });
    }
    descriptors::read_from_arguments(kernel.body_mut(), input.signature);
    let input = KernelInput { signature: &input.signature.with_descriptor_copies(), ..input };
    let callee_config = input.config().for_callee();
    for (_, callee) in kernel.callees_mut() {
        optimize_for_gpu(&mut callee.body, &callee_config);
        if input.allows_misaligned {
            misaligned::allow_in_callee(&mut callee.body, input.module);
        }
    }
    let body = kernel.body_mut();
    let waits = !zeolite_passes::find_waits(&mut body.clone()).is_empty();
    let unaliased = restrict::unaliased(body, input);
    optimize_for_gpu(body, &input.config());
    sub_groups::lower(body, input.sub_group_size());
    let (kernel, body) = (&*kernel, kernel.body());
    let locals = Locals::of(body, input.module)?;
    let mut text = emit::declarations(input.module, &locals);
    text.extend(kernel.callees().map(|(func, _)| emit::callee(input, kernel, func, &locals)));
    let mut define = |name: &str, f: &Function| {
        let mut f = Cow::Borrowed(f);
        if input.allows_misaligned {
            misaligned::allow_in_kernel(f.to_mut(), input.module);
        }
        text += &emit::kernel(input, kernel, name, &f, &locals, &unaliased);
    };
    define(&input.entry(), body);
    let interleaved = interleave::factor(body).filter(|_| !input.variant.huge).map(|groups| {
        let entry = format!("{}_x{groups}", input.entry());
        define(&entry, &interleave::interleave(body, groups));
        NvidiaInterleaved { entry, groups }
    });
    let ptx = llvm.compile(&text, &input.machine()?, "default<O3>", Format::Assembly)?;
    let ptx = assembler_faults::avoid(&String::from_utf8_lossy(&ptx));
    let ptx = double_constants::move_to_bank(ptx, &input.entry(), input.sm);
    let warp_items = emit::warp_items(body, input.sub_group_size());
    let code = NvidiaCode {
        entry: input.entry(),
        ptx: early_start::allow(ptx, input.dialect()?.sm),
        cubin: Vec::new(),
        dynamic_local_start: locals.dynamic_start(),
        flat_groups: input.has_flat_groups() || warp_items < WARP,
        warp_items,
        interleaved,
        waits,
    };
    Ok((code, locals))
}
