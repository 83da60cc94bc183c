//! The part of Sysman that clients use: who a device is, and how much of its memory is free.
//! Its driver and device handles are those of the core API.

use super::handle::{device_handle, memory_module_handle};
use super::prelude::*;
use super::{device, driver};

pub fn zesInit(flags: zes_init_flags_t) -> Result {
    check_flags(flags, ZES_INIT_FLAG_PLACEHOLDER).of("flags")?;
    driver::initialise()
}

pub fn zesDriverGetExtensionProperties(
    _: &'static Driver,
    count: &mut u32,
    out: OutArray<zes_driver_extension_properties_t>,
) -> Result {
    out.answer(count, &[]);
    Ok(())
}

pub fn zesDriverGetDeviceByUuidExp(
    driver: &'static Driver,
    uuid: zes_uuid_t,
    device: &mut zes_device_handle_t,
    is_sub_device: &mut ze_bool_t,
    sub_device: &mut u32,
) -> Result {
    let found = driver.all_devices.iter().find(|device| device.info.uuid == uuid.id);
    let found = found.ok_or(Error::Invalid("no device has this UUID")).of("uuid")?;
    let id = device::sub_device_id(found);
    *device = device_handle(found.parent().unwrap_or(found));
    (*is_sub_device, *sub_device) = (id.is_some().into(), id.unwrap_or(0));
    Ok(())
}

pub fn zesDeviceGetProperties(
    device: &'static Device,
    mut out: Properties<zes_device_properties_t>,
) -> Result {
    let unknown = fixed_text("unknown");
    let vendor = match device.info.vendor_id {
        0x8086 => fixed_text("Intel"),
        0x1002 | 0x1022 => fixed_text("AMD"),
        0x10de => fixed_text("NVIDIA"),
        _ => unknown,
    };
    out.set(zes_device_properties_t {
        core: device::properties(device, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES),
        numSubdevices: device.sub_devices().len() as u32,
        serialNumber: unknown,
        boardNumber: unknown,
        brandName: vendor,
        modelName: fixed_text(&device.info.name),
        vendorName: vendor,
        driverVersion: fixed_text(driver::VERSION),
        ..Default::default()
    });
    Ok(())
}

pub fn zesDeviceEnumMemoryModules(
    device: &'static Device,
    count: &mut u32,
    out: OutArray<zes_mem_handle_t>,
) -> Result {
    out.answer(count, &[memory_module_handle(device)]);
    Ok(())
}

/// For fans, sensors, engines and every other kind of component.
pub fn zesDeviceEnumNothing<T>(_: &'static Device, count: &mut u32, _: *mut T) -> Result {
    *count = 0;
    Ok(())
}

pub fn zesMemoryGetProperties(
    device: &'static Device,
    mut out: Properties<zes_mem_properties_t>,
) -> Result {
    let memory = &device.info.memory;
    out.set(zes_mem_properties_t {
        // The enumeration has no "unknown", and all our devices use some kind of DDR.
        type_: ZES_MEM_TYPE_DDR,
        location: if memory.is_host { ZES_MEM_LOC_SYSTEM } else { ZES_MEM_LOC_DEVICE },
        physicalSize: memory.bytes,
        busWidth: if memory.bus_bits == 0 { -1 } else { memory.bus_bits as i32 },
        numChannels: -1,
        ..Default::default()
    });
    Ok(())
}

pub fn zesMemoryGetState(device: &'static Device, mut out: Properties<zes_mem_state_t>) -> Result {
    let size = device.info.memory.bytes;
    let free = device.free_memory()?.min(size);
    out.set(zes_mem_state_t { health: ZES_MEM_HEALTH_UNKNOWN, free, size, ..Default::default() });
    Ok(())
}
