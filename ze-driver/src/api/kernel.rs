//! Kernels.

use super::entry::FromC;
use super::prelude::*;
use crate::core::checks::DeclaredBounds;
use zeolite_abi::{ArgumentKind, HandleKind, Signature};

pub fn zeKernelCreate(
    module: Arc<Module>,
    desc: &ze_kernel_desc_t,
    out: &mut Handle<Kernel>,
) -> Result {
    // SAFETY: the name is null or a C string.
    let name = unsafe { <&CStr>::from_c(desc.pKernelName) }.of("desc->pKernelName")?;
    check_flags(desc.flags, ZE_KERNEL_FLAG_EXPLICIT_RESIDENCY).of("desc->flags")?;
    *out = Kernel::new(&module, &name.to_string_lossy())?.publish()?;
    Ok(())
}

pub fn zeKernelDestroy(kernel: Handle<Kernel>) -> Result {
    Kernel::destroy(kernel).map(drop)
}

pub fn zeKernelSetArgumentValue(
    kernel: Arc<Kernel>,
    index: u32,
    size: usize,
    value: Array<u8>,
) -> Result {
    set_argument(&kernel, index, size, value)
}

pub fn set_argument(kernel: &Kernel, index: u32, size: usize, value: Array<u8>) -> Result {
    let arguments = &kernel.loaded.signature().arguments;
    if let Some(kind) = arguments.get(index as usize).and_then(|argument| argument.handle) {
        return super::image::set_argument(kernel, index, kind, size, value);
    }
    Ok(kernel.set_argument(index, size, || value.optional(size))?)
}

pub fn zeKernelSetGroupSize(kernel: Arc<Kernel>, x: u32, y: u32, z: u32) -> Result {
    kernel.set_group_size([x, y, z]).of("groupSize")
}

pub fn zeKernelSetGlobalOffsetExp(kernel: Arc<Kernel>, x: u32, y: u32, z: u32) -> Result {
    kernel.set_offset([x, y, z].map(u64::from));
    Ok(())
}

/// The hints mean nothing to our devices, but the chain carries the range.
pub fn zeKernelSchedulingHintExp(
    kernel: Arc<Kernel>,
    mut desc: Properties<ze_scheduling_hint_exp_desc_t>,
) -> Result {
    if let Some(given) = desc.extension::<ze_zeolite_kernel_bounds_desc_t>() {
        let bounds = DeclaredBounds { size: given.size, is_read_only: given.readOnly != 0 };
        return kernel.declare_bounds(given.argument, bounds).of("pHint");
    }
    let buffers = desc.extension::<ze_zeolite_kernel_buffers_desc_t>().map(|given| given.arguments);
    buffers.into_iter().for_each(|mask| kernel.set_buffer_arguments(mask));
    let Some(&mut given) = desc.extension::<ze_zeolite_kernel_range_desc_t>() else {
        let unsupported = Error::Unsupported("choosing how threads are scheduled");
        return buffers.map(drop).ok_or(unsupported).of("pHint");
    };
    let dimensions = given.dimensions;
    ensure(
        matches!(dimensions, 1..=3),
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "a range has 1 to 3 dimensions",
    )
    .of("pHint")?;
    let range = Range { dimensions, size: given.globalSize, offset: given.globalOffset };
    kernel.set_range(range, Some(given.groupSize).filter(|&size| size != [0; 3])).of("pHint")
}

pub fn zeKernelSuggestGroupSize(
    kernel: Arc<Kernel>,
    width: u32,
    height: u32,
    depth: u32,
    x: &mut u32,
    y: &mut u32,
    z: &mut u32,
) -> Result {
    let size = [width, height, depth].map(u64::from);
    ensure(!size.contains(&0), ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION, "the grid is empty")
        .of("globalSize")?;
    [*x, *y, *z] = kernel.loaded.suggest_group_size(size);
    Ok(())
}

pub fn zeKernelSuggestMaxCooperativeGroupCount(kernel: Arc<Kernel>, out: &mut u32) -> Result {
    *out = kernel.max_cooperative_groups();
    Ok(())
}

/// Only a preference, and no device of ours has the choice.
pub fn zeKernelSetCacheConfig(_: Arc<Kernel>, flags: ze_cache_config_flags_t) -> Result {
    check_flags(flags, ZE_CACHE_CONFIG_FLAG_LARGE_DATA).of("flags")
}

pub fn zeKernelSetIndirectAccess(
    kernel: Arc<Kernel>,
    flags: ze_kernel_indirect_access_flags_t,
) -> Result {
    check_flags(flags, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED).of("flags")?;
    kernel.set_indirect_access(flags);
    Ok(())
}

