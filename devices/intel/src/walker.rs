//! Cuts a grid into parts whose groups have one size, and makes each part's payload.

use crate::batch::BatchBuilder;
use crate::commands::WalkerIds;
use crate::generation::Walker;
use crate::kernel::GenKernel;
use crate::memory::PAGE_BYTES;
use std::ops::Range;
use zeolite_abi::{
    EXTENT_LIMIT, GEN_INLINE_BYTES, GEN_PRIVATE_WINDOW, GenCode, GenInput, GenThreadInput,
    PlacedGenInput,
};
use zeolite_hal::Launch;

/// What one walker runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct GridPart {
    pub first_group: [u64; 3],
    pub groups: [u32; 3],
    group_size: [u32; 3],
}

/// The whole groups, then those at each edge of the grid: eight parts at most.
pub fn parts(launch: &Launch) -> Vec<GridPart> {
    let mut parts = vec![GridPart::default()];
    for axis in 0..3 {
        let (items, size) =
            (launch.header.global_size[axis], u64::from(launch.header.group_size[axis]));
        let pieces = [(0, items / size, size), (items / size, 1, items % size)];
        let pieces = pieces.into_iter().filter(|&(_, groups, size)| groups > 0 && size > 0);
        let refine = |(first, groups, size): (u64, u64, u64)| {
            parts.iter().map(move |&(mut part)| {
                (part.first_group[axis], part.groups[axis], part.group_size[axis]) =
                    (first, groups as u32, size as u32);
                part
            })
        };
        parts = pieces.flat_map(refine).collect();
    }
    parts
}

