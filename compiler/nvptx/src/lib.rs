//! The back end for NVIDIA GPUs: a work-item is a thread and a sub-group is a warp, or an aligned
//! part of one. LLVM writes the PTX, and the display driver's own assembler the machine code.
#![deny(unsafe_code)]

mod addresses;
#[allow(unsafe_code)]
mod assembler;
mod assembler_faults;
mod emit;
mod error;
mod foldable;
mod guards;
mod interleave;
mod locals;
mod restrict;
mod sub_groups;
mod unroll;

pub use assembler::Assembler;
pub use error::Error;

use locals::Locals;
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
/// What a kernel's parameters may take, up to PTX 8.0 and from 8.1.
const PARAMETER_BYTES: [usize; 2] = [4096, 32764];
/// The compute capabilities that LLVM knows. Code for one also runs on those that follow.
const KNOWN_SM: [u32; 14] = [70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121];

/// One kernel, and what is known of its launches.
#[derive(Clone, Copy)]
pub struct KernelInput<'a> {
    pub module: &'a Module,
    pub signature: &'a Signature,
    /// The compute capability times ten.
    pub sm: u32,
    pub variant: Variant,
}

impl KernelInput<'_> {
    fn sub_group_size(&self) -> u32 {
        self.signature.required_sub_group_size.unwrap_or(WARP)
    }

    fn group_size(&self) -> Option<[u32; 3]> {
        self.variant.group_size.or(self.signature.required_group_size)
    }

    fn config(&self) -> PassConfig {
        PassConfig::new(self.signature, Target::Nvidia { sm: self.sm }, self.variant)
    }

    fn has_flat_groups(&self) -> bool {
        self.group_size().is_some_and(|[_, _, depth]| depth > NVIDIA_MAX_GROUP_DEPTH)
    }

    /// Profilers show this name. The prefix keeps it apart from PTX's own words.
    fn entry(&self) -> String {
        format!("z_{}", self.signature.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
    }

    fn machine(&self) -> Result<Machine, Error> {
        let sm = KNOWN_SM.iter().rfind(|&&known| known <= self.sm);
        let sm = sm.ok_or(Error::OldArchitecture(self.sm))?;
        let bytes = self.signature.argument_bytes() + size_of::<NvidiaSlice>() + 8;
        if bytes > PARAMETER_BYTES[1] {
            return Err(Error::Arguments(self.signature.argument_bytes()));
        }
        // The oldest PTX that will do, for the sake of old drivers.
        let version = match sm {
            88 | 100.. => "",
            _ if bytes > PARAMETER_BYTES[0] => "+ptx81",
            _ => "+ptx78",
        };
        Ok(Machine {
            backend: "NVPTX",
            triple: "nvptx64-nvidia-cuda",
            cpu: format!("sm_{sm}"),
            features: version.into(),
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
    let (code, locals) = generate(llvm, input, &mut kernel)?;
    let body = kernel.body();
    let prints = |inst| body.op(inst) == Op::Builtin(Builtin::PrintBuffer);
    Ok(KernelCode {
        sub_group_size: input.sub_group_size(),
        max_group_size: Target::Nvidia { sm: input.sm }.max_group_size(),
        local_bytes: locals.bytes,
        private_bytes: kernel.private_bytes() as u32,
        prints: Cfg::new(body).insts(body).any(prints),
        assumptions: Assumptions::granted(input.signature, input.variant),
        specializable: Default::default(),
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
    let callee_config = input.config().for_callee();
    kernel.callees_mut().for_each(|(_, data)| optimize_for_gpu(&mut data.body, &callee_config));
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
        text += &emit::kernel(input, kernel, name, f, &locals, &unaliased);
    };
    define(&input.entry(), body);
    let interleaved = interleave::factor(body).filter(|_| !input.variant.huge).map(|groups| {
        let entry = format!("{}_x{groups}", input.entry());
        define(&entry, &interleave::interleave(body, groups));
        NvidiaInterleaved { entry, groups }
    });
    let ptx = llvm.compile(&text, &input.machine()?, "default<O3>", Format::Assembly)?;
    let code = NvidiaCode {
        entry: input.entry(),
        ptx: assembler_faults::avoid(&String::from_utf8_lossy(&ptx)),
        cubin: Vec::new(),
        dynamic_local_start: locals.dynamic_start(),
        flat_groups: input.has_flat_groups(),
        interleaved,
        waits,
    };
    Ok((code, locals))
}
