//! A checked kernel, and one launch of it.

use crate::clock::Clock;
use crate::fault::{Detail, Example, Fault, FaultKey, Faults, WorkItem};
use crate::group::History;
use crate::objects::Objects;
use crate::report;
use crate::runner::{self, Runner};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use zeolite_abi::{Check, CheckFunction, LaunchHeader, Signature};
use zeolite_check_plan::{Action, Entry, FaultRecord, Plan, Tag};
use zeolite_process::lock;

pub struct CheckedKernel {
    pub(crate) plan: Plan,
    /// With the argument for the checks.
    pub signature: Signature,
    /// Those that earlier launches on a GPU have finished with.
    spare_blocks: Mutex<Vec<Box<dyn HostBlock>>>,
}

/// Host memory that a GPU can reach.
pub trait HostBlock: Send + Sync {
    fn addresses(&self) -> std::ops::Range<u64>;
}

/// What the client says of an argument: the size of a buffer or of local memory.
#[derive(Clone, Copy)]
pub struct DeclaredBounds {
    pub size: u64,
    pub is_read_only: bool,
}

pub struct LaunchInput<'a> {
    pub header: LaunchHeader,
    pub arguments: &'a [u8],
    /// One for each argument.
    pub bounds: &'a [Option<DeclaredBounds>],
    /// Gives the address of a module variable.
    pub variable: &'a dyn Fn(usize) -> u64,
    pub sub_group_size: u32,
}

/// Reports its faults when it is dropped, which must be after the kernel has ended.
pub struct CheckedLaunch {
    launch: Box<Launch>,
    block: Option<Box<dyn HostBlock>>,
}

pub(crate) struct Launch {
    /// Never zero.
    pub id: u64,
    pub kernel: Arc<CheckedKernel>,
    pub header: LaunchHeader,
    pub sub_group_size: u32,
    pub objects: Objects,
    pub clock: Clock,
    /// By runner.
    pub histories: Mutex<Vec<Arc<Mutex<History>>>>,
    runners: Mutex<Vec<OwnedRunner>>,
}

/// A box that its thread uses through the pointer.
struct OwnedRunner {
    thread: libc::pthread_t,
    runner: *mut Runner,
}

// SAFETY: no other thread follows the pointer until the kernel has ended.
unsafe impl Send for OwnedRunner {}

impl CheckedKernel {
    pub fn new(plan: Plan, signature: &Signature) -> Arc<Self> {
        Arc::new(Self { signature: plan.extend(signature), plan, spare_blocks: Mutex::default() })
    }
}

impl Launch {
    /// The calling thread's, which is a new one if it has none or wants a `fresh` one.
    #[cold]
    pub fn runner(&self, fresh: bool) -> *mut Runner {
        // SAFETY: it has no conditions.
        let (thread, mut runners) = (unsafe { libc::pthread_self() }, lock(&self.runners));
        if let Some(known) = runners.iter().rfind(|known| known.thread == thread && !fresh) {
            return known.runner;
        }
        let runner = Box::into_raw(Box::new(Runner::new(self, runners.len())));
        runners.push(OwnedRunner { thread, runner });
        runner
    }

    /// What is wrong with an access to a known object, if anything but its alignment is.
    pub fn judge(&self, site: u32, tag: Tag, offset: u64) -> Option<Fault> {
        let plan = &self.kernel.plan;
        let Action::Access { kind, bytes, .. } = plan.sites[site as usize].action else {
            return None;
        };
        let writes = kind.writes() && plan.checks.has(Check::ReadOnly);
        let fault = self.objects.get(tag)?.judge(offset, bytes.into(), writes);
        fault.or((writes && tag.has(Tag::READ_ONLY)).then_some(Fault::ReadOnly))
    }

    pub fn report(&self, faults: Faults) {
        report::publish(self, faults);
    }
}

impl CheckedLaunch {
    /// For a kernel on the CPU. Also returns the launch's whole argument block.
    pub fn new(kernel: &Arc<CheckedKernel>, input: &LaunchInput) -> (Self, Vec<u8>) {
        let this = Self::start(kernel, input, false);
        let function: CheckFunction = runner::serve;
        let words = [function as usize as u64, std::ptr::from_ref(&*this.launch) as u64];
        let arguments = this.arguments(input, words);
        (this, arguments)
    }

