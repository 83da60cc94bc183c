//! Creating kernels and setting their arguments.

use super::prelude::*;
use crate::core::{ArgumentValue, Buffer, Kernel, Program, Sampler};
use crate::ze::{Parameter, ParameterKind};
use std::ffi::c_char;
use std::sync::Arc;
use zeolite_clc::AccessQualifier;
use zeolite_process::{cores, map_in_parallel};

const STACK_BYTES: usize = 2 << 20;

pub fn create_kernel(program: cl_program, name: In<c_char>) -> Result<cl_kernel> {
    let program = Program::lookup(program)?;
    let name = String::from_utf8_lossy(
        name.text().ok_or_else(|| error!(CL_INVALID_VALUE, "kernel_name", "it is null"))?,
    );
    Ok(Kernel::new(program, &name)?.publish())
}

pub fn create_kernels_in_program(
    program: cl_program,
    capacity: cl_uint,
    kernels: Out<cl_kernel>,
    count: Out<cl_uint>,
) -> Result<()> {
    let program = Program::lookup(program)?;
    let names = program.kernel_names()?;
    if !kernels.is_null() {
        ensure!(
            capacity as usize >= names.len(),
            CL_INVALID_VALUE,
            "num_kernels",
            "it is {capacity}, and the program has {} kernels",
            names.len()
        )?;
        // Creating a kernel may compile it.
        let create = |name: &String| Kernel::new(program.clone(), name);
        let made = map_in_parallel(&names, cores(), STACK_BYTES, create);
        kernels.set_all(
            made.into_iter().collect::<Result<Vec<_>>>()?.into_iter().map(Object::publish),
        );
    }
    count.set(names.len() as cl_uint);
    Ok(())
}

pub fn clone_kernel(kernel: cl_kernel) -> Result<cl_kernel> {
    Ok(Kernel::lookup(kernel)?.duplicate()?.publish())
}

fn find_parameter(kernel: cl_kernel, index: cl_uint) -> Result<(Arc<Kernel>, Parameter)> {
    let kernel = Kernel::lookup(kernel)?;
    let parameter = kernel.parameter(index)?;
    Ok((kernel, parameter))
}

pub fn set_kernel_arg(kernel: cl_kernel, index: cl_uint, size: usize, value: In) -> Result<()> {
    let (kernel, parameter) = find_parameter(kernel, index)?;
    let argument = match parameter.kind.unwrap_or_else(|| guess_kind(size, value)) {
        ParameterKind::Value => {
            ensure!(
                !value.is_null(),
                CL_INVALID_ARG_VALUE,
                "arg_value",
                "it is null, and {} is a value",
                kernel.describe(index)
            )?;
            ensure!(
                size > 0 && parameter.size.is_none_or(|own| own == size),
                CL_INVALID_ARG_SIZE,
                "arg_size",
                "{} takes {}, not {size}",
                kernel.describe(index),
                parameter.size.map_or("some bytes".into(), |own| format!("{own} bytes"))
            )?;
            ArgumentValue::Bytes(
                value
                    .bytes(size)
                    .ok_or_else(|| {
                        error!(CL_INVALID_ARG_SIZE, "arg_size", "no object has {size} bytes")
                    })?
                    .into(),
            )
        }
        ParameterKind::Global | ParameterKind::Constant => {
            ensure!(
                size == size_of::<cl_mem>(),
                CL_INVALID_ARG_SIZE,
                "arg_size",
                "{} takes a cl_mem, not {size} bytes",
                kernel.describe(index)
            )?;
            let raw = value.cast::<cl_mem>().get(0).filter(|raw| !raw.is_null());
            match super::pipe::memory_argument(&kernel, index, raw).of("arg_value")? {
                Some(memory) => ArgumentValue::buffer(&memory),
                None => ArgumentValue::Pointer(0),
            }
        }
        ParameterKind::Local => {
            ensure!(
                value.is_null(),
                CL_INVALID_ARG_VALUE,
                "arg_value",
                "it must be null, since {} is local memory",
                kernel.describe(index)
            )?;
            ensure!(
                size > 0,
                CL_INVALID_ARG_SIZE,
                "arg_size",
                "it is zero, and {} is local memory",
                kernel.describe(index)
            )?;
            ArgumentValue::Local(size)
        }
        ParameterKind::Image => {
            let memory = Buffer::lookup(handle_argument(size, value)?).of("arg_value")?;
            let info =
                kernel.definition.info.as_ref().and_then(|i| i.arguments.get(index as usize));
            let forbidden = match info.map(|info| info.access) {
                Some(AccessQualifier::ReadOnly) => CL_MEM_WRITE_ONLY,
                Some(AccessQualifier::WriteOnly) => CL_MEM_READ_ONLY,
                _ => 0,
            };
            ensure!(
                memory.flags & forbidden == 0,
                CL_INVALID_ARG_VALUE,
                "arg_value",
                "the image's flags forbid the access of {}",
                kernel.describe(index)
            )?;
            ArgumentValue::image(&memory)?
        }
        ParameterKind::Sampler => {
            ensure!(
                !value.is_null(),
                CL_INVALID_SAMPLER,
                "arg_value",
                "it is null, and {} is a sampler",
                kernel.describe(index)
            )?;
            ArgumentValue::sampler(
                &*Sampler::lookup(handle_argument(size, value)?).of("arg_value")?,
            )
        }
    };
    kernel.set_argument(index as usize, argument)
}

