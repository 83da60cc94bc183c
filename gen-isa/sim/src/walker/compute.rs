//! `COMPUTE_WALKER`, from Xe-HPG on. A thread gets at most its local ids and 32 bytes of the
//! command, and loads the rest of its payload itself.

use super::{Launch, group_end};
use crate::eu::{Thread, ThreadStart};
use crate::memory::GpuAddressSpace;
use crate::state::{PipelineState, address, qword};
use crate::streamer::{Command, Watchdog};
use crate::{Fault, Result, bits, ensure};
use serde_json::json;

/// The bit of `STATE_COMPUTE_MODE` that gives half as many threads twice the registers.
const LARGE_REGISTER_FILE: u32 = 1 << 15;
/// The axes of the local ids, from the one that changes fastest.
const WALK_ORDERS: [[usize; 3]; 6] =
    [[0, 1, 2], [0, 2, 1], [1, 0, 2], [2, 0, 1], [1, 2, 0], [2, 1, 0]];

struct Walker<'a> {
    state: &'a PipelineState,
    launch: Launch,
    command: &'a [u32],
    front_end: &'a [u32],
    post_sync: &'a [u32],
    inline_data: Vec<u8>,
    /// Those that the walker makes, for each thread.
    local_ids: Vec<Vec<u8>>,
    registers: usize,
}

impl<'a> Walker<'a> {
    fn read(state: &'a PipelineState, command: &'a [u32]) -> Result<Self> {
        let front_end = state.front_end.as_ref();
        let front_end = front_end.ok_or_else(|| Fault::new("no CFE_STATE was sent"))?;
        // Xe2 has one more dword before these.
        let (descriptor, rest) = command[command.len() - 21..].split_at(8);
        let (post_sync, inline_data) = rest.split_at(5);
        let descriptor: [u32; 8] = std::array::from_fn(|index| descriptor[index]);
        let chooses_preemption = state.part.has(Command::STATE_CONTEXT_DATA_BASE_ADDRESS);
        let launch = Launch {
            descriptor,
            simd: 8 << bits(command[4], 31, 30),
            threads: bits(descriptor[5], 9, 0),
            right_mask: command[5],
            first_group: [command[10], command[11], command[12]],
            group_end: group_end(state, command[0], [command[7], command[8], command[9]]),
            local_bytes: state.part.local_bytes(bits(descriptor[5], 20, 16))?,
            barrier_id: (bits(descriptor[5], 30, 28) > 0).then_some(0),
            named_barriers: match state.part.platform.has_named_barriers {
                true => [0, 0, 2, 4, 8, 16, 24, 32][bits(descriptor[5], 30, 28) as usize],
                false => 0,
            },
            binding_table: descriptor[4] & 0x1F_FFE0,
            scratch_bytes: 0,
            preempts_within_threads: chooses_preemption && bits(descriptor[2], 20, 20) == 1,
        };
        let inline_data = if bits(command[4], 25, 25) == 1 { inline_data } else { &[] };
        let is_large = state.compute_mode.unwrap_or(0) & LARGE_REGISTER_FILE != 0;
        let mut walker = Self {
            state,
            launch,
            command,
            front_end,
            post_sync,
            inline_data: inline_data.iter().flat_map(|dword| dword.to_le_bytes()).collect(),
            local_ids: Vec::new(),
            registers: if is_large { 256 } else { 128 },
        };
        walker.check()?;
        walker.local_ids = walker.make_local_ids()?;
        Ok(walker)
    }

    fn threads_per_eu(&self) -> u32 {
        self.state.part.threads_per_eu * 128 / self.registers as u32
    }

    /// Xe2 has the field one dword later, and each has zeros in the other's place.
    fn preferred_local_field(&self) -> u32 {
        bits(self.launch.descriptor[6] | self.launch.descriptor[7], 3, 0)
    }

    fn check(&self) -> Result<()> {
        let Self { state, launch, command, .. } = self;
        let (part, threads) = (state.part, launch.threads);
        ensure!(
            bits(command[0], 9, 8) == 0,
            "predicated and partitioned walkers are not simulated"
        );
        let least_simd = part.platform.register_bytes as u32 / 4;
        ensure!((least_simd..=32).contains(&launch.simd), "there is no SIMD{}", launch.simd);
        ensure!(
            bits(command[4], 18, 17) == bits(command[4], 31, 30),
            "the SIMD size of messages differs from that of threads"
        );
        let room = part.eus_per_subslice * self.threads_per_eu();
        ensure!(
            (1..=room.min(bits(self.front_end[2], 31, 16))).contains(&threads),
            "a group of {threads} threads does not fit a subslice"
        );
        let preferred = part.preferred_local_kib.get(self.preferred_local_field() as usize);
        ensure!(
            preferred.is_some_and(|&kib| usize::from(kib) << 10 >= launch.local_bytes),
            "a subslice is not asked for as much local memory as one group needs"
        );
        // Intel's driver sets it in PIPELINE_SELECT alone.
        ensure!(
            state.systolic || bits(command[0], 14, 14) == 0,
            "the walker asks for systolic mode, and PIPELINE_SELECT has not"
        );
        ensure!(
            !launch.preempts_within_threads || state.has_context_data,
            "preemption within a thread needs a place for its state"
        );
        Ok(())
    }

