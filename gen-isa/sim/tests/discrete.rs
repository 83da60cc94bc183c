//! What the kernel drivers of the discrete GPUs do and refuse, through `kmd-abi`'s safe layer.

use kmd_abi::i915::{Batch, Binding, I915, ResetStatus};
use kmd_abi::xe::{Backing, UserFence, Xe, raw as xe};
use kmd_abi::{EngineClass, Errno, Node};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use zeolite_settings::SimulatedGpu;

const GPU_ADDRESS: u64 = 0x10_0000;
const END: u32 = 0x0500_0000;
const COHERENT: u16 = 1;

#[repr(C, align(4096))]
struct Page {
    commands: [AtomicU32; 512],
    fence: AtomicU64,
}

const FENCE_ADDRESS: u64 = GPU_ADDRESS + 2048;

fn page(commands: &[u32]) -> (&'static Page, u64) {
    let commands = std::array::from_fn(|index| commands.get(index).copied().unwrap_or(0).into());
    let page = &*Box::leak(Box::new(Page { commands, fence: AtomicU64::new(0) }));
    (page, page.commands.as_ptr() as u64)
}

/// Linking the simulator has the effect of preloading it.
fn open(model: SimulatedGpu) -> Node {
    static OPENING: Mutex<()> = Mutex::new(());
    let _alone = OPENING.lock().unwrap();
    zeolite_intel_sim::simulate(model);
    Node::open(&Node::paths().next().unwrap()).unwrap()
}

fn run_on_i915(
    i915: &I915,
    engine: EngineClass,
    commands: &[u32],
    others: &[Binding],
) -> kmd_abi::Result<ResetStatus> {
    let (context, handle) =
        (i915.create_context(engine)?, i915.wrap_host_pages(page(commands).1, 4096)?);
    let batch = Batch { buffer: Binding { handle, address: GPU_ADDRESS }, offset: 0, length: 64 };
    // SAFETY: the page is never freed.
    unsafe { i915.submit(context, batch, others) }?;
    i915.wait(handle, None)?;
    i915.reset_status(context)
}

#[test]
fn i915_binds_device_memory_in_large_pages() {
    let i915 = I915(open(SimulatedGpu::A750));
    let memory = i915.memory_regions().unwrap()[1];
    assert_eq!(i915.create_buffer(memory.probed_size + 1, memory.region), Err(Errno::E2BIG));
    let handle = i915.create_buffer(1, memory.region).unwrap();
    assert_eq!(i915.probe_host_pages(handle), Err(Errno::ENODEV));
    let store_to_its_end = [0x1000_0002, 0x20_FFFC, 0, 9, END];
    let at = |address| {
        run_on_i915(&i915, EngineClass::Copy, &store_to_its_end, &[Binding { handle, address }])
    };
    assert_eq!(at(0x20_0000), Ok(ResetStatus::Untouched));
    assert_eq!(at(0x20_1000), Err(Errno::EINVAL));
    let topology = i915.topology().unwrap();
    assert_eq!((topology.subslices.count_ones(), topology.execution_units), (28, 448));
}

#[test]
fn each_engine_has_its_own_commands() {
    let i915 = I915(open(SimulatedGpu::A750));
    let flush_render_targets = [0x7A00_0004, 0x10_1000, 0, 0, 0, 0, END];
    let flush_blits = [0x1300_0003, 0, 0, 0, 0, END];
    for engine in [EngineClass::Render, EngineClass::Copy, EngineClass::Compute] {
        let runs =
            |commands| run_on_i915(&i915, engine, commands, &[]) == Ok(ResetStatus::Untouched);
        assert_eq!(runs(&flush_render_targets), engine == EngineClass::Render);
        assert_eq!(runs(&flush_blits), engine == EngineClass::Copy);
    }
}

struct XeRig {
    xe: Xe,
    vm_id: u32,
    queue: u32,
}

impl XeRig {
    fn new() -> Self {
        let xe = Xe(open(SimulatedGpu::B580));
        let vm_id = xe.create_address_space(xe::DRM_XE_VM_CREATE_FLAG_LR_MODE).unwrap();
        let queue = xe.create_queue(vm_id, xe.engines().unwrap()[2].instance).unwrap();
        Self { xe, vm_id, queue }
    }

