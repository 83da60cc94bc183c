//! Contexts and their memory.

use super::{ZeDevice, ZeDriver, ZeHandle, chain_if, typed};
use crate::Result;
use level_zero_sys::zeolite::{ze_zeolite_host_pointer_desc_t, ze_zeolite_host_view_desc_t};
use level_zero_sys::*;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

pub struct ZeContext {
    pub(super) raw: ZeHandle<_ze_context_handle_t>,
    pub driver: &'static ZeDriver,
}

#[derive(Clone, Copy)]
pub enum Placement<'a> {
    Host,
    Device(&'a ZeDevice),
    Shared(Option<&'a ZeDevice>),
    /// The application's own memory at this address.
    Imported(usize),
}

pub struct ZeAllocation {
    context: Arc<ZeContext>,
    pub address: usize,
}

impl ZeContext {
    pub fn new<'a>(
        driver: &'static ZeDriver,
        devices: impl Iterator<Item = &'a ZeDevice>,
    ) -> Result<Arc<Self>> {
        let description = typed!(ze_context_desc_t, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
        let mut handles: Vec<_> = devices.map(|device| device.raw.0).collect();
        let (count, handles, mut raw) = (handles.len() as u32, handles.as_mut_ptr(), null_mut());
        // SAFETY: the handles and the description are valid, and the array has `count` items.
        unsafe {
            call!(context.pfnCreateEx(driver.raw.0, &description, count, handles, &mut raw))
        }?;
        Ok(Arc::new(Self { raw: ZeHandle(raw), driver }))
    }

    pub fn allocate(
        self: &Arc<Self>,
        place: Placement,
        size: usize,
        align: usize,
    ) -> Result<ZeAllocation> {
        let mut import = ze_zeolite_host_pointer_desc_t::default();
        if let Placement::Imported(address) = place {
            import.pointer = address as *mut c_void;
        }
        let mut host = typed!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
        host.pNext = chain_if(!import.pointer.is_null(), &mut import);
        let device = typed!(ze_device_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
        let (context, mut pointer) = (self.raw.0, null_mut());
        // SAFETY: the handles and descriptions are valid, and imported memory is not touched here.
        unsafe {
            match place {
                Placement::Host | Placement::Imported(_) => {
                    call!(memory.pfnAllocHost(context, &host, size, align, &mut pointer))
                }
                Placement::Device(owner) => {
                    let owner = owner.raw.0;
                    call!(memory.pfnAllocDevice(context, &device, size, align, owner, &mut pointer))
                }
                Placement::Shared(owner) => {
                    let (owner, out) =
                        (owner.map_or(null_mut(), |owner| owner.raw.0), &mut pointer);
                    call!(memory.pfnAllocShared(context, &device, &host, size, align, owner, out))
                }
            }
        }?;
        Ok(ZeAllocation { context: self.clone(), address: pointer as usize })
    }

    /// Device memory at whose addresses the host has pages of its own, and the alias of those.
    pub fn allocate_with_host_view(
        self: &Arc<Self>,
        owner: &ZeDevice,
        size: usize,
        align: usize,
    ) -> Result<(ZeAllocation, usize)> {
        let mut view = ze_zeolite_host_view_desc_t::default();
        let mut device =
            typed!(ze_device_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
        device.pNext = chain_if(true, &mut view);
        let (context, owner, mut pointer) = (self.raw.0, owner.raw.0, null_mut());
        // SAFETY: the handles and the descriptions are valid.
        unsafe {
            call!(memory.pfnAllocDevice(context, &device, size, align, owner, &mut pointer))
        }?;
        Ok((ZeAllocation { context: self.clone(), address: pointer as usize }, view.alias as usize))
    }
}

impl Drop for ZeContext {
    fn drop(&mut self) {
        // SAFETY: all that was made in the context held a reference to it.
        let _ = unsafe { call!(context.pfnDestroy(self.raw.0)) };
    }
}

impl Drop for ZeAllocation {
    fn drop(&mut self) {
        // SAFETY: the address came from this context, and `core` waits for the commands that use it.
        let _ = unsafe { call!(memory.pfnFree(self.context.raw.0, self.address as *mut c_void)) };
    }
}
