//! `GPGPU_WALKER`, of Gen9 and Xe-LP, which loads a thread's whole payload into its registers.

use super::{Launch, group_end};
use crate::eu::{Thread, ThreadStart};
use crate::memory::GpuAddressSpace;
use crate::state::PipelineState;
use crate::streamer::Watchdog;
use crate::{Fault, Result, bits, ensure};
use serde_json::json;

const REGISTER_BYTES: usize = 32;
const REGISTERS: usize = 128;
/// Bit 0 takes a part of the L3 cache for shared local memory.
const L3_CONTROL_REGISTER: u32 = 0x7034;
/// Hardware gives a group any free barrier. Not zero, so that a kernel must look it up.
const BARRIER_ID: u32 = 5;

struct Walker<'a> {
    state: &'a PipelineState,
    launch: Launch,
    front_end: &'a [u32],
    threads_per_row: u32,
    /// The cross-thread data, then each thread's own.
    payload: Vec<u8>,
}

impl<'a> Walker<'a> {
    fn read(state: &'a PipelineState, memory: &GpuAddressSpace, command: &[u32]) -> Result<Self> {
        ensure!(state.pipeline_is_gpgpu, "the GPGPU pipeline is not selected");
        let front_end = state.front_end.as_ref();
        let front_end = front_end.ok_or_else(|| Fault::new("no MEDIA_VFE_STATE was sent"))?;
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
        let launch = Launch {
            descriptor,
            simd: 8 << bits(command[4], 31, 30),
            threads: extent.iter().product(),
            right_mask: command[13],
            first_group: [command[5], command[8], command[11]],
            group_end: group_end(state, command[0], [command[7], command[10], command[12]]),
            local_bytes: state.part.local_bytes(bits(descriptor[6], 20, 16))?,
            barrier_id: (bits(descriptor[6], 21, 21) == 1).then_some(BARRIER_ID),
            named_barriers: 0,
            binding_table: descriptor[4] & 0xFFE0,
            scratch_bytes: 1024 << bits(front_end[0], 3, 0),
            preempts_within_threads: false,
        };
        let walker = Self { state, launch, front_end, threads_per_row: extent[0], payload };
        walker.check()?;
        Ok(walker)
    }

    fn check(&self) -> Result<()> {
        let Self { state, launch, .. } = self;
        let threads = launch.threads;
        ensure!(
            threads == bits(launch.descriptor[6], 9, 0),
            "the walker and the interface descriptor differ on the threads in a group"
        );
        ensure!(
            threads <= self.max_threads().min(state.part.threads_per_subslice()),
            "a group of {threads} threads does not fit a subslice"
        );
        let (shared, own) = (self.cross_thread_bytes(), self.per_thread_bytes());
        ensure!(
            shared + own < REGISTER_BYTES * REGISTERS,
            "the payload does not fit the registers"
        );
        ensure!(
            self.payload.len() >= shared + own * threads as usize,
            "the indirect data is short"
        );
        let l3_control = state.registers.get(&L3_CONTROL_REGISTER).copied().unwrap_or(0);
        ensure!(
            launch.local_bytes == 0 || !state.part.keeps_local_memory_in_l3 || l3_control & 1 != 0,
            "the L3 cache has no part set aside for local memory"
        );
        Ok(())
    }

    fn cross_thread_bytes(&self) -> usize {
        bits(self.launch.descriptor[7], 7, 0) as usize * REGISTER_BYTES
    }

    fn per_thread_bytes(&self) -> usize {
        bits(self.launch.descriptor[5], 31, 16) as usize * REGISTER_BYTES
    }

    fn max_threads(&self) -> u32 {
        bits(self.front_end[2], 31, 16) + 1
    }

    fn scratch_code(&self) -> u32 {
        bits(self.front_end[0], 3, 0)
    }

    /// Thread `index` of a group, in one of the hardware's thread slots.
    fn start_thread(&self, group: [u32; 3], index: u32, slot: u32) -> Thread {
        let (part, launch) = (self.state.part, &self.launch);
        let scratch_base = self.front_end[0] & !0x3FF;
        let scratch = scratch_base.wrapping_add(slot << (10 + self.scratch_code()));
        let (shared, own) = self.payload.split_at(self.cross_thread_bytes());
        let own = &own[index as usize * self.per_thread_bytes()..][..self.per_thread_bytes()];
        Thread::new(ThreadStart {
            header: [
                0,
                group[0],
                BARRIER_ID << 24,
                self.scratch_code(),
                launch.binding_table,
                scratch | slot,
                group[1],
                group[2],
            ],
            payload: [own, shared],
            channels: launch.channels((index + 1).is_multiple_of(self.threads_per_row)),
            id: part.id_of_slot(slot),
            subslice: slot / part.threads_per_subslice(),
            slot,
            registers: REGISTERS,
            platform: part.platform,
            runs_without_channels: slot % 2 == 1,
            rounding: bits(launch.descriptor[6], 23, 22),
        })
    }
}

pub fn run(
    state: &PipelineState,
    memory: &GpuAddressSpace,
    command: &[u32],
    watchdog: Watchdog,
) -> Result<()> {
    let walker = Walker::read(state, memory, command)?;
    let mut slots = (0..walker.max_threads()).cycle();
    let instructions = walker.launch.run(state, memory, watchdog, |group| {
        let threads = (0..walker.launch.threads).zip(&mut slots);
        threads.map(|(index, slot)| walker.start_thread(group, index, slot)).collect()
    })?;
    walker.launch.report(state, memory, instructions, || {
        json!({
            "cross_thread_bytes": walker.cross_thread_bytes(),
            "per_thread_bytes": walker.per_thread_bytes(),
            "scratch_code": walker.scratch_code(),
            "front_end": walker.front_end[2..],
        })
    })
}
