//! Virtual and physical memory.

use super::entry::FromC;
use super::prelude::*;

fn check_pages(start: u64, size: usize) -> Result<u64> {
    let size = size as u64;
    let is_whole = size != 0 && size.is_multiple_of(PAGE_BYTES);
    ensure(
        is_whole,
        ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
        "the size is not a positive number of pages",
    )
    .of("size")?;
    let is_aligned = start.is_multiple_of(PAGE_BYTES);
    ensure(
        is_aligned,
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
        "the start is not at a page boundary",
    )
    .of("ptr")?;
    Ok(size)
}

fn access(attribute: ze_memory_access_attribute_t) -> Result<PageAccess> {
    check_enum(attribute, ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY).of("access")?;
    Ok(match attribute {
        ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE => PageAccess::ReadWrite,
        ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY => PageAccess::Read,
        _ => PageAccess::None,
    })
}

pub fn zeVirtualMemQueryPageSize(
    context: Arc<Context>,
    device: &'static Device,
    size: usize,
    out: &mut usize,
) -> Result {
    ensure(size != 0, ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "the size is zero").of("size")?;
    *out = context.page_bytes_of(device)? as usize;
    Ok(())
}

pub fn zeVirtualMemReserve(
    context: Arc<Context>,
    hint: *const c_void,
    size: usize,
    out: &mut *mut c_void,
) -> Result {
    *out = context.reserve(hint as u64, check_pages(0, size)?)? as _;
    Ok(())
}

pub fn zeVirtualMemFree(context: Arc<Context>, Address(start): Address, size: usize) -> Result {
    context.free_reservation(start, check_pages(start, size)?).of("ptr")
}

pub fn zeVirtualMemMap(
    context: Arc<Context>,
    Address(start): Address,
    size: usize,
    memory: Arc<PhysicalMemory>,
    offset: usize,
    attribute: ze_memory_access_attribute_t,
) -> Result {
    let (access, offset) = (access(attribute)?, offset as u64);
    check_pages(offset, size)?;
    context.map(start, check_pages(start, size)?, &memory, offset, access).of("ptr")
}

pub fn zeVirtualMemUnmap(context: Arc<Context>, Address(start): Address, size: usize) -> Result {
    context.unmap(start, check_pages(start, size)?).of("ptr")
}

pub fn zeVirtualMemSetAccessAttribute(
    context: Arc<Context>,
    Address(start): Address,
    size: usize,
    attribute: ze_memory_access_attribute_t,
) -> Result {
    context.set_access(start, check_pages(start, size)?, access(attribute)?).of("ptr")
}

pub fn zeVirtualMemGetAccessAttribute(
    context: Arc<Context>,
    Address(start): Address,
    size: usize,
    attribute: &mut ze_memory_access_attribute_t,
    alike: &mut usize,
) -> Result {
    let (access, length) = context.access(start, check_pages(start, size)?).of("ptr")?;
    *attribute = match access {
        PageAccess::None => ZE_MEMORY_ACCESS_ATTRIBUTE_NONE,
        PageAccess::Read => ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY,
        PageAccess::ReadWrite => ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE,
    };
    *alike = length as usize;
    Ok(())
}

pub fn zePhysicalMemCreate(
    context: Arc<Context>,
    device: Option<&'static Device>,
    desc: &mut ze_physical_mem_desc_t,
    out: &mut Handle<PhysicalMemory>,
) -> Result {
    // SAFETY: the descriptor's chain is as the specification says.
    super::memory::check_chain(&unsafe {
        Descriptor::<ze_physical_mem_desc_t>::from_c(&raw const *desc)?
    })?;
    check_flags(desc.flags, ZE_PHYSICAL_MEM_FLAG_ALLOCATE_ON_HOST).of("desc->flags")?;
    let (kind, device) = match device {
        _ if desc.flags == ZE_PHYSICAL_MEM_FLAG_ALLOCATE_ON_HOST => {
            (MemoryKind::Host, device.unwrap_or(context.devices[0]))
        }
        Some(device) => (MemoryKind::Device, device),
        None => {
            return Err(
                ApiError::new(ZE_RESULT_ERROR_INVALID_NULL_HANDLE, "it is null").of("hDevice")
            );
        }
    };
    context.check_has(device).of("hDevice")?;
    let size = check_pages(0, desc.size)?;
    let is_whole = size.is_multiple_of(device.page_bytes()?);
    ensure(is_whole, ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "it is not in whole pages of the device")
        .of("desc->size")?;
    *out = PhysicalMemory::new(kind, device, size).of("hDevice")?.publish()?;
    Ok(())
}

pub fn zePhysicalMemDestroy(_: Arc<Context>, memory: Handle<PhysicalMemory>) -> Result {
    PhysicalMemory::destroy(memory).map(drop)
}

pub fn zePhysicalMemGetProperties(
    _: Arc<Context>,
    memory: Arc<PhysicalMemory>,
    mut out: Properties<ze_physical_mem_properties_t>,
) -> Result {
    super::memory::reject_external(out.extension::<ze_external_memory_export_fd_t>().is_some())?;
    out.set(ze_physical_mem_properties_t {
        id: memory.id,
        size: memory.size,
        ..Default::default()
    });
    Ok(())
}
