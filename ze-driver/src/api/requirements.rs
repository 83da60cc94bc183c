//! What a module or graph needs of the device and driver, for clients that store their binaries.

use super::driver::VERSION;
use super::prelude::*;

const KEY: &CStr = c"ZEOLITE.L0";

fn requirements(device: &Device) -> String {
    format!("{} {VERSION} {:?}", KEY.to_string_lossy(), device.info.target)
}

pub fn zeDeviceGetRuntimeRequirementsKey(_: &'static Device, out: &mut *const c_char) -> Result {
    *out = KEY.as_ptr();
    Ok(())
}

pub fn zeDeviceGetRuntimeRequirements(
    device: &'static Device,
    object: Chain,
    size: &mut usize,
    out: OutArray<c_char>,
) -> Result {
    let desc = object.links().next().ok_or(ApiError::NULL_POINTER).of("pObjDesc")?;
    let user = if let Some(module) = desc.read::<ze_runtime_requirements_module_desc_t>() {
        Module::find(module.requirementsSrc).of("pObjDesc")?.device
    } else if let Some(graph) = desc.read::<ze_runtime_requirements_graph_desc_t>() {
        Graph::find(graph.requirementsSrc).of("pObjDesc")?.device().unwrap_or(device)
    } else {
        return Err(Error::Invalid("it describes neither a module nor a graph")).of("pObjDesc");
    };
    let text = requirements(user);
    let fits = out.is_null() || *size > text.len();
    ensure(fits, ZE_RESULT_ERROR_INVALID_NULL_POINTER, "the text does not fit").of("pSize")?;
    out.answer_text(size, &text);
    Ok(())
}

/// A binary from another version or device holds its SPIR-V, so it loads but is built again.
pub fn zeDeviceValidateRuntimeRequirements(
    device: &'static Device,
    text: &CStr,
    out: &mut ze_validate_runtime_requirements_output_t,
) -> Result {
    let text = text.to_bytes();
    out.result = if text == requirements(device).as_bytes() {
        ZE_VALIDATE_RUNTIME_REQUIREMENTS_RESULT_REQUIREMENTS_MET
    } else if text.strip_prefix(KEY.to_bytes()).is_some_and(|rest| rest.starts_with(b" ")) {
        ZE_VALIDATE_RUNTIME_REQUIREMENTS_RESULT_REQUIREMENTS_MET_RECOMPILATION_ADVISABLE
    } else {
        ZE_VALIDATE_RUNTIME_REQUIREMENTS_RESULT_NOT_APPLICABLE
    };
    Ok(())
}
