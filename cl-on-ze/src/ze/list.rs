//! In-order command lists.

use super::{NdRange, ZeContext, ZeDevice, ZeEvent, ZeHandle, ZeKernel, typed};
use crate::Result;
use level_zero_sys::*;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

/// Commands start as they are appended, unless the list is a recording. One thread appends at a
/// time, while any may synchronise.
///
/// Addresses are the application's, checked as far as OpenCL allows, or those of allocations that
/// `core` keeps until the command has run.
pub struct ZeCommandList {
    raw: ZeHandle<_ze_command_list_handle_t>,
    is_immediate: bool,
    _context: Arc<ZeContext>,
}

/// The first byte of a box, and the distances between its rows and slices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pitched {
    pub address: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

fn handle(signal: Option<&ZeEvent>) -> ze_event_handle_t {
    signal.map_or(null_mut(), |signal| signal.raw.0)
}

impl ZeCommandList {
    pub fn new(context: &Arc<ZeContext>, device: &ZeDevice) -> Result<Self> {
        let (first, count) =
            device.units.as_ref().map_or((0, 0), |own| (own.start, own.end - own.start));
        let mut units =
            zeolite::ze_zeolite_compute_units_desc_t { first, count, ..Default::default() };
        let description = typed!(
            ze_command_queue_desc_t,
            ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            pNext: super::chain_if(count != 0, &mut units),
            ordinal: device.compute_group,
            flags: ZE_COMMAND_QUEUE_FLAG_IN_ORDER,
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        );
        let mut raw = null_mut();
        // SAFETY: the handles and the description are valid.
        unsafe {
            call!(list.pfnCreateImmediate(context.raw.0, device.raw.0, &description, &mut raw))
        }?;
        Ok(Self { raw: ZeHandle(raw), is_immediate: true, _context: context.clone() })
    }

    /// A list that is closed and then run by others. It must outlive each such run.
    pub fn recording(context: &Arc<ZeContext>, device: &ZeDevice) -> Result<Self> {
        let description = typed!(
            ze_command_list_desc_t,
            ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
            commandQueueGroupOrdinal: device.compute_group,
            flags: ZE_COMMAND_LIST_FLAG_IN_ORDER,
        );
        let mut raw = null_mut();
        // SAFETY: the handles and the description are valid.
        unsafe { call!(list.pfnCreate(context.raw.0, device.raw.0, &description, &mut raw)) }?;
        Ok(Self { raw: ZeHandle(raw), is_immediate: false, _context: context.clone() })
    }

    pub fn close(&self) -> Result<()> {
        // SAFETY: the handle is valid.
        unsafe { call!(list.pfnClose(self.raw.0)) }
    }

    pub fn execute(&self, recording: &Self, done: Option<&ZeEvent>) -> Result<()> {
        let (list, mut recording, done) = (self.raw.0, recording.raw.0, handle(done));
        // SAFETY: the handles are valid, and the array has one item.
        unsafe {
            call!(list_exp.pfnImmediateAppendCommandListsExp(
                list,
                1,
                &mut recording,
                done,
                0,
                null_mut()
            ))
        }
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is valid.
        unsafe { call!(list.pfnHostSynchronize(self.raw.0, u64::MAX)) }
    }

    pub fn wait_for(&self, signal: &ZeEvent) -> Result<()> {
        // SAFETY: the handles are valid, and the array has one item.
        unsafe { call!(list.pfnAppendWaitOnEvents(self.raw.0, 1, &mut handle(Some(signal)))) }
    }

    pub fn mark(&self, done: Option<&ZeEvent>) -> Result<()> {
        let Some(done) = done else { return Ok(()) };
        // SAFETY: the handles are valid.
        unsafe { call!(list.pfnAppendBarrier(self.raw.0, done.raw.0, 0, null_mut())) }
    }

