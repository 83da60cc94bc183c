//! Images and samplers.

use super::{Pitched, ZeContext, ZeDevice, ZeHandle, chain_if, typed};
use crate::Result;
use level_zero_sys::zeolite::{ze_zeolite_image_memory_desc_t, ze_zeolite_image_usage_desc_t};
use level_zero_sys::*;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

/// What a kernel takes by its handle.
pub struct Resource {
    handle: ResourceHandle,
    _context: Arc<ZeContext>,
}

enum ResourceHandle {
    Image(ZeHandle<_ze_image_handle_t>),
    Sampler(ZeHandle<_ze_sampler_handle_t>),
}

impl Resource {
    /// An image whose pixels are in `memory`.
    pub fn image(
        context: &Arc<ZeContext>,
        device: &ZeDevice,
        description: ze_image_desc_t,
        memory: Pitched,
        mut usage: ze_zeolite_image_usage_desc_t,
    ) -> Result<Self> {
        let mut memory = ze_zeolite_image_memory_desc_t {
            pNext: chain_if(true, &mut usage),
            pointer: memory.address as *mut c_void,
            rowPitch: memory.row_pitch as u64,
            slicePitch: memory.slice_pitch as u64,
            ..Default::default()
        };
        let (stype, chain) = (ZE_STRUCTURE_TYPE_IMAGE_DESC, chain_if(true, &mut memory));
        let description = ze_image_desc_t { stype, pNext: chain, ..description };
        let mut raw = null_mut();
        // SAFETY: the handles and descriptions are valid, and the memory is not touched here.
        unsafe { call!(image.pfnCreate(context.raw.0, device.raw.0, &description, &mut raw)) }?;
        Ok(Self { handle: ResourceHandle::Image(ZeHandle(raw)), _context: context.clone() })
    }

    pub fn sampler(
        context: &Arc<ZeContext>,
        device: &ZeDevice,
        addressing: ze_sampler_address_mode_t,
        filter: ze_sampler_filter_mode_t,
        normalized: bool,
    ) -> Result<Self> {
        let description = typed!(
            ze_sampler_desc_t,
            ZE_STRUCTURE_TYPE_SAMPLER_DESC,
            addressMode: addressing,
            filterMode: filter,
            isNormalized: normalized.into(),
        );
        let mut raw = null_mut();
        // SAFETY: the handles and the description are valid.
        unsafe { call!(sampler.pfnCreate(context.raw.0, device.raw.0, &description, &mut raw)) }?;
        Ok(Self { handle: ResourceHandle::Sampler(ZeHandle(raw)), _context: context.clone() })
    }

    /// The value to set a kernel's argument to.
    pub fn argument(&self) -> [u8; size_of::<usize>()] {
        match &self.handle {
            ResourceHandle::Image(raw) => raw.0.addr().to_ne_bytes(),
            ResourceHandle::Sampler(raw) => raw.0.addr().to_ne_bytes(),
        }
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. A driver with `ZE_zeolite_image_memory` lets the commands
        // that use it finish.
        let _ = unsafe {
            match &self.handle {
                ResourceHandle::Image(raw) => call!(image.pfnDestroy(raw.0)),
                ResourceHandle::Sampler(raw) => call!(sampler.pfnDestroy(raw.0)),
            }
        };
    }
}
