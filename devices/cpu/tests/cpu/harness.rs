use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;
use zeolite_abi::*;
use zeolite_hal::*;
use zeolite_settings::Settings;

pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn open(threads: usize) -> Arc<dyn Device> {
    let settings = Settings { cpu_threads: NonZeroUsize::new(threads), ..Settings::default() };
    zeolite_cpu::open(&settings).expect("this processor has AVX2")
}

/// What a stand-in kernel knows of one work-group.
pub struct Group<'a> {
    pub header: &'a LaunchHeader,
    pub number: u64,
    pub local: *mut u8,
    pub private: *mut u8,
    /// Which piece of code runs it.
    pub tag: u8,
}

pub type Body<'a> = &'a (dyn Fn(Group<'_>) + Sync);

unsafe extern "C" fn entry<const TAG: u8>(
    header: *const LaunchHeader,
    arguments: *const u8,
    local: *mut u8,
    private: *mut u8,
    first: u64,
    count: u64,
    _: *const zeolite_abi::CpuCoroutine,
) {
    // SAFETY: `launch` put a `Body` in the arguments, and the device passes a header.
    let (body, header) = unsafe { (arguments.cast::<Body<'_>>().read(), &*header) };
    (first..first + count)
        .for_each(|number| body(Group { header, number, local, private, tag: TAG }));
}

/// Code that jumps to [`entry`].
pub fn code<const TAG: u8>(adjust: impl FnOnce(&mut CpuCode)) -> KernelCode {
    let address = (entry::<TAG> as CpuEntry as usize).to_le_bytes();
    let (load_rax, jump_rax) = ([0x48, 0xb8], [0xff, 0xe0]);
    let mut cpu = CpuCode {
        image: [&load_rax[..], &address, &jump_rax].concat(),
        lanes: 8,
        ..CpuCode::default()
    };
    adjust(&mut cpu);
    KernelCode {
        sub_group_size: 8,
        max_group_size: CPU_MAX_GROUP_SIZE,
        local_bytes: 0,
        private_bytes: 0,
        prints: false,
        assumptions: Assumptions::default(),
        specializable: Default::default(),
        machine: MachineCode::Cpu(cpu),
    }
}

pub fn load(device: &Arc<dyn Device>, adjust: impl FnOnce(&mut CpuCode)) -> Arc<dyn Kernel> {
    device.load(&code::<0>(adjust), &Signature::default()).unwrap()
}

/// `body` must outlive the launch's completion.
pub fn launch(
    kernel: &Arc<dyn Kernel>,
    global_size: [u64; 3],
    group_size: [u32; 3],
    body: Body<'_>,
) -> Launch {
    let mut arguments = ArgumentBlock::zeroed(size_of::<Body<'_>>());
    // SAFETY: the block is aligned and of this size.
    unsafe { arguments.bytes_mut().as_mut_ptr().cast::<Body<'_>>().write(body) };
    let group_count = [0, 1, 2].map(|d| global_size[d].div_ceil(group_size[d].into()));
    let mut launch = Launch {
        kernel: kernel.clone(),
        header: LaunchHeader {
            global_size,
            group_size,
            group_count,
            dimensions: 3,
            ..Default::default()
        },
        arguments: Arc::new(arguments),
        dynamic_local_bytes: 0,
        cooperative: false,
        tuner: None,
    };
    kernel.plan(&mut launch).unwrap();
    launch
}

pub struct Pending {
    over: Arc<AtomicBool>,
    outcome: Receiver<Result<Span>>,
}

pub fn submit(stream: &dyn Stream, operation: Operation) -> Pending {
    let (over, (sender, outcome)) = (Arc::new(AtomicBool::new(false)), channel());
    let flag = over.clone();
    let done = Box::new(move |outcome| {
        flag.store(true, SeqCst);
        let _ = sender.send(outcome);
    });
    // SAFETY: each test waits for its operations before it drops what they use.
    unsafe { stream.submit(Work { operation, ticket: 0, timed: true, watched: true, done }) };
    Pending { over, outcome }
}

impl Pending {
    pub fn is_over(&self) -> bool {
        self.over.load(SeqCst)
    }

    pub fn wait(self) -> Result<Span> {
        self.outcome.recv_timeout(PATIENCE).expect("the operation ends")
    }

    pub fn make_progress(self, stream: &dyn Stream) -> Result<Span> {
        stream.make_progress(&|| self.is_over(), None);
        self.wait()
    }
}

pub fn run(device: &Arc<dyn Device>, operation: Operation) -> Result<Span> {
    let stream = device.create_stream().unwrap();
    submit(&*stream, operation).make_progress(&*stream)
}