    /// As [`Self::new`], for a GPU. `allocate` gives a block of at least some size.
    pub fn on_gpu<E>(
        kernel: &Arc<CheckedKernel>,
        input: &LaunchInput,
        allocate: impl FnOnce(u64) -> Result<Box<dyn HostBlock>, E>,
    ) -> Result<(Self, Vec<u8>), E> {
        let mut this = Self::start(kernel, input, true);
        let (sites, table) = (kernel.plan.sites.len(), &this.launch.objects.table);
        let records_bytes = sites * size_of::<FaultRecord>();
        let bytes = (records_bytes + (1 + table.len()) * size_of::<Entry>()) as u64;
        let spare = lock(&kernel.spare_blocks).pop();
        let spare = spare.filter(|block| block.addresses().end - block.addresses().start >= bytes);
        let block = spare.map_or_else(|| allocate(bytes.next_power_of_two()), Ok)?;
        let records = block.addresses().start;
        let head = (records + records_bytes as u64) as *mut Entry;
        // SAFETY: the block has room for the records and the table, and no kernel is using it.
        unsafe {
            (records as *mut FaultRecord).write_bytes(0, sites);
            head.write(Entry { start: table.len() as u64, ..Entry::default() });
            head.add(1).copy_from_nonoverlapping(table.as_ptr(), table.len());
        }
        this.block = Some(block);
        let arguments = this.arguments(input, [records, head as u64]);
        Ok((this, arguments))
    }

    fn start(kernel: &Arc<CheckedKernel>, input: &LaunchInput, is_on_gpu: bool) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let launch = Launch {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            kernel: kernel.clone(),
            header: input.header,
            sub_group_size: input.sub_group_size,
            objects: Objects::new(kernel, input, is_on_gpu),
            clock: Clock::default(),
            histories: Mutex::default(),
            runners: Mutex::default(),
        };
        Self { launch: Box::new(launch), block: None }
    }

    fn arguments(&self, input: &LaunchInput, head: [u64; 2]) -> Vec<u8> {
        let Launch { kernel, objects, .. } = &*self.launch;
        let roots = kernel.plan.roots().map(|(index, _)| &objects.planned[index]);
        let bounds = roots.flat_map(|at| [at.pointer - at.start, at.reachable(), at.tag.0]);
        let mut bytes = input.arguments.to_vec();
        bytes.resize(kernel.signature.arguments.last().map_or(0, |last| last.offset as usize), 0);
        bytes.extend(head.into_iter().chain(bounds).flat_map(u64::to_ne_bytes));
        bytes
    }

    fn read_records(&self, block: &dyn HostBlock, faults: &mut Faults) {
        let (launch, start) = (&self.launch, block.addresses().start as *const FaultRecord);
        // SAFETY: the block starts with the records, and the kernel has ended.
        let records = unsafe { std::slice::from_raw_parts(start, launch.kernel.plan.sites.len()) };
        for (site, record) in (0..).zip(records).filter(|(_, record)| record.count != 0) {
            let &FaultRecord { count, tag, offset, item } = record;
            let fault = match tag.has(Tag::UNTRACED) {
                true => {
                    (offset < zeolite_check_plan::GPU_LOWEST_ADDRESS).then_some(Fault::OutOfBounds)
                }
                false => launch.judge(site, tag, offset),
            };
            let key =
                FaultKey { fault: fault.unwrap_or(Fault::Misaligned), site, other_site: None };
            let detail = Detail::Memory { tag, offset };
            faults.add(key, count, Example { item: WorkItem::Global(item), other: None, detail });
        }
    }
}

impl Drop for CheckedLaunch {
    fn drop(&mut self) {
        let mut faults = Faults::default();
        for OwnedRunner { runner, .. } in std::mem::take(&mut *lock(&self.launch.runners)) {
            // SAFETY: it came from a box, and its thread has left the kernel.
            for (key, (count, example)) in unsafe { Box::from_raw(runner) }.faults.0 {
                faults.add(key, count, example);
            }
        }
        if let Some(block) = self.block.take() {
            self.read_records(&*block, &mut faults);
            lock(&self.launch.kernel.spare_blocks).push(block);
        }
        self.launch.report(faults);
    }
}
