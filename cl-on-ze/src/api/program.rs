//! Creating and querying programs.

use super::prelude::*;
use super::query::check_capacity;
use crate::core::binary::{Artifact, Stage, is_spirv};
use crate::core::{Context, Device, Origin, Program};
use crate::ze::ZeModule;
use std::ffi::c_char;
use std::sync::Arc;
use zeolite_jobs::binary::BinaryError;

fn create(context: Arc<Context>, origin: Origin) -> cl_program {
    let devices = context.devices.clone();
    Program::new(context, devices, origin).publish()
}

pub fn create_program_with_source(
    context: cl_context,
    count: cl_uint,
    strings: In<In<c_char>>,
    lengths: In<usize>,
) -> Result<cl_program> {
    let context = Context::lookup(context)?;
    let mut source = Vec::new();
    let strings = strings
        .items(count as usize)
        .filter(|_| count > 0)
        .ok_or_else(|| error!(CL_INVALID_VALUE, "strings", "the list is null or empty"))?;
    for (index, string) in strings.enumerate() {
        let text = match lengths.get(index) {
            None | Some(0) => string.text(),
            // Many programs count the terminating zero, or pass the size of a larger array.
            Some(length) => {
                string.bytes(length).and_then(|bytes| bytes.split(|&byte| byte == 0).next())
            }
        };
        source.extend(
            text.ok_or_else(|| error!(CL_INVALID_VALUE, "strings", "string {index} is null"))?,
        );
    }
    Ok(create(context, Origin::Source(source)))
}

pub fn create_program_with_il(context: cl_context, il: In, size: usize) -> Result<cl_program> {
    let context = Context::lookup(context)?;
    let spirv = il
        .bytes(size)
        .filter(|bytes| is_spirv(bytes))
        .ok_or_else(|| error!(CL_INVALID_VALUE, "il", "it is null, or not SPIR-V"))?;
    Ok(create(context, Origin::Il(spirv.into())))
}

pub fn create_program_with_binary(
    context: cl_context,
    count: cl_uint,
    devices: In<cl_device_id>,
    sizes: In<usize>,
    binaries: In<In<u8>>,
    statuses: Out<cl_int>,
) -> Result<cl_program> {
    let context = Context::lookup(context)?;
    let devices = devices
        .items(count as usize)
        .filter(|_| count > 0)
        .ok_or_else(|| error!(CL_INVALID_VALUE, "device_list", "the list is null or empty"))?;
    let devices = devices
        .map(|device| context.device(device))
        .collect::<Result<Vec<_>>>()
        .of("device_list")?;
    let decode = |index: usize| {
        let (size, binary) = sizes
            .get(index)
            .zip(binaries.get(index))
            .ok_or_else(|| error!(CL_INVALID_VALUE, "binaries", "it or lengths is null"))?;
        let bytes = binary.bytes(size).filter(|_| size > 0).ok_or_else(|| {
            error!(CL_INVALID_VALUE, "binaries", "binary {index} is null or empty")
        })?;
        let device = devices[index];
        let as_native = |why: BinaryError| {
            // Zeolite's driver reads more than the layer can only on an Intel GPU.
            if device.driver.has.module_info && !device.is_intel_gpu() {
                return Err(why.to_string());
            }
            match ZeModule::load(&context.ze, &device.ze, bytes) {
                Ok(_) => Ok((Artifact::native_only(), bytes.into())),
                Err(_) if device.driver.has.module_info => Err(crate::ze::last_error()),
                Err(_) => Err(why.to_string()),
            }
        };
        let (artifact, native) = Artifact::decode(bytes)
            .or_else(as_native)
            .map_err(|why| error!(CL_INVALID_BINARY, "binaries", "binary {index}: {why}"))?;
        Ok((Arc::new(artifact), native))
    };
    let decoded: Vec<Result<_>> = (0..devices.len()).map(decode).collect();
    statuses.set_all(decoded.iter().map(ResultExt::code));
    let origin = Origin::Binary(decoded.into_iter().collect::<Result<_>>()?);
    Ok(Program::new(context, devices, origin).publish())
}

/// No device has any, so every name is invalid.
pub fn create_program_with_built_in_kernels(
    context: cl_context,
    count: cl_uint,
    devices: In<cl_device_id>,
    _names: In<c_char>,
) -> Result<cl_program> {
    let context = Context::lookup(context)?;
    let mut devices = devices
        .items(count as usize)
        .ok_or_else(|| error!(CL_INVALID_VALUE, "device_list", "it is null"))?;
    devices.try_for_each(|device| context.device(device).map(drop)).of("device_list")?;
    Err(error!(CL_INVALID_VALUE, "kernel_names", "no device has built-in kernels"))
}