    pub fn copy(&self, to: usize, from: usize, size: usize, done: Option<&ZeEvent>) -> Result<()> {
        if to == from || size == 0 {
            return self.mark(done);
        }
        let (to, from, done) = (to as *mut c_void, from as *const c_void, handle(done));
        // SAFETY: the handles are valid; for the addresses, see the type.
        unsafe { call!(list.pfnAppendMemoryCopy(self.raw.0, to, from, size, done, 0, null_mut())) }
    }

    /// `extent` is bytes per row, rows per slice, and slices.
    pub fn copy_box(
        &self,
        to: Pitched,
        from: Pitched,
        extent: [usize; 3],
        done: Option<&ZeEvent>,
    ) -> Result<()> {
        if to == from {
            return self.mark(done);
        }
        let sizes = [to.row_pitch, to.slice_pitch, from.row_pitch, from.slice_pitch];
        if sizes.iter().chain(&extent).any(|&size| u32::try_from(size).is_err()) {
            // Too large for Level Zero's regions.
            for (slice, row) in (0..extent[2]).flat_map(|z| (0..extent[1]).map(move |y| (z, y))) {
                let start = |p: Pitched| p.address + slice * p.slice_pitch + row * p.row_pitch;
                self.copy(start(to), start(from), extent[0], None)?;
            }
            return self.mark(done);
        }
        let [to_row, to_slice, from_row, from_slice] = sizes.map(|size| size as u32);
        let [width, height, depth] = extent.map(|size| size as u32);
        let region = ze_copy_region_t { width, height, depth, ..Default::default() };
        // SAFETY: the handles are valid; for the addresses, see the type.
        unsafe {
            call!(list.pfnAppendMemoryCopyRegion(
                self.raw.0,
                to.address as *mut c_void,
                &region,
                to_row,
                to_slice,
                from.address as *const c_void,
                &region,
                from_row,
                from_slice,
                handle(done),
                0,
                null_mut(),
            ))
        }
    }

    pub fn fill(
        &self,
        to: usize,
        size: usize,
        pattern: &[u8],
        done: Option<&ZeEvent>,
    ) -> Result<()> {
        if size == 0 {
            return self.mark(done);
        }
        let (list, to, done) = (self.raw.0, to as *mut c_void, handle(done));
        let (start, length) = (pattern.as_ptr().cast(), pattern.len());
        // SAFETY: the handles are valid and the driver copies the pattern; for `to`, see the type.
        unsafe {
            call!(list.pfnAppendMemoryFill(list, to, start, length, size, done, 0, null_mut()))
        }
    }

    /// Fills the first row, then doubles what is filled along each axis.
    pub fn fill_box(
        &self,
        to: Pitched,
        extent: [usize; 3],
        pattern: &[u8],
        done: Option<&ZeEvent>,
    ) -> Result<()> {
        self.fill(to.address, extent[0], pattern, None)?;
        let mut filled = [extent[0], 1, 1];
        for (axis, pitch) in [(1, to.row_pitch), (2, to.slice_pitch)] {
            while filled[axis] < extent[axis] {
                let mut more = filled;
                more[axis] = filled[axis].min(extent[axis] - filled[axis]);
                let next = Pitched { address: to.address + filled[axis] * pitch, ..to };
                self.copy_box(next, to, more, None)?;
                filled[axis] += more[axis];
            }
        }
        self.mark(done)
    }

    pub fn launch(
        &self,
        kernel: &mut ZeKernel,
        range: &NdRange,
        done: Option<&ZeEvent>,
    ) -> Result<()> {
        let groups = kernel.set_range(range)?;
        let (list, kernel) = (self.raw.0, kernel.raw.0);
        // SAFETY: the handles are valid, and the driver copies the kernel's arguments.
        unsafe {
            call!(list.pfnAppendLaunchKernel(list, kernel, &groups, handle(done), 0, null_mut()))
        }
    }
}

impl Drop for ZeCommandList {
    fn drop(&mut self) {
        if self.is_immediate {
            let _ = self.synchronize();
        }
        // SAFETY: the list is idle, and ours alone.
        let _ = unsafe { call!(list.pfnDestroy(self.raw.0)) };
    }
}
