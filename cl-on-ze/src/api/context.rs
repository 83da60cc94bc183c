//! Contexts.

use super::prelude::*;
use crate::core::{Context, Device, Platform, Reporter};
use std::ffi::{CString, c_char, c_void};
use std::fmt::LowerHex;

type Notify = extern "C" fn(*const c_char, *const c_void, usize, *mut c_void);

pub fn create_context(
    properties: In<cl_context_properties>,
    count: cl_uint,
    devices: In<cl_device_id>,
    notify: Option<Notify>,
    data: UserData,
) -> Result<cl_context> {
    let properties = check_properties(properties)?;
    let reporter = reporter(notify, data)?;
    let mut distinct = Vec::new();
    for device in devices
        .items(count as usize)
        .filter(|_| count > 0)
        .ok_or_else(|| error!(CL_INVALID_VALUE, "devices", "the list is null or empty"))?
    {
        let device = Device::lookup(device).of("devices")?;
        if !distinct.contains(&device) {
            distinct.push(device);
        }
    }
    Ok(Context::new(distinct, properties, reporter)?.publish())
}

pub fn create_context_from_type(
    properties: In<cl_context_properties>,
    types: cl_device_type,
    notify: Option<Notify>,
    data: UserData,
) -> Result<cl_context> {
    let properties = check_properties(properties)?;
    let reporter = reporter(notify, data)?;
    Ok(Context::new(Platform::get().devices_of_type(types)?, properties, reporter)?.publish())
}

/// The names and values of a property list. No name may come twice.
pub fn distinct_pairs<T: Copy + PartialEq + LowerHex>(
    list: &[T],
    code: cl_int,
) -> Result<Vec<(T, T)>> {
    let mut pairs: Vec<(T, T)> = Vec::new();
    for &[name, value] in list.as_chunks().0 {
        let is_new = pairs.iter().all(|(earlier, _)| *earlier != name);
        ensure!(is_new, code, "properties", "the property {name:#x} is given twice")?;
        pairs.push((name, value));
    }
    Ok(pairs)
}

fn check_properties(properties: In<cl_context_properties>) -> Result<Vec<cl_context_properties>> {
    let list = properties.property_list();
    for (name, value) in distinct_pairs(&list, CL_INVALID_PROPERTY)? {
        match name {
            CL_CONTEXT_PLATFORM => {
                ensure!(
                    value as cl_platform_id == Platform::get().header.raw(),
                    CL_INVALID_PLATFORM,
                    "properties",
                    "CL_CONTEXT_PLATFORM is not this platform"
                )?;
            }
            CL_CONTEXT_INTEROP_USER_SYNC => ensure!(
                matches!(value, 0 | 1),
                CL_INVALID_PROPERTY,
                "properties",
                "CL_CONTEXT_INTEROP_USER_SYNC is {value}, not a boolean"
            )?,
            _ => {
                return Err(error!(
                    CL_INVALID_PROPERTY,
                    "properties", "the property {name:#x} is not supported"
                ));
            }
        }
    }
    Ok(list)
}

pub fn check_user_data(has_callback: bool, data: UserData) -> Result<()> {
    ensure!(
        has_callback || data.is_null(),
        CL_INVALID_VALUE,
        "user_data",
        "it is given without pfn_notify"
    )
}

fn reporter(notify: Option<Notify>, data: UserData) -> Result<Option<Reporter>> {
    check_user_data(notify.is_some(), data)?;
    Ok(notify.map(|notify| -> Reporter {
        Box::new(move |text| {
            let text = CString::new(text).unwrap_or_default();
            notify(text.as_ptr(), std::ptr::null(), 0, data.get());
        })
    }))
}

pub fn get_context_info(
    context: cl_context,
    name: cl_context_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let context = Context::lookup(context)?;
    let reply = match name {
        CL_CONTEXT_REFERENCE_COUNT => answer(context.reference_count()),
        CL_CONTEXT_NUM_DEVICES => answer(context.devices.len() as cl_uint),
        CL_CONTEXT_DEVICES => Answer::list(context.devices.iter().map(|device| device.raw())),
        CL_CONTEXT_PROPERTIES => Answer::list(context.properties.iter().copied()),
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}

/// A callback that gets a handle and the application's data.
pub type HandleCallback = extern "C" fn(*mut c_void, *mut c_void);

/// Binds a destructor callback to its arguments.
pub fn destructor(
    callback: Option<HandleCallback>,
    handle: *mut c_void,
    data: UserData,
) -> Result<impl FnOnce() + Send> {
    let (callback, handle) = (
        callback.ok_or_else(|| error!(CL_INVALID_VALUE, "pfn_notify", "it is null"))?,
        handle as usize,
    );
    Ok(move || callback(handle as *mut c_void, data.get()))
}

pub fn set_context_destructor_callback(
    context: cl_context,
    callback: Option<HandleCallback>,
    data: UserData,
) -> Result<()> {
    Context::lookup(context)?.destructors.add(destructor(callback, context, data)?);
    Ok(())
}
