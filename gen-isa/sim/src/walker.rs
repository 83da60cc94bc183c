//! `GPGPU_WALKER`: starts the threads of each group, and runs them to their end.

use crate::cache::DirtyLines;
use crate::eu::{self, DecodedKernel, Group, Thread, ThreadStart, UNWRITTEN};
use crate::memory::GpuAddressSpace;
use crate::part::Part;
use crate::preemption::Preemption;
use crate::state::{self, PipelineState};
use crate::streamer::Watchdog;
use crate::{Fault, Result, bits, ensure};
use gen_isa::{GRF_BYTES, GRF_COUNT};
use serde_json::json;
use std::io::Write;

/// Bit 0 takes a part of the L3 cache for shared local memory.
const L3_CONTROL_REGISTER: u32 = 0x7034;
/// The size of an indirect launch, one register per dimension.
const GROUP_COUNT_REGISTERS: u32 = 0x2500;
/// Instructions that a thread runs before the next one has its turn.
const TIME_SLICE: u32 = 1000;
/// Hardware gives a group any free barrier. Not zero, so that a kernel must look it up.
const BARRIER_ID: u32 = 5;

/// All that the commands and the interface descriptor say about a launch.
struct WalkerLaunch {
    descriptor: [u32; 8],
    front_end: [u32; 8],
    simd: u32,
    threads: u32,
    threads_per_row: u32,
    right_mask: u32,
    first_group: [u32; 3],
    group_end: [u32; 3],
    /// The cross-thread data, then each thread's own.
    payload: Vec<u8>,
}

impl WalkerLaunch {
    fn read(state: &PipelineState, memory: &GpuAddressSpace, command: &[u32]) -> Result<Self> {
        ensure!(state.pipeline_is_gpgpu, "the GPGPU pipeline is not selected");
        let front_end = state.front_end.ok_or_else(|| Fault::new("no MEDIA_VFE_STATE was sent"))?;
        let (offset, count) = state.descriptors.unwrap_or_default();
        let index = bits(command[1], 5, 0);
        ensure!(index < count, "interface descriptor {index} is not loaded");
        let descriptor = memory.dwords(state.dynamic.address((offset + 32 * index).into(), 32)?)?;
        ensure!(bits(command[4], 31, 30) < 3, "unknown SIMD size");
        ensure!(command[3].is_multiple_of(64), "the indirect data is not aligned");
        let mut payload = vec![0; bits(command[2], 16, 0) as usize];
        memory
            .read(state.indirect.address(command[3].into(), payload.len() as u64)?, &mut payload)?;
        let extent = [0, 8, 16].map(|low| bits(command[4], low + 5, low) + 1);
        let indirect = |axis: u32| state.registers.get(&(GROUP_COUNT_REGISTERS + 4 * axis));
        let launch = Self {
            descriptor,
            front_end,
            simd: 8 << bits(command[4], 31, 30),
            threads: extent.iter().product(),
            threads_per_row: extent[0],
            right_mask: command[13],
            first_group: [command[5], command[8], command[11]],
            group_end: match bits(command[0], 10, 10) {
                0 => [command[7], command[10], command[12]],
                _ => [0, 1, 2].map(|axis| indirect(axis).copied().unwrap_or(0)),
            },
            payload,
        };
        launch.check(state)?;
        Ok(launch)
    }

    fn check(&self, state: &PipelineState) -> Result<()> {
        let threads = self.threads;
        ensure!(
            threads == bits(self.descriptor[6], 9, 0),
            "the walker and the interface descriptor differ on the threads in a group"
        );
        ensure!(
            threads
                <= self.max_threads().min(state.part.eus_per_subslice * state.part.threads_per_eu),
            "a group of {threads} threads does not fit a subslice"
        );
        let (shared, own) = (self.cross_thread_bytes(), self.per_thread_bytes());
        ensure!(shared + own < GRF_BYTES * GRF_COUNT, "the payload does not fit the registers");
        ensure!(
            self.payload.len() >= shared + own * threads as usize,
            "the indirect data is short"
        );
        ensure!(self.local_bytes() <= 64 << 10, "a group has at most 64 KiB of local memory");
        let l3_control = state.registers.get(&L3_CONTROL_REGISTER).copied().unwrap_or(0);
        ensure!(
            self.local_bytes() == 0 || !state.part.keeps_local_memory_in_l3 || l3_control & 1 != 0,
            "the L3 cache has no part set aside for local memory"
        );
        Ok(())
    }

    fn cross_thread_bytes(&self) -> usize {
        bits(self.descriptor[7], 7, 0) as usize * GRF_BYTES
    }

    fn per_thread_bytes(&self) -> usize {
        bits(self.descriptor[5], 31, 16) as usize * GRF_BYTES
    }

    fn local_bytes(&self) -> usize {
        match bits(self.descriptor[6], 20, 16) {
            0 => 0,
            code => 512 << code,
        }
    }

    fn has_barrier(&self) -> bool {
        bits(self.descriptor[6], 21, 21) == 1
    }

