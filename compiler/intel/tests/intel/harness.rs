//! Compiles a kernel, and launches it on the simulated GPU.

use gen_isa::{Access, Lsc, LscFence, LscOp, Message, Platform, Surface, Unit};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use zeolite_abi::*;
use zeolite_hal::{ArgumentBlock, Device, Launch, Operation, Work};
use zeolite_intel::Nodes;
use zeolite_ir::Module;
use zeolite_oracle::{Case, Run};
use zeolite_passes::{
    Inliner, PassConfig, add_group_scratch, define_indirect_calls, lower_recursion, optimize_kernel,
};
use zeolite_settings::SimulatedGpu;

const PAGE_BYTES: usize = 4096;

pub struct Gpu {
    pub target: Target,
    model: SimulatedGpu,
    device: OnceLock<Arc<dyn Device>>,
}

pub static UHD_630: Gpu = Gpu::new(Target::Gen9, SimulatedGpu::Uhd630);
pub static UHD_770: Gpu = Gpu::new(Target::XeLp, SimulatedGpu::Uhd770);
pub static A750: Gpu = Gpu::new(Target::XeHpg, SimulatedGpu::A750);
pub static B580: Gpu = Gpu::new(Target::Xe2, SimulatedGpu::B580);

impl Gpu {
    const fn new(target: Target, model: SimulatedGpu) -> Self {
        Self { target, model, device: OnceLock::new() }
    }

    pub fn platform(&self) -> &'static Platform {
        zeolite_intel_codegen::platform(self.target)
    }

    /// The nearest sub-group size that it has.
    pub fn nearest(&self, size: u32) -> u32 {
        size.max(self.target.sub_group_sizes()[0])
    }

    /// Linking the simulator has the effect of preloading it.
    pub fn device(&self) -> &dyn Device {
        static OPENING: Mutex<()> = Mutex::new(());
        &**self.device.get_or_init(|| {
            let _alone = OPENING.lock().unwrap();
            zeolite_intel_sim::simulate(self.model);
            zeolite_intel::open(Nodes::Simulated).pop().expect("the simulator is linked in")
        })
    }
}

pub struct Compiled {
    pub gpu: &'static Gpu,
    pub module: Module,
    pub signature: Signature,
    pub code: KernelCode,
}

/// The seed also chooses the sub-group size and the variant.
pub fn compile(gpu: &'static Gpu, case: &Case) -> Compiled {
    let sub_group_size =
        [None, Some(8), Some(16), Some(32)][case.seed as usize % 4].map(|size| gpu.nearest(size));
    let variant = Variant { huge: case.seed % 5 == 4, ..Variant::default() };
    Compiled::new(gpu, &case.module, sub_group_size, variant).map_err(|why| case.fail(why)).unwrap()
}

impl Compiled {
    pub fn new(
        gpu: &'static Gpu,
        module: &Module,
        sub_group_size: Option<u32>,
        variant: Variant,
    ) -> Result<Self, String> {
        let mut module = module.clone();
        define_indirect_calls(&mut module).unwrap();
        lower_recursion(&mut module, 8 << 10);
        let scratch = add_group_scratch(&mut module, gpu.target);
        let mut signature = module.kernels[0].signature.clone();
        signature.required_sub_group_size = sub_group_size;
        let config = PassConfig {
            group_scratch: Some(scratch),
            ..PassConfig::new(&signature, gpu.target, variant)
        };
        let root = module.kernels[0].function;
        let kernel = optimize_kernel(&mut Inliner::new(&module), &module, root, &config).unwrap();
        let code = zeolite_intel_codegen::compile(&module, &signature, kernel, gpu.target, variant)
            .map_err(|error| error.to_string())?;
        Ok(Self { gpu, code, module, signature })
    }

    pub fn listing(&self) -> String {
        self.gpu.platform().disassemble(&self.machine().instructions).unwrap()
    }

    /// How many lines of the listing have this text.
    pub fn count(&self, text: &str) -> usize {
        self.listing().lines().filter(|line| line.contains(text)).count()
    }

    pub fn messages(&self) -> impl Iterator<Item = Message> {
        let all = self.gpu.platform().decode_all(&self.machine().instructions).unwrap();
        all.into_iter().filter_map(|(_, decoded)| match decoded.instruction.operation {
            gen_isa::Operation::Send(send) => send
                .resolve(|_| 0)
                .message(self.gpu.platform(), decoded.instruction.channels.count)
                .ok(),
            _ => None,
        })
    }

    /// Those from the kernel's arguments.
    pub fn loads(&self) -> usize {
        let is_load = |one: &Message| {
            matches!(
                one,
                Message::Scattered { access: Access::Read, .. }
                    | Message::Lsc(Lsc { op: LscOp::Load, surface: Surface::Table(_), .. })
            )
        };
        self.messages().filter(is_load).count()
    }

    /// The barriers, and the fences for global memory that come before the last of them.
    pub fn barriers_and_fences(&self) -> [usize; 2] {
        let mut messages: Vec<_> = self.messages().collect();
        messages.truncate(messages.iter().rposition(|&one| one == Message::Barrier).unwrap() + 1);
        let is_fence = |one: &&Message| {
            matches!(
                one,
                Message::Fence { local: false, .. }
                    | Message::LscFence(LscFence { unit: Unit::Global, .. })
            )
        };
        let barriers = messages.iter().filter(|&&one| one == Message::Barrier);
        [barriers.count(), messages.iter().filter(is_fence).count()]
    }

    pub fn machine(&self) -> &GenCode {
        let MachineCode::Gen(machine) = &self.code.machine else { panic!("it is not Gen code") };
        machine
    }

    /// Returns the case's memory after the launch.
    pub fn run(&self, case: &Case) -> zeolite_hal::Result<Vec<u8>> {
        let place = |base| case.place(&self.module, base);
        self.launch(case.memory_bytes(), case.dynamic_local_bytes, place)
    }

    /// `place` lays the launch out in `bytes` of memory, given their address.
    pub fn launch(
        &self,
        bytes: usize,
        dynamic_local_bytes: u32,
        place: impl FnOnce(u64) -> Run,
    ) -> zeolite_hal::Result<Vec<u8>> {
        let size = bytes.next_multiple_of(PAGE_BYTES);
        let mut storage = vec![0_u8; size + PAGE_BYTES];
        let start = storage.as_ptr().align_offset(PAGE_BYTES);
        let memory = &mut storage[start..][..size];
        let run = place(memory.as_ptr() as u64);
        memory[..run.memory.len()].copy_from_slice(&run.memory);
        let mut arguments = ArgumentBlock::zeroed(run.arguments.len());
        arguments.bytes_mut().copy_from_slice(&run.arguments);

        let device = self.gpu.device();
        let launch = Launch {
            kernel: device.load(&self.code, &self.signature)?,
            header: run.header,
            arguments: Arc::new(arguments),
            dynamic_local_bytes,
            cooperative: false,
            tuner: None,
        };
        let (sender, receiver) = mpsc::channel();
        let done = Box::new(move |outcome| sender.send(outcome).unwrap());
        let stream = device.create_stream()?;
        // SAFETY: the storage outlives the mapping, and the launch is waited for.
        unsafe {
            let _mapping = device.map_host(memory.as_mut_ptr() as u64, size as u64)?;
            stream.submit(Work {
                operation: Operation::Launch(launch.into()),
                timed: false,
                watched: true,
                ticket: 0,
                done,
            });
            receiver.recv().unwrap()?;
        }
        Ok(memory.to_vec())
    }
}
