//! The platform.

use super::prelude::*;
use super::query::NameVersion;
use crate::core::Platform;

pub const PROFILE: &str = "FULL_PROFILE";
pub const VERSION: &str = concat!("OpenCL 3.0 Zeolite ", env!("CARGO_PKG_VERSION"));
pub const NUMERIC_VERSION: cl_version = make_version(3, 0, 0);

fn own_name() -> &'static str {
    if zeolite_settings::get().as_intel { "Intel(R) OpenCL Graphics (Zeolite)" } else { "Zeolite" }
}

/// Programs take a hardware maker's name to mean that maker's compiler and extensions.
pub fn vendor() -> &'static str {
    if zeolite_settings::get().as_intel { "Intel(R) Corporation" } else { "Zeolite" }
}

pub fn get_platform_ids(
    capacity: cl_uint,
    platforms: Out<cl_platform_id>,
    count: Out<cl_uint>,
) -> Result<()> {
    check_room(capacity, platforms, count)?;
    platforms.set(Platform::get().header.raw());
    count.set(1);
    Ok(())
}

/// The rule of the calls that return a list of handles, its length or both.
pub fn check_room<T>(capacity: cl_uint, items: Out<T>, count: Out<cl_uint>) -> Result<()> {
    ensure!(
        if items.is_null() { !count.is_null() } else { capacity > 0 },
        CL_INVALID_VALUE,
        "num_entries",
        "it is zero with a list to fill, or there is no place for either result"
    )
}

pub fn get_platform_info(
    platform: cl_platform_id,
    name: cl_platform_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let platform = Platform::lookup(platform)?;
    let reply = match name {
        CL_PLATFORM_NAME => answer(own_name()),
        CL_PLATFORM_VENDOR => answer(vendor()),
        CL_PLATFORM_PROFILE => answer(PROFILE),
        CL_PLATFORM_VERSION => answer(VERSION),
        CL_PLATFORM_NUMERIC_VERSION => answer(NUMERIC_VERSION),
        CL_PLATFORM_EXTENSIONS => answer(&*platform.extensions().join(" ")),
        CL_PLATFORM_EXTENSIONS_WITH_VERSION => extensions_with_versions(&platform.extensions()),
        CL_PLATFORM_HOST_TIMER_RESOLUTION => answer::<cl_ulong>(1),
        CL_PLATFORM_ICD_SUFFIX_KHR => answer("ZEOLITE"),
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}

pub fn extensions_with_versions(names: &[&str]) -> Answer {
    let version = |name| match name {
        "cl_khr_command_buffer" => super::command_buffer::REVISION,
        "cl_khr_integer_dot_product" => make_version(2, 0, 0),
        _ => make_version(1, 0, 0),
    };
    Answer::list(names.iter().map(|&name| NameVersion(name, version(name))))
}

/// No compiler is ever loaded into the application.
pub fn unload_compiler() -> Result<()> {
    Ok(())
}

pub fn unload_platform_compiler(platform: cl_platform_id) -> Result<()> {
    ensure!(!platform.is_null(), CL_INVALID_PLATFORM, "platform", "it is null")?;
    Platform::lookup(platform).map(drop)
}
