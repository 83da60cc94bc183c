//! Mirrors: second copies of images, in the tiled layout of a CUDA array.
//!
//! Every write goes to both copies, so neither is ever out of date. A kernel writes the mirror
//! through its surface, and a copy or a fill is followed on its stream by a copy of those pixels.

use crate::cuda::{self, Copy3d, CopySide, CudaHandle, call};
use crate::gpu::Current;
use crate::transfer;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use zeolite_abi::ImageKind;
use zeolite_hal::{Pitched, Result, TextureSource, Transfer};
use zeolite_process::lock;

const MEMORY_ARRAY: std::ffi::c_uint = 3;

#[derive(Clone, Copy)]
pub struct Mirror {
    pub image: TextureSource,
    pub array: CudaHandle,
}

/// Those of one GPU, by the address of the first pixel. Their images do not overlap.
#[derive(Default)]
pub struct Mirrors(Mutex<BTreeMap<u64, Mirror>>);

impl Mirrors {
    pub(super) fn add(&self, mirror: Mirror) {
        lock(&self.0).insert(mirror.image.pixels.address, mirror);
    }

    /// What they would take with one more.
    pub(super) fn bytes_with(&self, image: &TextureSource) -> u64 {
        let new = Mirror { image: *image, array: CudaHandle::default() };
        lock(&self.0).values().chain([&new]).map(Mirror::bytes).sum()
    }

    pub(super) fn remove(&self, mirror: &Mirror) {
        let (mut all, address) = (lock(&self.0), mirror.image.pixels.address);
        if all.get(&address).is_some_and(|known| known.array == mirror.array) {
            all.remove(&address);
        }
    }

    pub fn touched_by(&self, bytes: Range<u64>) -> SmallVec<[Mirror; 1]> {
        let all = lock(&self.0);
        let before_end = all.range(..bytes.end).rev().map(|(_, mirror)| *mirror);
        before_end.take_while(|mirror| mirror.addresses().end > bytes.start).collect()
    }

    /// Follows a write to a box of bytes, which is already on the stream.
    pub fn update(
        &self,
        cuda: &Current,
        stream: CudaHandle,
        to: Pitched,
        extent: [u64; 3],
    ) -> Result<()> {
        let touched = self.touched_by(to.address..to.address + transfer::span(to, extent));
        touched.iter().try_for_each(|mirror| mirror.update(cuda, stream, to, extent))
    }
}

impl Mirror {
    pub fn bytes(&self) -> u64 {
        self.extent().iter().product()
    }

    /// Bytes per row, rows and slices.
    fn extent(&self) -> [u64; 3] {
        let [x, y, z] = self.image.size.map(u64::from);
        [x * self.image.pixel_bytes(), y, z]
    }

    /// The bytes of one step along each axis.
    fn steps(&self) -> [u64; 3] {
        let (Pitched { row_pitch, slice_pitch, .. }, [_, rows, slices]) =
            (self.image.pixels, self.extent());
        [1, row_pitch, if slices == 1 { rows * row_pitch } else { slice_pitch }]
    }

    fn offset(&self, place: [u64; 3]) -> u64 {
        place.iter().zip(self.steps()).map(|(at, step)| at * step).sum()
    }

    fn place(&self, offset: u64) -> [u64; 3] {
        let [_, row, slice] = self.steps();
        [offset % slice % row, offset % slice / row, offset / slice]
    }

    fn addresses(&self) -> Range<u64> {
        let start = self.image.pixels.address;
        start..start + self.offset(self.extent().map(|count| count - 1)) + 1
    }

    pub fn update_all(&self, cuda: &Current, stream: CudaHandle) -> Result<()> {
        self.copy(cuda, stream, [0; 3], self.extent())
    }

    fn update(
        &self,
        cuda: &Current,
        stream: CudaHandle,
        to: Pitched,
        extent: [u64; 3],
    ) -> Result<()> {
        let ([_, row, slice], size) = (self.steps(), self.extent());
        let in_step =
            (extent[1] == 1 || to.row_pitch == row) && (extent[2] == 1 || to.slice_pitch == slice);
        if let Some(offset) = to.address.checked_sub(self.image.pixels.address)
            && let origin = self.place(offset)
            && in_step
            && (0..3).all(|axis| origin[axis] + extent[axis] <= size[axis])
        {
            return self.copy(cuda, stream, origin, extent);
        }
        let written = Transfer { to, from: to, extent };
        let mut starts = (0..written.row_count()).map(|row| written.row(row).0);
        starts.try_for_each(|start| self.update_run(cuda, stream, start..start + extent[0]))
    }

    /// Cuts a run of bytes into boxes: parts of a row, whole rows and whole slices.
    fn update_run(&self, cuda: &Current, stream: CudaHandle, run: Range<u64>) -> Result<()> {
        let (all, [_, row, slice]) = (self.addresses(), self.steps());
        let mut at = run.start.saturating_sub(all.start);
        // The last slice may lack the padding at its end.
        let end = if run.end >= all.end {
            slice * self.extent()[2]
        } else {
            run.end.saturating_sub(all.start)
        };
        while at < end {
            let (origin, left) = (self.place(at), end - at);
            let in_slice = left.min(slice - at % slice);
            let (extent, bytes) = match origin {
                [0, 0, _] if left >= slice => {
                    ([row, slice / row, left / slice], left / slice * slice)
                }
                [0, _, _] if in_slice >= row => ([row, in_slice / row, 1], in_slice / row * row),
                [x, _, _] => ([in_slice.min(row - x), 1, 1], in_slice.min(row - x)),
            };
            self.copy(cuda, stream, origin, extent)?;
            at += bytes;
        }
        Ok(())
    }

    /// Copies every pixel that a box of bytes touches. The box may reach into the padding.
    fn copy(
        &self,
        cuda: &Current,
        stream: CudaHandle,
        mut origin: [u64; 3],
        extent: [u64; 3],
    ) -> Result<()> {
        let (size, pixel, [_, row, slice]) =
            (self.extent(), self.image.pixel_bytes(), self.steps());
        let mut end: [u64; 3] =
            std::array::from_fn(|axis| size[axis].min(origin[axis] + extent[axis]));
        (origin[0], end[0]) = (origin[0] / pixel * pixel, end[0].next_multiple_of(pixel));
        let mut extent: [u64; 3] =
            std::array::from_fn(|axis| end[axis].saturating_sub(origin[axis]));
        if extent.contains(&0) {
            return Ok(());
        }
        let start = self.image.pixels.address + self.offset(origin);
        let mut slice = slice;
        if self.image.kind == ImageKind::Dim1Array {
            (origin, extent, slice) = ([origin[0], 0, origin[1]], [extent[0], 1, extent[1]], row);
        }
        // CUDA counts the distance between slices in rows.
        let depth = if slice.is_multiple_of(row) { extent[2] } else { 1 };
        for z in (0..extent[2]).step_by(depth as usize) {
            let from = CopySide {
                memory_type: cuda::MEMORY_DEVICE,
                device: start + z * slice,
                row_pitch: row,
                rows_per_slice: slice / row,
                ..CopySide::default()
            };
            let origin = [origin[0], origin[1], origin[2] + z];
            let to = CopySide {
                origin,
                memory_type: MEMORY_ARRAY,
                array: self.array,
                ..CopySide::default()
            };
            let copy = Copy3d { from, to, extent: [extent[0], extent[1], depth] };
            // SAFETY: the box lies in both copies of the image.
            unsafe { call!(cuda, cuMemcpy3DAsync_v2(&copy, stream)) }?;
        }
        Ok(())
    }
}
