//! `kmd-abi`'s safe layer, on the simulated i915 and its command streamer.

use kmd_abi::i915::{Batch, Binding, I915, ResetStatus};
use kmd_abi::{EngineClass, Errno, Node};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;
// Linking the simulator has the effect of preloading it.
use zeolite_intel_sim as _;

const GPU_ADDRESS: u64 = 0x10_0000;
/// The index of a dword that batches read and write.
const WORD: usize = 512;
const WORD_ADDRESS: u32 = GPU_ADDRESS as u32 + 4 * WORD as u32;
const END: u32 = 0x0500_0000;

#[repr(align(4096))]
struct Page([AtomicU32; 1024]);

struct Rig {
    i915: I915,
    context: u32,
    page: &'static Page,
    buffer: Binding,
}

impl Rig {
    fn new(commands: &[u32]) -> Self {
        let i915 = I915(Node::open(&Node::paths().next().unwrap()).unwrap());
        let dwords = std::array::from_fn(|index| commands.get(index).copied().unwrap_or(0).into());
        let page = &*Box::leak(Box::new(Page(dwords)));
        let handle = i915.wrap_host_pages(page.0.as_ptr() as u64, 4096).unwrap();
        Self {
            context: i915.create_context(EngineClass::Render).unwrap(),
            i915,
            page,
            buffer: Binding { handle, address: GPU_ADDRESS },
        }
    }

    fn submit(&self, others: &[Binding]) -> kmd_abi::Result<()> {
        // SAFETY: the page is never freed, and is only reached through atomics.
        unsafe {
            self.i915.submit(
                self.context,
                Batch { buffer: self.buffer, offset: 0, length: 64 },
                others,
            )
        }
    }

    fn finish(&self) -> ResetStatus {
        assert_eq!(self.i915.wait(self.buffer.handle, None), Ok(true));
        self.i915.reset_status(self.context).unwrap()
    }
}

#[test]
fn a_batch_waits_for_the_host_and_then_writes() {
    let wait_until_seven = [0x0E00_C002, 7, WORD_ADDRESS, 0];
    let store_nine = [0x1000_0002, WORD_ADDRESS, 0, 9];
    let rig = Rig::new(&[&wait_until_seven[..], &store_nine, &[END]].concat());
    rig.submit(&[]).unwrap();
    assert_eq!(rig.i915.wait(rig.buffer.handle, Some(Duration::from_millis(5))), Ok(false));
    rig.page.0[WORD].store(7, SeqCst);
    assert_eq!(rig.finish(), ResetStatus::Untouched);
    assert_eq!(rig.page.0[WORD].load(SeqCst), 9);
}

#[test]
fn a_faulty_batch_bans_its_context() {
    let unknown_command = [0x7FFF_0000, 0, END];
    let unmapped_store = [0x1000_0002, 0x4000, 0, 9, END];
    let walker_without_state = [&[0x7105_000D][..], &[0; 14], &[END]].concat();
    for commands in [&unknown_command[..], &unmapped_store, &walker_without_state] {
        let rig = Rig::new(commands);
        rig.submit(&[]).unwrap();
        assert_eq!(rig.finish(), ResetStatus::Guilty);
        assert_eq!(rig.submit(&[]), Err(Errno::EIO));
    }
}

#[test]
fn read_only_pages_cannot_be_bound() {
    #[repr(align(4096))]
    struct Constant([u8; 4096]);
    static CONSTANT: Constant = Constant([1; 4096]);
    let rig = Rig::new(&[END]);
    let handle = rig.i915.wrap_host_pages(CONSTANT.0.as_ptr() as u64, 4096).unwrap();
    assert_eq!(rig.i915.probe_host_pages(handle), Err(Errno::EFAULT));
    assert_eq!(rig.submit(&[Binding { handle, address: 0x20_0000 }]), Err(Errno::EFAULT));
    assert_eq!(rig.i915.probe_host_pages(rig.buffer.handle), Ok(()));
}

#[test]
fn bad_bindings_are_refused() {
    let rig = Rig::new(&[END]);
    assert_eq!(rig.i915.wrap_host_pages(rig.page.0.as_ptr() as u64 + 4, 4096), Err(Errno::EINVAL));
    let handle = rig.i915.wrap_host_pages(rig.page.0.as_ptr() as u64, 4096).unwrap();
    assert_eq!(rig.submit(&[Binding { handle, ..rig.buffer }]), Err(Errno::EINVAL));
    assert_eq!(rig.submit(&[Binding { handle: 99, address: 0x20_0000 }]), Err(Errno::ENOENT));
    let handle = rig.i915.wrap_host_pages(4096, 4096).unwrap();
    assert_eq!(rig.submit(&[Binding { handle, address: 0x20_0000 }]), Err(Errno::EFAULT));
}
