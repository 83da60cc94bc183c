//! Short ways to compile IR, fill memory and run operations.

use std::sync::{Arc, mpsc};
use std::time::Duration;
use zeolite_abi::{KernelCode, LaunchHeader, MemoryFacts, Signature, Target, Variant};
use zeolite_hal::*;
use zeolite_ir::{Global, Module};
use zeolite_llvm::Llvm;
use zeolite_nvptx::Assembler;
use zeolite_passes::{
    Inliner, PassConfig, add_group_scratch, define_indirect_calls, lower_recursion, optimize_kernel,
};
use zeolite_selector::{KernelSource, LaunchRequest, Selector};
use zeolite_settings::Specialize;

pub const PAGE: usize = 4096;

pub fn real_gpu() -> Arc<dyn Device> {
    zeolite_nvidia::open().into_iter().next().expect("there is an NVIDIA GPU")
}

/// The first kernel of a module.
pub struct Source {
    pub module: Module,
    group_scratch: Option<Global>,
    target: Target,
}

impl Source {
    pub fn new(mut module: Module, target: Target) -> Arc<Self> {
        define_indirect_calls(&mut module).unwrap();
        lower_recursion(&mut module, 8 << 10);
        let group_scratch = Some(add_group_scratch(&mut module, target));
        Arc::new(Self { module, group_scratch, target })
    }
}

impl KernelSource for Source {
    fn signature(&self) -> &Signature {
        &self.module.kernels[0].signature
    }

    fn compile(&self, variant: Variant) -> Result<KernelCode> {
        let settings = zeolite_settings::get();
        thread_local!(static LLVM: Llvm = Llvm::load(zeolite_settings::get().llvm_path().as_os_str()).unwrap());
        let (module, signature, Target::Nvidia { sm, driver }) =
            (&self.module, self.signature(), self.target)
        else {
            panic!("the target is an NVIDIA GPU")
        };
        let config = PassConfig::new(signature, self.target, variant);
        let config = PassConfig { group_scratch: self.group_scratch, ..config };
        let root = module.kernels[0].function;
        let body = optimize_kernel(&mut Inliner::new(module), module, root, &config).unwrap();
        let refused = |error: zeolite_nvptx::Error| Error::Code(error.to_string());
        let allows_misaligned = settings.as_intel;
        let source = zeolite_nvptx::KernelInput {
            module,
            signature,
            sm,
            driver,
            variant,
            allows_misaligned,
        };
        let mut code =
            LLVM.with(|llvm| zeolite_nvptx::compile(llvm, source, body)).map_err(refused)?;
        if let Some(assembler) = Assembler::load(settings.ptx_assembler_path().as_os_str()) {
            assembler.assemble(&mut code, sm).map_err(refused)?;
        }
        Ok(code)
    }

    fn compile_later(&self, variant: Variant, done: Box<dyn FnOnce(Result<KernelCode>) + Send>) {
        let code = self.compile(variant);
        std::thread::spawn(move || done(code));
    }
}

/// The kernel `name(global data)`, whose text follows its entry block's label.
pub fn source(target: Target, name: &str, body: &str) -> Arc<Source> {
    let text = format!(
        "global big \"big\" internal local size 65536 align 4
         kernel k \"{name}\" global:0:8:noalias
         function k \"k\" export -> () {{\n entry(data:ptr.global):\n {body}\n return\n }}"
    );
    Source::new(text.parse().unwrap(), target)
}

pub fn load(device: &Arc<dyn Device>, name: &str, body: &str) -> Arc<Selector> {
    let source = source(device.info().target, name, body);
    load_code(device, &source.compile(Variant::default()).unwrap(), source).unwrap()
}

pub fn load_code(
    device: &Arc<dyn Device>,
    code: &KernelCode,
    source: Arc<Source>,
) -> Result<Arc<Selector>> {
    Selector::new(device.clone(), source, code, Specialize::WhenHot)
}

pub fn request(header: LaunchHeader, arguments: &[u8], local_bytes: u32) -> LaunchRequest {
    let mut block = ArgumentBlock::zeroed(arguments.len());
    block.bytes_mut().copy_from_slice(arguments);
    LaunchRequest {
        header,
        arguments: Arc::new(block),
        dynamic_local_bytes: local_bytes,
        cooperative: false,
        memory: MemoryFacts { largest_extent: 0, noalias: 0, ..MemoryFacts::UNKNOWN },
    }
}

pub fn start(kernel: &Arc<Selector>, request: LaunchRequest) -> Operation {
    Operation::Launch(kernel.start(kernel.prepare(request).unwrap()))
}

pub fn launch(
    kernel: &Arc<Selector>,
    header: LaunchHeader,
    arguments: &[u8],
    local_bytes: u32,
) -> Operation {
    start(kernel, request(header, arguments, local_bytes))
}

pub struct Pending(mpsc::Receiver<Result<Span>>);

impl Pending {
    pub fn is_running(&self) -> bool {
        self.0.recv_timeout(Duration::from_millis(30)).is_err()
    }

    /// Makes no call on the stream.
    pub fn wait(self) -> Result<Span> {
        self.0.recv_timeout(Duration::from_secs(20)).expect("the operation finishes")
    }
}

pub fn submit(stream: &dyn Stream, operation: Operation, timed: bool) -> Pending {
    let (sender, receiver) = mpsc::channel();
    let done = Box::new(move |outcome| drop(sender.send(outcome)));
    // SAFETY: each test keeps its memory until the operation has finished.
    unsafe { stream.submit(Work { operation, ticket: 0, timed, watched: timed, done }) };
    Pending(receiver)
}

pub fn run(device: &Arc<dyn Device>, operation: Operation) -> Result<Span> {
    submit(&*device.create_stream()?, operation, false).wait()
}

pub fn write(device: &Arc<dyn Device>, to: u64, bytes: &[u8]) {
    // SAFETY: tests name memory of theirs that is large enough.
    unsafe { device.copy_now(to, bytes.as_ptr() as u64, bytes.len() as u64) }.unwrap();
}

pub fn read(device: &Arc<dyn Device>, from: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    // SAFETY: tests name memory of theirs that is large enough.
    unsafe { device.copy_now(bytes.as_mut_ptr() as u64, from, size as u64) }.unwrap();
    bytes
}

/// Zeroed host pages that are never freed.
pub fn pages(count: usize) -> u64 {
    (vec![0u8; (count + 1) * PAGE].leak().as_mut_ptr() as u64).next_multiple_of(PAGE as u64)
}

pub fn map(
    device: &Arc<dyn Device>,
    address: u64,
    pages: std::ops::Range<usize>,
) -> Box<dyn Memory> {
    // SAFETY: the address comes from `pages`.
    unsafe { device.map_host(address + (pages.start * PAGE) as u64, (pages.len() * PAGE) as u64) }
        .unwrap()
}
