//! One launch, whose groups are its units of work.

use crate::arena::Arenas;
use crate::coroutines::Stacks;
use crate::kernel::CpuKernel;
use crate::thread::{self, DefaultFloatingPoint};
use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use zeolite_abi::CPU_LOCAL_BYTES;
use zeolite_hal::{Error, Kernel, Launch, Report, Result};

pub struct PlannedLaunch {
    launch: Launch,
    code: Arc<CpuKernel>,
    /// Code that was compiled while the launch ran, for the groups that are left.
    successor: OnceLock<Arc<CpuKernel>>,
    /// An upper bound on the instructions of the whole launch.
    pub cost: Option<u64>,
}

struct GroupMemory {
    local: *mut u8,
    private: *mut u8,
    stacks: Option<Stacks>,
}

impl PlannedLaunch {
    pub fn new(launch: Launch) -> Result<Self> {
        let (code, header) = (own(launch.kernel.clone())?, &launch.header);
        let cost = code.cost(header, header.group_size[0].into()).filter(|_| !launch.cooperative);
        Ok(Self { launch, code, successor: OnceLock::new(), cost })
    }

    pub fn units(&self) -> u64 {
        if self.launch.cooperative { 1 } else { self.groups() }
    }

    pub fn stack_bound(&self) -> usize {
        self.code.stack_bound
    }

    /// # Safety
    /// The memory that the kernel reaches is valid, and each unit is run once.
    #[inline]
    pub unsafe fn run(&self, units: Range<u64>, arenas: &mut Arenas) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.launch.cooperative {
                self.run_together()
            } else {
                self.run_groups(units, arenas)
            }
        }
    }

    /// Notes processor time that the launch has taken, and moves it on to faster code if there is
    /// some by now.
    pub fn account(&self, report: Report) {
        if let Some(tuner) = &self.launch.tuner
            && self.successor.get().is_none()
            && let Some(Ok(code)) = tuner.report(&self.launch, report).map(own)
        {
            self.successor.get_or_init(|| code);
        }
    }

    fn groups(&self) -> u64 {
        self.launch.header.group_count.iter().product()
    }

    #[inline]
    fn reserve(&self, code: &CpuKernel, arenas: &mut Arenas) -> Result<GroupMemory> {
        let size = self.launch.header.group_size;
        let stacks =
            || Stacks::reserve(&mut arenas.stacks, code.facts.vectors(size), code.stack_bound);
        Ok(GroupMemory {
            stacks: code.facts.uses_coroutines.then(stacks).transpose()?,
            local: arenas.local.reserve(CPU_LOCAL_BYTES.into())?,
            private: arenas.private.reserve(code.facts.arena_bytes(size))?,
        })
    }

    /// # Safety
    /// As for [`run`](Self::run).
    #[inline]
    unsafe fn run_groups(&self, groups: Range<u64>, arenas: &mut Arenas) -> Result<()> {
        let successor = self.successor.get().filter(|code| thread::has_stack_for(code.stack_bound));
        let code = successor.unwrap_or(&self.code);
        let GroupMemory { local, private, stacks } = self.reserve(code, arenas)?;
        let (entry, header) = (code.entry, &raw const self.launch.header);
        let arguments = self.launch.arguments.bytes().as_ptr();
        // SAFETY: the code serves this header, and the arenas are of the sizes that it asks for.
        let run = move |first, count, coroutine| unsafe {
            entry(header, arguments, local, private, first, count, coroutine)
        };
        let _floating_point = DefaultFloatingPoint::enter();
        match stacks {
            None => run(groups.start, groups.end - groups.start, std::ptr::null()),
            Some(stacks) => groups.for_each(|group| {
                // SAFETY: the stacks have just been reserved, for this code.
                unsafe { stacks.run_group(move |coroutine| run(group, 1, coroutine)) }
            }),
        }
        Ok(())
    }

    /// Groups that wait for each other get a thread each, outside the pool, so that two such
    /// launches cannot deadlock. None starts unless all can.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn run_together(&self) -> Result<()> {
        let all_started = &OnceLock::new();
        std::thread::scope(|scope| {
            let started = (0..self.groups()).try_for_each(|group| {
                let mut arenas = Arenas::default();
                self.reserve(&self.code, &mut arenas)?;
                let body = move || {
                    if *all_started.wait() {
                        // SAFETY: the caller's promise. It cannot fail, with its arenas reserved.
                        let _ = unsafe { self.run_groups(group..group + 1, &mut arenas) };
                    }
                };
                let builder = std::thread::Builder::new().stack_size(thread::STACK_BYTES);
                builder.spawn_scoped(scope, body).map(drop).map_err(|_| Error::OutOfHostMemory)
            });
            all_started.get_or_init(|| started.is_ok());
            started
        })
    }
}

fn own(kernel: Arc<dyn Kernel>) -> Result<Arc<CpuKernel>> {
    let kernel = (kernel as Arc<dyn Any + Send + Sync>).downcast();
    kernel.map_err(|_| Error::Code("the kernel is for another device".into()))
}
