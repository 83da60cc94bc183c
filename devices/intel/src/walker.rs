//! Cuts a grid into parts whose groups have one size, and makes each part's payload.

use crate::batch::BatchBuilder;
use crate::generation::Walker;
use crate::kernel::GenKernel;
use crate::memory::PAGE_BYTES;
use std::ops::Range;
use zeolite_abi::{
    EXTENT_LIMIT, GEN_INLINE_BYTES, GenCode, GenInput, GenThreadInput, PlacedGenInput,
};
use zeolite_hal::Launch;

/// What one walker runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct GridPart {
    first_group: [u64; 3],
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
fn argument(launch: &Launch, offset: u32) -> u64 {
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

    pub fn payload(&self, batch: &BatchBuilder) -> Payload {
        let (code, generation) = (batch.code, batch.gpu.generation);
        // Each section has at least one register, so that the walker has something to load.
        let pad = |bytes: &mut Vec<u8>, start: usize| {
            bytes.resize(bytes.len().max(start + 1).next_multiple_of(generation.register_bytes), 0);
        };
        let (mut bytes, mut inline) = (Vec::new(), [0; GEN_INLINE_BYTES]);
        for &PlacedGenInput { input, offset, bytes: size } in &code.machine.inputs {
            let place = usize::from(offset)..usize::from(offset) + usize::from(size);
            bytes.resize(bytes.len().max(place.end), 0);
            bytes[place].copy_from_slice(&self.input(input, batch).to_le_bytes()[..size.into()]);
        }
        pad(&mut bytes, 0);
        if let Walker::Compute(_) = generation.walker {
            inline.copy_from_slice(bytes.drain(..GEN_INLINE_BYTES).as_slice());
            bytes.resize(GenCode::indirect_input_bytes(&code.machine.inputs), 0);
        }
        let cross_thread_bytes = bytes.len();
        for thread in 0..self.threads(code) {
            for &input in &code.machine.thread_inputs {
                let start = bytes.len();
                self.thread_input(input, thread, code.lanes, &mut bytes);
                pad(&mut bytes, start);
            }
        }
        let per_thread_bytes = (bytes.len() - cross_thread_bytes) / self.threads(code) as usize;
        Payload { inline, bytes, cross_thread_bytes, per_thread_bytes }
    }

    fn input(&self, input: GenInput, batch: &BatchBuilder) -> u64 {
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
        }
    }

    fn thread_input(&self, input: GenThreadInput, thread: u32, lanes: u32, bytes: &mut Vec<u8>) {
        let first = thread * lanes;
        let word = |value: u32| (value as u16).to_le_bytes();
        match input {
            GenThreadInput::LocalId(axis) => {
                let step: u32 = self.group_size[..axis.into()].iter().product();
                let size = self.group_size[usize::from(axis)];
                bytes.extend((first..first + lanes).flat_map(|item| word(item / step % size)));
            }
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