pub fn zeKernelGetIndirectAccess(
    kernel: Arc<Kernel>,
    out: &mut ze_kernel_indirect_access_flags_t,
) -> Result {
    *out = kernel.indirect_access();
    Ok(())
}

pub fn zeKernelGetName(kernel: Arc<Kernel>, size: &mut usize, out: OutArray<c_char>) -> Result {
    out.answer_text(size, &kernel.loaded.signature().name);
    Ok(())
}

fn attributes(signature: &Signature) -> String {
    let sizes = |name, [x, y, z]: [u32; 3]| format!("{name}({x},{y},{z})");
    let all = [
        signature.required_group_size.map(|size| sizes("reqd_work_group_size", size)),
        signature.group_size_hint.map(|size| sizes("work_group_size_hint", size)),
        signature.vector_type_hint.as_ref().map(|name| format!("vec_type_hint({name})")),
        signature.required_sub_group_size.map(|size| format!("intel_reqd_sub_group_size({size})")),
    ];
    all.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// The string goes to the client's buffer at `*buffer`.
pub fn zeKernelGetSourceAttributes(
    kernel: Arc<Kernel>,
    size: &mut u32,
    buffer: Option<&mut *mut c_char>,
) -> Result {
    // SAFETY: the buffer is null or has `size` bytes.
    let out = unsafe { OutArray::from_c(buffer.map_or(std::ptr::null_mut(), |buffer| *buffer))? };
    let mut wide_size = *size as usize;
    out.answer_text(&mut wide_size, &attributes(kernel.loaded.signature()));
    *size = wide_size as u32;
    Ok(())
}

pub fn zeKernelGetProperties(
    kernel: Arc<Kernel>,
    mut out: Properties<ze_kernel_properties_t>,
) -> Result {
    let (loaded, signature) = (&kernel.loaded, kernel.loaded.signature());
    let [x, y, z] = signature.required_group_size.unwrap_or_default();
    out.set(ze_kernel_properties_t {
        numKernelArgs: signature.arguments.len() as u32,
        requiredGroupSizeX: x,
        requiredGroupSizeY: y,
        requiredGroupSizeZ: z,
        requiredSubgroupSize: signature.required_sub_group_size.unwrap_or(0),
        maxSubgroupSize: loaded.sub_group_size,
        maxNumSubgroups: loaded.max_group_size.div_ceil(loaded.sub_group_size.max(1)),
        localMemSize: kernel.local_bytes().try_into().unwrap_or(u32::MAX),
        privateMemSize: loaded.private_bytes,
        ..Default::default()
    });
    if let Some(preferred) = out.extension::<ze_kernel_preferred_group_size_properties_t>() {
        preferred.preferredMultiple = loaded.sub_group_size;
    }
    if let Some(max) = out.extension::<ze_kernel_max_group_size_properties_ext_t>() {
        max.maxGroupSize = loaded.max_group_size;
    }
    if let Some(query) = out.extension::<ze_zeolite_kernel_arguments_t>() {
        let arguments = signature.arguments.iter().zip(&loaded.argument_names);
        let arguments: Vec<_> =
            arguments.map(|(argument, name)| describe(argument, name, loaded.is_native)).collect();
        // SAFETY: the extension says that the array has `count` places.
        unsafe { OutArray::from_c(query.pArguments)? }.fill(query.count as usize, &arguments);
        query.count = arguments.len() as u32;
    }
    Ok(())
}

fn describe(
    argument: &zeolite_abi::Argument,
    name: &CStr,
    is_native: bool,
) -> ze_zeolite_argument_t {
    let kind = match argument.kind {
        _ if argument.is_image() => ZE_ZEOLITE_ARGUMENT_KIND_IMAGE,
        _ if argument.handle == Some(HandleKind::Sampler) => ZE_ZEOLITE_ARGUMENT_KIND_SAMPLER,
        ArgumentKind::Value => ZE_ZEOLITE_ARGUMENT_KIND_VALUE,
        ArgumentKind::Global => ZE_ZEOLITE_ARGUMENT_KIND_GLOBAL,
        ArgumentKind::Constant => ZE_ZEOLITE_ARGUMENT_KIND_CONSTANT,
        ArgumentKind::Local => ZE_ZEOLITE_ARGUMENT_KIND_LOCAL,
    };
    let size = if is_native && argument.kind == ArgumentKind::Value { 0 } else { argument.size };
    ze_zeolite_argument_t { kind, size, pName: name.as_ptr() }
}