    fn make_local_ids(&self) -> Result<Vec<Vec<u8>>> {
        let (modes, launch) = (self.command[4], &self.launch);
        let emitted = bits(modes, 28, 26) * bits(modes, 29, 29);
        let size = [0, 10, 20].map(|low| bits(self.command[6], low + 9, low) + 1);
        let order = WALK_ORDERS.get(bits(modes, 24, 22) as usize);
        let order = order.ok_or_else(|| Fault::new("unknown walk order"))?;
        if emitted != 0 {
            ensure!(bits(modes, 21, 19) == 0, "tiled local ids are not simulated");
            ensure!(
                order[..2].iter().all(|&axis| size[axis].is_power_of_two()),
                "the walker makes local ids only if the two inner sizes are powers of two"
            );
            ensure!(
                size.iter().product::<u32>().div_ceil(launch.simd) == launch.threads,
                "the walker and the interface descriptor differ on the threads in a group"
            );
        }
        let of_thread = |thread: u32| {
            let mut bytes = Vec::new();
            for axis in (0..3).filter(|axis| emitted >> axis & 1 != 0) {
                let inner = order.iter().take_while(|&&inner| inner != axis);
                let step: u32 = inner.map(|&inner| size[inner]).product();
                let items = thread * launch.simd..(thread + 1) * launch.simd;
                bytes.extend(
                    items.flat_map(|item| ((item / step % size[axis]) as u16).to_le_bytes()),
                );
                bytes.resize(
                    bytes.len().next_multiple_of(self.state.part.platform.register_bytes),
                    0,
                );
            }
            bytes
        };
        Ok((0..launch.threads).map(of_thread).collect())
    }

    /// Threads fill a subslice from its last unit, so that a small launch has the highest numbers.
    fn start_thread(&self, group: [u32; 3], index: u32, subslice: u32) -> Thread {
        let (part, launch) = (self.state.part, &self.launch);
        let (eu, thread) = (index / self.threads_per_eu(), index % self.threads_per_eu());
        let slot = ((subslice + 1) * part.eus_per_subslice - 1 - eu) * part.threads_per_eu + thread;
        Thread::new(ThreadStart {
            header: [
                self.command[3] & !0x3F | slot & 0x1F,
                group[0],
                launch.threads << 24 | launch.threads << 16 | index,
                launch.descriptor[3] & !0x1F,
                launch.binding_table,
                self.front_end[0] & !0x3FF | slot & 0x3FF,
                group[1],
                group[2],
            ],
            payload: [&self.local_ids[index as usize], &self.inline_data],
            channels: launch.channels(index + 1 == launch.threads),
            id: part.id_of_slot(slot),
            subslice: (part.subslices & !(u32::MAX << subslice)).count_ones(),
            slot,
            registers: self.registers,
            platform: part.platform,
            runs_without_channels: slot % 2 == 1,
            rounding: bits(launch.descriptor[5], 23, 22),
        })
    }

    fn post_sync(&self, memory: &GpuAddressSpace, started: u64) -> Result<()> {
        let (part, address) = (self.state.part, address(&self.post_sync[1..]));
        let (values, bytes) = match bits(self.post_sync[0], 1, 0) {
            0 => return Ok(()),
            1 => (vec![qword(&self.post_sync[3..])], 8),
            3 => {
                ensure!(address.is_multiple_of(16), "the place for timestamps is not aligned");
                let ended = crate::timestamp(part);
                (
                    vec![started, started, ended, ended],
                    if part.timestamp_bits == 64 { 8 } else { 4 },
                )
            }
            _ => return Err(Fault::new("unknown operation after a walker")),
        };
        // The host waits for the context's end, which is the third, and so that is written last.
        for index in [0, 1, 3, 2].into_iter().filter(|&index| index < values.len()) {
            memory.update(address + (index * bytes) as u64, bytes, |_| values[index])?;
        }
        Ok(())
    }
}

pub fn run(
    state: &PipelineState,
    memory: &GpuAddressSpace,
    command: &[u32],
    watchdog: Watchdog,
) -> Result<()> {
    let (walker, started) = (Walker::read(state, command)?, crate::timestamp(state.part));
    let launch = &walker.launch;
    let mut subslices =
        (0..u32::BITS).rev().filter(|at| state.part.subslices >> at & 1 != 0).cycle();
    let instructions = launch.run(state, memory, watchdog, |group| {
        let subslice = subslices.next().unwrap_or(0);
        (0..launch.threads).map(|index| walker.start_thread(group, index, subslice)).collect()
    })?;
    launch.report(state, memory, instructions, || {
        json!({
            "front_end": walker.front_end[2..],
            "dispatch_size": bits(launch.descriptor[5], 27, 26),
            "preferred_local_size": walker.preferred_local_field(),
            "stateless_l1_policy": state.stateless_l1_policy,
            "systolic": state.systolic,
        })
    })?;
    walker.post_sync(memory, started)
}
