//! Starts the threads of each group of a launch, and runs them to their end. The two commands that
//! do so differ in what a thread starts with.

pub mod compute;
pub mod gpgpu;

use crate::cache::DirtyLines;
use crate::eu::{self, DecodedKernel, Group, LocalMemory, Thread};
use crate::memory::GpuAddressSpace;
use crate::preemption::Preemption;
use crate::state::PipelineState;
use crate::streamer::Watchdog;
use crate::{Fault, Result, bits};
use serde_json::{Value, json};
use std::io::Write;

/// The size of an indirect launch, one register per dimension.
const GROUP_COUNT_REGISTERS: u32 = 0x2500;
/// Instructions that a thread runs before the next one has its turn.
const TIME_SLICE: u32 = 1000;

/// What both commands, with their interface descriptors, say about a launch.
struct Launch {
    descriptor: [u32; 8],
    simd: u32,
    threads: u32,
    right_mask: u32,
    first_group: [u32; 3],
    group_end: [u32; 3],
    local_bytes: usize,
    barrier_id: Option<u32>,
    named_barriers: u8,
    binding_table: u32,
    /// Per thread, where the general heap holds it.
    scratch_bytes: u64,
    preempts_within_threads: bool,
}

/// The groups that a command gives, unless its header says that registers do.
fn group_end(state: &PipelineState, header: u32, given: [u32; 3]) -> [u32; 3] {
    let register = |axis: u32| state.registers.get(&(GROUP_COUNT_REGISTERS + 4 * axis));
    match bits(header, 10, 10) {
        0 => given,
        _ => [0, 1, 2].map(|axis| register(axis).copied().unwrap_or(0)),
    }
}

impl Launch {
    /// The channels that a thread starts with.
    fn channels(&self, ends_row: bool) -> u32 {
        u32::MAX >> (32 - self.simd) & if ends_row { self.right_mask } else { u32::MAX }
    }

    fn groups(&self) -> impl Iterator<Item = [u32; 3]> {
        let [x, y, z] = [0, 1, 2].map(|axis| self.first_group[axis]..self.group_end[axis]);
        z.flat_map(move |z| y.clone().map(move |y| (y, z)))
            .flat_map(move |(y, z)| x.clone().map(move |x| [x, y, z]))
    }

    /// `start_group` gives a group's threads. Returns how many instructions all have run.
    fn run(
        &self,
        state: &PipelineState,
        memory: &GpuAddressSpace,
        watchdog: Watchdog,
        mut start_group: impl FnMut([u32; 3]) -> Vec<Thread>,
    ) -> Result<u64> {
        let mut program = DecodedKernel::new(crate::state::address(&self.descriptor) & !0x3F);
        let mut group = Group {
            memory,
            state,
            binding_table: self.binding_table,
            scratch_bytes: self.scratch_bytes,
            barrier_id: self.barrier_id,
            named_barriers: self.named_barriers,
            dirty: DirtyLines::new(memory),
            local: LocalMemory::new(state.part.platform, self.local_bytes),
        };
        let mut preemption = Preemption::new(state, self.preempts_within_threads)?;
        for id in self.groups() {
            group.local.start_group();
            let mut threads = start_group(id);
            run_group(&mut threads, &mut program, &mut group, watchdog)
                .map_err(|fault| fault.within(format_args!("group {id:?}")))?;
            preemption.count_group(threads.iter().map(Thread::instructions_executed))?;
        }
        group.dirty.write_back()?;
        Ok(preemption.instructions())
    }

    /// The first surface's state, without its address and size.
    fn surface_modes(&self, state: &PipelineState, memory: &GpuAddressSpace) -> Option<[u32; 6]> {
        let is_pooled = state.binding_tables.is_some() && self.binding_table != 0;
        if bits(self.descriptor[4], 4, 0) == 0 && !is_pooled {
            return None;
        }
        let surface = state.surface(memory, self.binding_table, 0).ok()?;
        Some([0, 1, 4, 5, 6, 7].map(|index| surface[index]))
    }

    /// Appends a line to the report, if one is asked for. `own` gives the command's own entries.
    fn report(
        &self,
        state: &PipelineState,
        memory: &GpuAddressSpace,
        instructions: u64,
        own: impl FnOnce() -> Value,
    ) -> Result<()> {
        let Some(path) = &zeolite_settings::get().sim_report else { return Ok(()) };
        let registers = state.registers.iter();
        let registers: serde_json::Map<_, _> =
            registers.map(|(offset, value)| (format!("{offset:#x}"), json!(value))).collect();
        let mut report = json!({
            "instructions": instructions,
            "simd": self.simd,
            "groups": self.group_end,
            "threads_per_group": self.threads,
            "right_mask": self.channels(true),
            "local_bytes": self.local_bytes,
            "barrier": self.barrier_id.is_some(),
            "descriptor_modes": self.descriptor[2],
            "surface_modes": self.surface_modes(state, memory),
            "compute_mode": state.compute_mode,
            "stateless_mocs": state.stateless_mocs,
            "instruction_mocs": state.instructions.mocs,
            "registers": registers,
        });
        if let (Value::Object(report), Value::Object(own)) = (&mut report, own()) {
            report.extend(own);
        }
        let file = std::fs::File::options().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(format!("{report}\n").as_bytes()))
            .map_err(|error| Fault(format!("cannot write {}: {error}", path.display())))
    }
}

fn run_group(
    threads: &mut [Thread],
    program: &mut DecodedKernel,
    group: &mut Group,
    watchdog: Watchdog,
) -> Result<()> {
    loop {
        watchdog.check()?;
        for (index, thread) in threads.iter_mut().enumerate() {
            thread
                .run(program, group, TIME_SLICE)
                .map_err(|fault| fault.within(format_args!("thread {index}")))?;
        }
        if eu::synchronize(threads)? {
            return Ok(());
        }
    }
}
