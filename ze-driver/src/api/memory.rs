//! Allocating memory, and asking about pointers.

use super::handle::device_handle;
use super::prelude::*;
use std::sync::atomic::Ordering;
use zeolite_process::lock;

type HostDescriptor = Descriptor<ze_host_mem_alloc_desc_t>;
type DeviceDescriptor = Descriptor<ze_device_mem_alloc_desc_t>;

pub fn reject_external(is_asked: bool) -> Result {
    ensure(!is_asked, ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION, "external memory is not supported")
        .of("pNext")
}

/// Checks a descriptor's chain, and returns whether it lifts the limit on size.
pub fn check_chain<T>(desc: &Descriptor<T>) -> Result<bool> {
    let is_external = desc.extension::<ze_external_memory_export_desc_t>().is_some()
        || desc.extension::<ze_external_memory_import_fd_t>().is_some();
    reject_external(is_external)?;
    // The extension has two names, and one flag.
    let old =
        desc.extension::<ze_relaxed_allocation_limits_exp_desc_t>().map_or(0, |own| own.flags);
    let new =
        desc.extension::<ze_relaxed_allocation_limits_ext_desc_t>().map_or(0, |own| own.flags);
    Ok((old | new) & ZE_RELAXED_ALLOCATION_LIMITS_EXT_FLAG_MAX_SIZE != 0)
}

fn check_host(desc: &HostDescriptor) -> Result<bool> {
    const EXCLUSIVE: u32 =
        ZE_HOST_MEM_ALLOC_FLAG_MEM_READ_ONLY | ZE_HOST_MEM_ALLOC_FLAG_BIAS_WRITE_COMBINED;
    check_flags(desc.flags, ZE_HOST_MEM_ALLOC_FLAG_MEM_READ_ONLY).of("desc->flags")?;
    if desc.flags & EXCLUSIVE == EXCLUSIVE {
        return Err(Error::Invalid("read-only memory cannot be write-combined")).of("desc->flags");
    }
    check_chain(desc)
}

fn check_device(desc: &DeviceDescriptor) -> Result<bool> {
    check_flags(desc.flags, ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_INITIAL_PLACEMENT).of("desc->flags")?;
    check_chain(desc)
}

/// Returns the size and the alignment.
fn check_request(
    context: &Context,
    device: Option<&'static Device>,
    size: usize,
    align: usize,
    is_unlimited: bool,
) -> Result<(u64, u64)> {
    let (size, align) = (size as u64, align.max(1) as u64);
    device.map(|device| context.check_has(device).of("hDevice")).transpose()?;
    let fits =
        users(context, &device).iter().any(|device| size <= device.info.memory.max_allocation);
    ensure(size != 0, ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "the size is zero").of("size")?;
    ensure(
        fits || is_unlimited,
        ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
        "the size is above maxMemAllocSize",
    )
    .of("size")?;
    ensure(
        align.is_power_of_two(),
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
        "the alignment is no power of two",
    )
    .of("alignment")?;
    Ok((size, align))
}

fn allocate(
    context: &Context,
    kind: MemoryKind,
    device: Option<&'static Device>,
    size: usize,
    align: usize,
    is_unlimited: bool,
) -> Result<*mut c_void> {
    let (size, align) = check_request(context, device, size, align, is_unlimited)?;
    Ok(context.allocate(kind, device, size, align)? as _)
}

pub fn zeMemAllocHost(
    context: Arc<Context>,
    desc: HostDescriptor,
    size: usize,
    align: usize,
    out: &mut *mut c_void,
) -> Result {
    let is_unlimited = check_host(&desc)?;
    *out = match desc.extension::<ze_zeolite_host_pointer_desc_t>() {
        Some(import) if size != 0 => context
            .import_host_pointer(import.pointer as u64, size as u64)
            .map(|()| import.pointer)
            .of("host_desc->pNext")?,
        _ => allocate(&context, MemoryKind::Host, None, size, align, is_unlimited)?,
    };
    Ok(())
}

pub fn zeMemAllocDevice(
    context: Arc<Context>,
    mut desc: DeviceDescriptor,
    size: usize,
    align: usize,
    device: &'static Device,
    out: &mut *mut c_void,
) -> Result {
    let is_unlimited = check_device(&desc)?;
    *out = match desc.output::<ze_zeolite_host_view_desc_t>() {
        Some(view) => {
            let (size, align) = check_request(&context, Some(device), size, align, is_unlimited)?;
            let (address, alias) = context.allocate_with_host_view(device, size, align)?;
            view.alias = alias as _;
            address as _
        }
        None => allocate(&context, MemoryKind::Device, Some(device), size, align, is_unlimited)?,
    };
    Ok(())
}

