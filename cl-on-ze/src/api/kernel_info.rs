//! Querying kernels.

use super::prelude::*;
use crate::core::{Device, DeviceKernel, Kernel};
use zeolite_clc::{AccessQualifier, AddressSpace};

pub fn get_kernel_info(
    kernel: cl_kernel,
    name: cl_kernel_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let kernel = Kernel::lookup(kernel)?;
    let definition = &kernel.definition;
    let reply = match name {
        CL_KERNEL_FUNCTION_NAME => answer(&*definition.name),
        CL_KERNEL_NUM_ARGS => answer(definition.parameters.len() as cl_uint),
        CL_KERNEL_REFERENCE_COUNT => answer(kernel.reference_count()),
        CL_KERNEL_CONTEXT => answer(definition.program.context.raw()),
        CL_KERNEL_PROGRAM => answer(definition.program.raw()),
        CL_KERNEL_ATTRIBUTES => {
            answer(definition.info.as_ref().map_or("", |info| &info.attributes))
        }
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}

pub fn get_kernel_arg_info(
    kernel: cl_kernel,
    index: cl_uint,
    name: cl_kernel_arg_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let kernel = Kernel::lookup(kernel)?;
    kernel.parameter(index)?;
    let definition = &kernel.definition;
    let argument = definition.info.as_ref().and_then(|info| info.arguments.get(index as usize));
    let argument = argument.filter(|_| definition.argument_info).ok_or_else(|| {
        error!(
            CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
            "kernel", "it was not built from source with -cl-kernel-arg-info"
        )
        .into_probe()
    })?;
    let reply = match name {
        CL_KERNEL_ARG_NAME => answer(&*argument.name),
        CL_KERNEL_ARG_TYPE_NAME => answer(&*argument.type_name),
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => answer(match argument.address_space {
            AddressSpace::Private => CL_KERNEL_ARG_ADDRESS_PRIVATE,
            AddressSpace::Global => CL_KERNEL_ARG_ADDRESS_GLOBAL,
            AddressSpace::Constant => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            AddressSpace::Local => CL_KERNEL_ARG_ADDRESS_LOCAL,
        }),
        CL_KERNEL_ARG_ACCESS_QUALIFIER => answer(match argument.access {
            AccessQualifier::None => CL_KERNEL_ARG_ACCESS_NONE,
            AccessQualifier::ReadOnly => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            AccessQualifier::WriteOnly => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            AccessQualifier::ReadWrite => CL_KERNEL_ARG_ACCESS_READ_WRITE,
        }),
        CL_KERNEL_ARG_TYPE_QUALIFIER => {
            let qualifiers = [
                (argument.is_const, CL_KERNEL_ARG_TYPE_CONST),
                (argument.is_restrict, CL_KERNEL_ARG_TYPE_RESTRICT),
                (argument.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE),
                (argument.is_pipe(), CL_KERNEL_ARG_TYPE_PIPE),
            ];
            answer(
                qualifiers
                    .iter()
                    .filter(|(has, _)| *has)
                    .map(|&(_, flag)| cl_bitfield::from(flag))
                    .sum::<cl_bitfield>(),
            )
        }
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}

/// The device may be null if the kernel has only one.
fn find_target(kernel: &Kernel, device: cl_device_id) -> Result<&DeviceKernel> {
    match &kernel.definition.targets[..] {
        [only] if device.is_null() => Ok(only),
        _ => kernel
            .target(Device::lookup(device)?)
            .ok_or_else(|| error!(CL_INVALID_DEVICE, "device", "the kernel was not built for it")),
    }
}

pub fn get_kernel_work_group_info(
    kernel: cl_kernel,
    device: cl_device_id,
    name: cl_kernel_work_group_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let kernel = Kernel::lookup(kernel)?;
    let target = find_target(&kernel, device)?;
    let properties = &target.properties;
    let reply = match name {
        CL_KERNEL_WORK_GROUP_SIZE => answer(target.max_group_size() as usize),
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
            Answer::list(properties.required_group.unwrap_or_default().map(|size| size as usize))
        }
        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => answer(properties.sub_group_size as usize),
        CL_KERNEL_LOCAL_MEM_SIZE => answer(kernel.local_bytes(target)),
        CL_KERNEL_PRIVATE_MEM_SIZE => answer(cl_ulong::from(properties.private_bytes)),
        CL_KERNEL_SPILL_MEM_SIZE_INTEL => answer(cl_ulong::from(properties.spill_bytes)),
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}

#[expect(clippy::too_many_arguments, reason = "the specification's signature")]
pub fn get_kernel_sub_group_info(
    kernel: cl_kernel,
    device: cl_device_id,
    name: cl_kernel_sub_group_info,
    input_size: usize,
    input: In,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    const WORD: usize = size_of::<usize>();
    let kernel = Kernel::lookup(kernel)?;
    let target = find_target(&kernel, device)?;
    let (width, largest) =
        (target.properties.sub_group_size as usize, target.max_group_size() as usize);
    let dimensions = |bytes: usize, parameter| match bytes / WORD {
        count @ 1..=3 if bytes.is_multiple_of(WORD) => Ok(count),
        _ => Err(error!(CL_INVALID_VALUE, parameter, "{bytes} bytes are not 1 to 3 sizes")),
    };
    let sizes = || {
        let sizes = input.cast().items(dimensions(input_size, "input_value_size")?);
        sizes.ok_or_else(|| error!(CL_INVALID_VALUE, "input_value", "it is null"))
    };
    let product = || Result::Ok(sizes()?.fold(1, usize::saturating_mul));
    let width_in_group = || {
        let mut group = [1; 3];
        for (own, size) in group.iter_mut().zip(sizes()?) {
            *own = u32::try_from(size).unwrap_or(u32::MAX);
        }
        let by_rows = zeolite_settings::get().sub_group_size_for(group);
        let is_open = target.properties.required_sub_group_size == 0;
        Result::Ok(by_rows.filter(|_| is_open).map_or(width, |size| size as usize))
    };
    let reply = match name {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => answer(width_in_group()?),
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => answer(product()?.div_ceil(width_in_group()?)),
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            ensure!(
                input_size == WORD,
                CL_INVALID_VALUE,
                "input_value_size",
                "it is {input_size}, not the size of a size_t"
            )?;
            let wanted = product()?;
            let group = match target.properties.required_group {
                Some(required) => required.map(|size| size as usize),
                None => [wanted.saturating_mul(width), 1, 1],
            };
            let items: usize = group.iter().product();
            let possible = (1..=largest).contains(&items) && items.div_ceil(width) == wanted;
            let count = if value.is_null() && capacity == 0 {
                3
            } else {
                dimensions(capacity, "param_value_size")?
            };
            Answer::list(if possible { group } else { [0; 3] }.into_iter().take(count))
        }
        CL_KERNEL_MAX_NUM_SUB_GROUPS => answer(largest.div_ceil(width)),
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => answer(target.properties.required_sub_groups as usize),
        CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => {
            answer(target.properties.required_sub_group_size as usize)
        }
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}