fn handle_argument(size: usize, value: In) -> Result<cl_mem> {
    ensure!(
        size == size_of::<cl_mem>(),
        CL_INVALID_ARG_SIZE,
        "arg_size",
        "an image or a sampler takes a handle, not {size} bytes"
    )?;
    value.cast().get(0).ok_or_else(|| {
        error!(CL_INVALID_ARG_VALUE, "arg_value", "it is null, and the argument is an image")
    })
}

/// For SPIR-V on a driver that does not tell the kinds.
fn guess_kind(size: usize, value: In) -> ParameterKind {
    let names_buffer = || value.cast().get(0).is_some_and(|raw| Buffer::lookup(raw).is_ok());
    match size == size_of::<cl_mem>() && names_buffer() {
        true => ParameterKind::Global,
        false if value.is_null() => ParameterKind::Local,
        false => ParameterKind::Value,
    }
}

/// For SVM and unified shared memory alike.
pub fn set_kernel_arg_pointer(kernel: cl_kernel, index: cl_uint, pointer: In) -> Result<()> {
    let (kernel, parameter) = find_parameter(kernel, index)?;
    let is_pointer =
        matches!(parameter.kind, None | Some(ParameterKind::Global | ParameterKind::Constant));
    ensure!(
        is_pointer,
        CL_INVALID_ARG_VALUE,
        "arg_index",
        "{} is not a global or constant pointer",
        kernel.describe(index)
    )?;
    kernel.set_argument(index as usize, ArgumentValue::Pointer(pointer.address().unwrap_or(0)))
}

pub fn set_kernel_exec_info(
    kernel: cl_kernel,
    name: cl_kernel_exec_info,
    size: usize,
    value: In,
) -> Result<()> {
    let kernel = Kernel::lookup(kernel)?;
    let flag = || {
        let flag = value.cast::<cl_bool>();
        (size == size_of::<cl_bool>()).then(|| flag.get(0)).flatten().ok_or_else(|| {
            error!(
                CL_INVALID_VALUE,
                "param_value", "it is null, or its size of {size} is not that of a cl_bool"
            )
        })
    };
    let follows_pointers = match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS | CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => {
            let whole = size.is_multiple_of(size_of::<usize>());
            ensure!(
                whole && (size == 0 || !value.is_null()),
                CL_INVALID_VALUE,
                "param_value",
                "it is null, or {size} bytes are not a whole number of pointers"
            )?;
            if name == CL_KERNEL_EXEC_INFO_SVM_PTRS {
                let pointers = value.cast().items(size / size_of::<usize>());
                kernel.set_indirect_svm(pointers.into_iter().flatten().collect());
            }
            size > 0
        }
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => {
            let mut capabilities =
                kernel.definition.targets.iter().map(|t| t.device.svm_capabilities());
            let supported = capabilities.any(|all| all & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0);
            ensure!(
                supported || flag()? == CL_FALSE,
                CL_INVALID_OPERATION,
                "param_value",
                "no device of the kernel has fine-grained system SVM"
            )?;
            flag()? != CL_FALSE
        }
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL
        | CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL
        | CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => flag()? != CL_FALSE,
        _ => {
            return Err(error!(
                CL_INVALID_VALUE,
                "param_name", "{name:#x} is not a setting of kernels"
            ));
        }
    };
    if follows_pointers { kernel.allow_indirect_access() } else { Ok(()) }
}