pub fn set_program_specialization_constant(
    program: cl_program,
    id: cl_uint,
    size: usize,
    value: In,
) -> Result<()> {
    let program = Program::lookup(program)?;
    ensure!(
        matches!(program.origin, Origin::Il(_)),
        CL_INVALID_PROGRAM,
        "program",
        "it was not created from SPIR-V"
    )?;
    program.set_constant(
        id,
        value.bytes(size).ok_or_else(|| error!(CL_INVALID_VALUE, "spec_value", "it is null"))?,
    )
}

pub fn get_program_info(
    program: cl_program,
    name: cl_program_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let program = Program::lookup(program)?;
    let reply = match (name, &program.origin) {
        (CL_PROGRAM_REFERENCE_COUNT, _) => answer(program.reference_count()),
        (CL_PROGRAM_CONTEXT, _) => answer(program.context.raw()),
        (CL_PROGRAM_NUM_DEVICES, _) => answer(program.devices.len() as cl_uint),
        (CL_PROGRAM_DEVICES, _) => Answer::list(program.devices.iter().map(|device| device.raw())),
        (CL_PROGRAM_SOURCE, Origin::Source(source)) => Answer::text(source),
        (CL_PROGRAM_SOURCE, _) => answer(""),
        (CL_PROGRAM_IL, Origin::Il(spirv)) => Answer::bytes(spirv),
        (CL_PROGRAM_IL, _) => Answer::empty(),
        (CL_PROGRAM_BINARY_SIZES, _) => {
            Answer::list(program.builds().iter().map(|build| build.binary().len()))
        }
        (CL_PROGRAM_BINARIES, _) => return get_binaries(&program, capacity, value, size),
        (CL_PROGRAM_NUM_KERNELS, _) => answer(program.kernel_names()?.len()),
        (CL_PROGRAM_KERNEL_NAMES, _) => answer(&*program.kernel_names()?.join(";")),
        (CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT, _) => {
            program.kernel_names().map(|_| answer(false))?
        }
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}

/// The one query that reads its result: an array of places to write to.
fn get_binaries(program: &Program, capacity: usize, value: Out, size: Out<usize>) -> Result<()> {
    let needed = program.devices.len() * size_of::<usize>();
    check_capacity(CL_PROGRAM_BINARIES, value, capacity, needed)?;
    let places = value.as_input().cast::<Out<u8>>().items(program.devices.len());
    for (place, build) in places.into_iter().flatten().zip(program.builds()) {
        place.set_bytes(build.binary());
    }
    size.set(needed);
    Ok(())
}

pub fn get_program_build_info(
    program: cl_program,
    device: cl_device_id,
    name: cl_program_build_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let build = Program::lookup(program)?.build_for(Device::lookup(device)?)?;
    let reply = match name {
        CL_PROGRAM_BUILD_STATUS => answer(build.status),
        CL_PROGRAM_BUILD_OPTIONS => Answer::text(&build.options),
        CL_PROGRAM_BUILD_LOG => answer(&*build.log),
        CL_PROGRAM_BINARY_TYPE => {
            answer(match build.artifact.as_ref().map(|artifact| artifact.stage) {
                None => CL_PROGRAM_BINARY_TYPE_NONE,
                Some(Stage::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
                Some(Stage::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
                Some(Stage::Executable) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
            })
        }
        CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
            answer(build.executable.as_ref().map_or(Ok(0), |built| built.module.variable_bytes())?
                as usize)
        }
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}

/// The type of `clGetDeviceFunctionPointerINTEL`, which no header declares.
pub type GetFunctionPointerFn =
    Option<unsafe extern "C" fn(cl_device_id, cl_program, *const c_char, *mut cl_ulong) -> cl_int>;

pub fn get_function_pointer(
    device: cl_device_id,
    program: cl_program,
    name: In<c_char>,
    address: Out<cl_ulong>,
) -> Result<()> {
    let module = Program::lookup(program)?.module_for(Device::lookup(device)?)?;
    let name = name.text().ok_or_else(|| error!(CL_INVALID_ARG_VALUE, "name", "it is null"))?;
    ensure!(!address.is_null(), CL_INVALID_ARG_VALUE, "function_pointer_ret", "it is null")?;
    address.set(module.function(name)?);
    Ok(())
}
