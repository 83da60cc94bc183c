//! One launch, with its code and its cut of the grid chosen.

use crate::arena::Arenas;
use crate::code::Code;
use crate::grid::{self, Preference};
use crate::kernel::CpuKernel;
use crate::plan::BRIEF_COST;
use crate::specialization::Report;
use crate::thread::{self, DefaultFloatingPoint};
use crate::turns::Stacks;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use zeolite_abi::{CPU_LOCAL_BYTES, LaunchHeader};
use zeolite_hal::{Error, Launch, Result};

pub struct PlannedLaunch {
    launch: Launch,
    code: Arc<Code>,
    is_specialized: bool,
    /// Code that was compiled while the launch ran, for the groups that are left.
    successor: OnceLock<Arc<Code>>,
    /// An upper bound on the instructions of the whole launch.
    pub cost: Option<u64>,
}

struct GroupMemory {
    local: *mut u8,
    private: *mut u8,
    stacks: Option<Stacks>,
}

impl PlannedLaunch {
    pub fn new(mut launch: Launch, threads: usize) -> Result<Self> {
        let kernel = CpuKernel::of(&launch)?;
        let code = kernel.code_for(&launch)?;
        let regrouped = kernel.may_regroup(&launch);
        let row = if regrouped {
            launch.header.global_size[0]
        } else {
            launch.header.group_size[0].into()
        };
        let cost = if launch.cooperative { None } else { cost(&code, &launch.header, row) };
        let brief = cost.is_some_and(|cost| cost <= BRIEF_COST);
        if regrouped && !(brief && launch.header.group_count == [1; 3]) {
            let (lanes, max_items) = (code.facts.lanes, code.max_group_size);
            let threads = if brief { 0 } else { threads };
            let columns =
                code.facts.prefers_columns && launch.header.global_size[1] >= lanes.into();
            launch.header =
                grid::recut(&launch.header, Preference { lanes, max_items, columns, threads });
        }
        let faster = if brief { None } else { CpuKernel::of(&launch)?.faster_code_for(&launch) };
        let is_specialized = faster.is_some();
        let code = faster.unwrap_or(code);
        Ok(Self { launch, code, is_specialized, successor: OnceLock::new(), cost })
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
        if self.is_specialized || self.successor.get().is_some() {
            return;
        }
        let Ok(kernel) = CpuKernel::of(&self.launch) else { return };
        if let Some(code) = kernel.account(&self.launch, report) {
            self.successor.get_or_init(|| code);
        }
    }

    fn groups(&self) -> u64 {
        self.launch.header.group_count.iter().product()
    }

    #[inline]
    fn reserve(&self, code: &Code, arenas: &mut Arenas) -> Result<GroupMemory> {
        let size = self.launch.header.group_size;
        let stacks =
            || Stacks::reserve(&mut arenas.stacks, code.facts.values(size), code.stack_bound);
        Ok(GroupMemory {
            stacks: code.facts.takes_turns.then(stacks).transpose()?,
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
        let run = move |first, count, turn| unsafe {
            entry(header, arguments, local, private, first, count, turn)
        };
        let _floating_point = DefaultFloatingPoint::enter();
        match stacks {
            None => run(groups.start, groups.end - groups.start, std::ptr::null()),
            Some(stacks) => groups.for_each(|group| {
                // SAFETY: the stacks have just been reserved, for this code.
                unsafe { stacks.run_group(move |turn| run(group, 1, turn)) }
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

/// `row` is the length of a group's rows, each of which starts a new SIMD value.
#[inline]
fn cost(code: &Code, header: &LaunchHeader, row: u64) -> Option<u64> {
    /// The loops around the kernel's body.
    const OVERHEAD_PER_VALUE: u64 = 4;
    let [width, height, depth] = header.global_size;
    let rows = if row == width { 1 } else { header.group_count[0] };
    let per_value = code.facts.cost_bound?.checked_add(OVERHEAD_PER_VALUE)?;
    let factors = [row.div_ceil(code.facts.lanes.into()), rows, height, depth];
    factors.into_iter().try_fold(per_value, u64::checked_mul)
}