/// The bytes at `offset` in the argument block, as many as there are up to eight.
pub fn argument(launch: &Launch, offset: u32) -> u64 {
    let bytes = launch.arguments.bytes().iter().skip(offset as usize).take(8);
    bytes.rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The addresses of [`GenSurface::Around`](zeolite_abi::GenSurface::Around).
pub fn window(launch: &Launch, offset: u32) -> Range<u64> {
    let (pointer, reach, page) = (argument(launch, offset), EXTENT_LIMIT, PAGE_BYTES);
    let start = pointer.saturating_sub(reach) / page * page;
    start..start.saturating_add((2 * reach).next_multiple_of(page) + page)
}

pub struct Payload {
    /// What a `COMPUTE_WALKER` carries itself.
    pub inline: [u8; GEN_INLINE_BYTES],
    /// The cross-thread data, then each thread's own.
    pub bytes: Vec<u8>,
    pub cross_thread_bytes: usize,
    pub per_thread_bytes: usize,
}

impl GridPart {
    pub fn items(&self) -> u32 {
        self.group_size.iter().product()
    }

    pub fn threads(&self, code: &GenKernel) -> u32 {
        self.items().div_ceil(code.lanes)
    }

    /// `None` if the threads must load their local ids.
    pub fn walker_ids(&self, code: &GenKernel) -> Option<WalkerIds> {
        let (native, axes) = (code.machine.native.as_ref()?, code.machine.thread_inputs.len());
        let (entry, group_size, mut order) =
            (native.entry_with_local_ids, self.group_size, native.walk_order);
        let size = |axis: &u8| group_size[usize::from(*axis)];
        let fits = |order: &[u8; 3]| order[..2].iter().map(size).all(u32::is_power_of_two);
        if !fits(&order) {
            // An axis of one work-item may as well come first.
            order.sort_by_key(|axis| size(axis) > 1);
        }
        let has_all_axes = axes > 0 && group_size.iter().skip(axes).all(|&size| size == 1);
        let ids = WalkerIds { entry, axes: axes as u32, group_size, order };
        (entry > 0 && code.lanes > 1 && has_all_axes && fits(&order)).then_some(ids)
    }

    /// `state` gives the offset of the state of an entry of the binding table.
    pub fn payload(&self, batch: &BatchBuilder, state: impl Fn(u8) -> u32) -> Payload {
        let (code, generation) = (batch.code, batch.gpu.generation);
        // Each section has at least one register, so that the walker has something to load.
        let pad = |bytes: &mut Vec<u8>, start: usize| {
            bytes.resize(bytes.len().max(start + 1).next_multiple_of(generation.register_bytes), 0);
        };
        let (mut bytes, mut inline) = (Vec::new(), [0; GEN_INLINE_BYTES]);
        for &PlacedGenInput { input, offset, bytes: size } in &code.machine.inputs {
            let place = usize::from(offset)..usize::from(offset) + usize::from(size);
            bytes.resize(bytes.len().max(place.end), 0);
            bytes[place]
                .copy_from_slice(&self.input(input, batch, &state).to_le_bytes()[..size.into()]);
        }
        pad(&mut bytes, 0);
        if let Walker::Compute(_) = generation.walker {
            inline.copy_from_slice(bytes.drain(..GEN_INLINE_BYTES).as_slice());
            let own = || GenCode::indirect_input_bytes(&code.machine.inputs);
            let native = code.machine.native.as_ref();
            bytes.resize(native.map_or_else(own, |native| native.indirect_input_bytes.into()), 0);
        }
        let cross_thread_bytes = bytes.len();
        for thread in 0..self.threads(code) {
            for &input in &code.machine.thread_inputs {
                let start = bytes.len();
                self.thread_input(input, thread, code, &mut bytes);
                pad(&mut bytes, start);
            }
        }
        let per_thread_bytes = (bytes.len() - cross_thread_bytes) / self.threads(code) as usize;
        Payload { inline, bytes, cross_thread_bytes, per_thread_bytes }
    }

    fn input(&self, input: GenInput, batch: &BatchBuilder, state: impl Fn(u8) -> u32) -> u64 {
        let BatchBuilder { code, launch, scratch, .. } = *batch;
        let header = &launch.header;
        match input {
            GenInput::Literal(bits) => bits,
            GenInput::Argument(offset) => argument(launch, offset),
            GenInput::SurfaceOffset(offset) => {
                argument(launch, offset) - window(launch, offset).start
            }
            GenInput::FirstId(axis) => {
                let axis = usize::from(axis);
                header.global_offset[axis]
                    .wrapping_add(self.first_group[axis] * u64::from(header.group_size[axis]))
            }
            GenInput::FirstGroup(axis) => self.first_group[usize::from(axis)],
            GenInput::GlobalSize(axis) => header.global_size[usize::from(axis)],
            GenInput::GlobalOffset(axis) => header.global_offset[usize::from(axis)],
            GenInput::GroupSize(axis) => self.group_size[usize::from(axis)].into(),
            GenInput::EnqueuedGroupSize(axis) => header.group_size[usize::from(axis)].into(),
            GenInput::GroupCount(axis) => header.group_count[usize::from(axis)],
            GenInput::Dimensions => header.dimensions.into(),
            GenInput::SubGroupCount => self.threads(code).into(),
            GenInput::Variables => header.variables,
            GenInput::PrintBuffer => header.print_buffer,
            GenInput::SpillBytes => code.machine.spill_bytes.into(),
            GenInput::ScratchOffset => scratch.map_or(0, |scratch| scratch.offset.into()),
            GenInput::ScratchPitch => scratch.map_or(0, |scratch| scratch.bytes_per_thread.into()),
            GenInput::PrivateBase => scratch.map_or(0, |scratch| {
                let spills = u64::from(code.machine.spill_bytes) * u64::from(batch.gpu.thread_ids);
                GEN_PRIVATE_WINDOW + u64::from(scratch.offset) + spills
            }),
            GenInput::LocalArgument(offset) => {
                argument(launch, offset) + u64::from(code.local_bytes)
            }
            GenInput::Misalignment(offset) => argument(launch, offset) % 4,
            GenInput::SurfaceState(index) => state(index).into(),
            GenInput::Variable(_) => unreachable!("the driver has put in the variable's address"),
        }
    }

    fn thread_input(
        &self,
        input: GenThreadInput,
        thread: u32,
        code: &GenKernel,
        bytes: &mut Vec<u8>,
    ) {
        let (lanes, first) = (code.lanes, thread * code.lanes);
        let order = code.machine.native.as_ref().map_or([0, 1, 2], |native| native.walk_order);
        let word = |value: u32| (value as u16).to_le_bytes();
        let ids = |axis: u8| {
            let size = |axis: u8| self.group_size[usize::from(axis)];
            let step: u32 =
                order.into_iter().take_while(|&inner| inner != axis).map(size).product();
            let size = size(axis);
            (first..first + lanes).flat_map(move |item| word(item / step % size))
        };
        match input {
            GenThreadInput::LocalId(axis) => bytes.extend(ids(axis)),
            GenThreadInput::PackedLocalIds => bytes.extend((0..3).flat_map(ids)),
            GenThreadInput::Channel => bytes.extend((0..lanes).flat_map(word)),
            GenThreadInput::SubGroup => {
                bytes.extend(
                    [thread, lanes.min(self.items() - first)]
                        .into_iter()
                        .flat_map(u32::to_le_bytes),
                );
            }
        }
    }
}