pub fn zeMemAllocShared(
    context: Arc<Context>,
    device_desc: DeviceDescriptor,
    host_desc: HostDescriptor,
    size: usize,
    align: usize,
    device: Option<&'static Device>,
    out: &mut *mut c_void,
) -> Result {
    let is_unlimited = check_device(&device_desc)? | check_host(&host_desc)?;
    *out = allocate(&context, MemoryKind::Shared, device, size, align, is_unlimited)?;
    Ok(())
}

pub fn zeMemFree(context: Arc<Context>, Address(address): Address) -> Result {
    context.free(address, FreePolicy::Defer).of("ptr")
}

pub fn zeMemFreeExt(
    context: Arc<Context>,
    desc: &ze_memory_free_ext_desc_t,
    Address(address): Address,
) -> Result {
    check_flags(desc.freePolicy, ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE)
        .of("pMemFreeDesc->freePolicy")?;
    let blocks = desc.freePolicy & ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE != 0;
    context.free(address, if blocks { FreePolicy::Block } else { FreePolicy::Defer }).of("ptr")
}

pub fn zeMemGetAllocProperties(
    context: Arc<Context>,
    Address(address): Address,
    mut out: Properties<ze_memory_allocation_properties_t>,
    device: Option<&mut ze_device_handle_t>,
) -> Result {
    reject_external(out.extension::<ze_external_memory_export_fd_t>().is_some())?;
    let found = context.find(address);
    out.set(found.as_ref().map_or_else(Default::default, |allocation| {
        ze_memory_allocation_properties_t {
            type_: match allocation.kind {
                MemoryKind::Host => ZE_MEMORY_TYPE_HOST,
                MemoryKind::Device => ZE_MEMORY_TYPE_DEVICE,
                MemoryKind::Shared => ZE_MEMORY_TYPE_SHARED,
            },
            id: allocation.id,
            pageSize: PAGE_BYTES,
            ..Default::default()
        }
    }));
    store(device, found.and_then(|found| found.device).map_or(std::ptr::null_mut(), device_handle));
    Ok(())
}

pub fn find(context: &Context, Address(address): Address) -> Result<Arc<Allocation>> {
    context
        .find(address)
        .ok_or(Error::Invalid("the pointer is in no allocation of this context"))
        .of("ptr")
}

pub fn zeMemGetAddressRange(
    context: Arc<Context>,
    address: Address,
    base: Option<&mut *mut c_void>,
    size: Option<&mut usize>,
) -> Result {
    let not_found = |error| ApiError { code: ZE_RESULT_ERROR_ADDRESS_NOT_FOUND, ..error };
    let allocation = find(&context, address).map_err(not_found)?;
    store(base, allocation.address as _);
    store(size, allocation.size as usize);
    Ok(())
}

fn users<'a>(context: &'a Context, device: &'a Option<&'static Device>) -> &'a [&'static Device] {
    device.as_ref().map_or(&context.devices[..], std::slice::from_ref)
}

/// `None` for the application's own memory, if all of `users` can reach that.
fn find_shared(
    context: &Context,
    users: &[&Device],
    address: Address,
) -> Result<Option<Arc<Allocation>>> {
    if users.iter().all(|device| device.info.memory.reaches_all_host_memory) {
        return Ok(context.find(address.0));
    }
    find(context, address).map(Some)
}

/// Atomics need no help from the driver, so the attribute changes nothing.
/// It is only checked, and kept to be given back.
pub fn zeMemSetAtomicAccessAttributeExp(
    context: Arc<Context>,
    device: Option<&'static Device>,
    address: Address,
    size: usize,
    attribute: ze_memory_atomic_attr_exp_flags_t,
) -> Result {
    check_flags(attribute, ZE_MEMORY_ATOMIC_ATTR_EXP_FLAG_SYSTEM_ATOMICS).of("attribute")?;
    let users = users(&context, &device);
    ensure(
        attribute & ZE_MEMORY_ATOMIC_ATTR_EXP_FLAG_SYSTEM_ATOMICS == 0
            || users.iter().all(|device| device.info.memory.atomic_with_host),
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the device's atomics are not atomic to the host",
    )
    .of("attr")?;
    let range = address.0..address.0.saturating_add(size as u64);
    match find_shared(&context, users, address)? {
        Some(allocation) => allocation.atomic_attribute.store(attribute, Ordering::Relaxed),
        None if range.is_empty() => {}
        None => lock(&context.system_atomic_attributes).insert(range, attribute),
    }
    Ok(())
}

pub fn zeMemGetAtomicAccessAttributeExp(
    context: Arc<Context>,
    device: Option<&'static Device>,
    address: Address,
    _: usize,
    out: &mut ze_memory_atomic_attr_exp_flags_t,
) -> Result {
    let start = address.0;
    *out = match find_shared(&context, users(&context, &device), address)? {
        Some(allocation) => allocation.atomic_attribute.load(Ordering::Relaxed),
        None => lock(&context.system_atomic_attributes).get(&start).copied().unwrap_or(0),
    };
    Ok(())
}