    fn max_threads(&self) -> u32 {
        bits(self.front_end[2], 31, 16) + 1
    }

    fn scratch_code(&self) -> u32 {
        bits(self.front_end[0], 3, 0)
    }

    fn binding_table(&self) -> u32 {
        self.descriptor[4] & 0xFFE0
    }

    /// Thread `index` of a group, in one of the hardware's thread slots.
    fn start_thread(&self, part: &Part, group: [u32; 3], index: u32, slot: u32) -> Thread {
        let scratch_base = self.front_end[0] & !0x3FF;
        let scratch = scratch_base.wrapping_add(slot << (10 + self.scratch_code()));
        let (shared, own) = self.payload.split_at(self.cross_thread_bytes());
        let own = &own[index as usize * self.per_thread_bytes()..][..self.per_thread_bytes()];
        let all = u32::MAX >> (32 - self.simd);
        let ends_row = (index + 1).is_multiple_of(self.threads_per_row);
        Thread::new(ThreadStart {
            header: [
                0,
                group[0],
                BARRIER_ID << 24,
                self.scratch_code(),
                self.binding_table(),
                scratch | slot,
                group[1],
                group[2],
            ],
            payload: [own, shared],
            channels: if ends_row { all & self.right_mask } else { all },
            id: part.id_of_slot(slot),
            subslice: 0,
            slot,
            registers: 128,
            platform: part.platform,
            runs_without_channels: slot % 2 == 1,
            rounding: bits(self.descriptor[6], 23, 22),
        })
    }

    fn groups(&self) -> impl Iterator<Item = [u32; 3]> {
        let [x, y, z] = [0, 1, 2].map(|axis| self.first_group[axis]..self.group_end[axis]);
        z.flat_map(move |z| y.clone().map(move |y| (y, z)))
            .flat_map(move |(y, z)| x.clone().map(move |x| [x, y, z]))
    }

    /// The first surface's state, without its address and size.
    fn surface_modes(&self, state: &PipelineState, memory: &GpuAddressSpace) -> Option<[u32; 6]> {
        if bits(self.descriptor[4], 4, 0) == 0 {
            return None;
        }
        let surface = state.surface(memory, self.binding_table(), 0).ok()?;
        Some([0, 1, 4, 5, 6, 7].map(|index| surface[index]))
    }

    fn report(
        &self,
        state: &PipelineState,
        memory: &GpuAddressSpace,
        instructions: u64,
    ) -> serde_json::Value {
        let registers = state.registers.iter();
        let registers: serde_json::Map<_, _> =
            registers.map(|(offset, value)| (format!("{offset:#x}"), json!(value))).collect();
        json!({
            "instructions": instructions,
            "simd": self.simd,
            "groups": self.group_end,
            "threads_per_group": self.threads,
            "right_mask": self.right_mask & u32::MAX >> (32 - self.simd),
            "local_bytes": self.local_bytes(),
            "barrier": self.has_barrier(),
            "descriptor_modes": self.descriptor[2],
            "surface_modes": self.surface_modes(state, memory),
            "cross_thread_bytes": self.cross_thread_bytes(),
            "per_thread_bytes": self.per_thread_bytes(),
            "scratch_code": self.scratch_code(),
            "front_end": self.front_end[2..],
            "compute_mode": state.compute_mode,
            "stateless_mocs": state.stateless_mocs,
            "instruction_mocs": state.instructions.mocs,
            "registers": registers,
        })
    }
}

pub fn run(
    state: &PipelineState,
    memory: &GpuAddressSpace,
    command: &[u32],
    watchdog: Watchdog,
) -> Result<()> {
    let launch = WalkerLaunch::read(state, memory, command)?;
    let mut program = DecodedKernel::new(state::address(&launch.descriptor) & !0x3F);
    let mut slots = (0..launch.max_threads()).cycle();
    let mut group = Group {
        memory,
        state,
        binding_table: launch.binding_table(),
        scratch_bytes: 1024 << launch.scratch_code(),
        barrier_id: launch.has_barrier().then_some(BARRIER_ID),
        dirty: DirtyLines::new(memory),
        local: vec![0; launch.local_bytes()],
    };
    let mut preemption = Preemption::new(state)?;
    for id in launch.groups() {
        group.local.fill(UNWRITTEN);
        let mut threads: Vec<_> = (0..launch.threads)
            .zip(&mut slots)
            .map(|(index, slot)| launch.start_thread(state.part, id, index, slot))
            .collect();
        run_group(&mut threads, &mut program, &mut group, watchdog)
            .map_err(|fault| fault.within(format_args!("group {id:?}")))?;
        preemption.count_group(threads.iter().map(Thread::instructions_executed))?;
    }
    group.dirty.write_back()?;
    if let Some(path) = &zeolite_settings::get().sim_report {
        let line = format!("{}\n", launch.report(state, memory, preemption.instructions()));
        let file = std::fs::File::options().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(line.as_bytes()))
            .map_err(|error| Fault(format!("cannot write {}: {error}", path.display())))?;
    }
    Ok(())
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