    fn bind(&self, start: u64, size: u64, backing: Backing, pat_index: u16) -> kmd_abi::Result<()> {
        let word = AtomicU64::new(0);
        let done = UserFence { address: word.as_ptr() as u64, value: 5 };
        // SAFETY: the word is waited for, and the tests' pages are never freed.
        unsafe { self.xe.bind(self.vm_id, start..start + size, backing, pat_index, done) }?;
        assert_eq!(self.xe.wait(0, &word, 5, None), Ok(true));
        Ok(())
    }

    fn submit(&self, commands: &[u32]) -> kmd_abi::Result<&'static Page> {
        let (page, address) = page(commands);
        self.bind(GPU_ADDRESS, 4096, Backing::HostPages { address }, COHERENT)?;
        let done = UserFence { address: FENCE_ADDRESS, value: 1 };
        // SAFETY: the page is never freed, and is only reached through atomics.
        unsafe { self.xe.submit(self.queue, GPU_ADDRESS, done) }.map(|()| page)
    }

    fn run(&self, commands: &[u32]) -> kmd_abi::Result<bool> {
        self.xe.wait(self.queue, &self.submit(commands)?.fence, 1, None)
    }
}

#[test]
fn xe_shows_a_running_batch_what_is_bound_later() {
    let rig = XeRig::new();
    let wait_until_seven = [0x0E00_C003, 7, GPU_ADDRESS as u32 + 400, 0, 0];
    let store = [0x1000_0002, 0x20_0000, 0, 9, END];
    let batch = rig.submit(&[&wait_until_seven[..], &store].concat()).unwrap();
    assert_eq!(rig.xe.wait(rig.queue, &batch.fence, 1, Some(Duration::from_millis(5))), Ok(false));
    let (later, address) = page(&[]);
    rig.bind(0x20_0000, 4096, Backing::HostPages { address }, COHERENT).unwrap();
    batch.commands[100].store(7, SeqCst);
    assert_eq!(rig.xe.wait(rig.queue, &batch.fence, 1, None), Ok(true));
    assert_eq!(later.commands[0].load(SeqCst), 9);
}

#[test]
fn xe_bans_a_queue_that_writes_where_a_part_was_unbound() {
    let rig = XeRig::new();
    let handle = rig.xe.create_buffer(rig.vm_id, 3 * 4096, 1).unwrap();
    rig.bind(0x20_0000, 3 * 4096, Backing::Buffer { handle }, 0).unwrap();
    rig.bind(0x20_1000, 4096, Backing::Nothing, 0).unwrap();
    let store = |address| rig.run(&[0x1000_0002, address, 0, 9, END]);
    assert_eq!([0x20_0FFC, 0x20_2000].map(store), [Ok(true); 2]);
    assert_eq!([0x20_1000, 0x20_0000].map(store), [Err(Errno::EIO), Err(Errno::ECANCELED)]);
}

#[test]
fn xe_refuses_bad_bindings() {
    #[repr(align(4096))]
    struct Constant([u8; 4096]);
    static CONSTANT: Constant = Constant([1; 4096]);
    let (rig, pages) = (XeRig::new(), Backing::HostPages { address: page(&[]).1 });
    let [not_coherent, compressed, reserved, absent] = [0, 9, 16, 28];
    for pat_index in [not_coherent, compressed, reserved, absent] {
        assert_eq!(rig.bind(GPU_ADDRESS, 4096, pages, pat_index), Err(Errno::EINVAL));
    }
    for start in [GPU_ADDRESS + 64, kmd_abi::canonical(1 << 47)] {
        assert_eq!(rig.bind(start, 4096, pages, COHERENT), Err(Errno::EINVAL));
    }
    let constant = Backing::HostPages { address: CONSTANT.0.as_ptr() as u64 };
    assert_eq!(rig.bind(GPU_ADDRESS, 4096, constant, COHERENT), Err(Errno::EFAULT));
    let other_space = rig.xe.create_address_space(0).unwrap();
    for (vm_id, size) in [(rig.vm_id, 8192), (other_space, 4096)] {
        let buffer = Backing::Buffer { handle: rig.xe.create_buffer(vm_id, 4096, 1).unwrap() };
        assert_eq!(rig.bind(GPU_ADDRESS, size, buffer, 0), Err(Errno::EINVAL));
    }
}
