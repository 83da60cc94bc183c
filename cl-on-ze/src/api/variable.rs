//! Program-scope variables by name, which SYCL needs for its device globals and its sanitizers.
#![expect(clippy::too_many_arguments, reason = "the signatures that Unified Runtime calls")]

use super::enqueue::{Enqueue, same_context};
use super::prelude::*;
use super::svm::place;
use crate::core::{CommandBody, Device, MemoryRef, Program};
use crate::ze::ZeModule;
use std::ffi::{c_char, c_void};
use std::sync::Arc;

/// The type of both functions, which no header declares.
pub type VariableTransferFn = Option<
    unsafe extern "C" fn(
        cl_command_queue,
        cl_program,
        *const c_char,
        cl_bool,
        usize,
        usize,
        *const c_void,
        cl_uint,
        *const cl_event,
        *mut cl_event,
    ) -> cl_int,
>;

pub type VariablePointerFn = Option<
    unsafe extern "C" fn(cl_device_id, cl_program, *const c_char, *mut usize, *mut usize) -> cl_int,
>;

/// A variable's module, address and size.
fn find(
    program: &Program,
    device: &Device,
    name: In<c_char>,
) -> Result<(Arc<ZeModule>, usize, usize)> {
    let module = program.module_for(device)?;
    let name = name.text().ok_or_else(|| error!(CL_INVALID_VALUE, "name", "it is null"))?;
    let (address, size) = module.variable(name)?;
    Ok((module, address, size))
}

pub fn get_pointer(
    device: cl_device_id,
    program: cl_program,
    name: In<c_char>,
    size: Out<usize>,
    pointer: Out<usize>,
) -> Result<()> {
    let (_, address, length) = find(&*Program::lookup(program)?, Device::lookup(device)?, name)?;
    ensure!(!pointer.is_null(), CL_INVALID_VALUE, "pointer", "it is null")?;
    pointer.set(address);
    size.set(length);
    Ok(())
}

pub fn enqueue_transfer<const WRITE: bool>(
    queue: cl_command_queue,
    program: cl_program,
    name: In<c_char>,
    blocking: bool,
    size: usize,
    offset: usize,
    pointer: In,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?.blocking(blocking);
    let program = Program::lookup(program)?;
    same_context(&program.context, &enqueue.queue.context).of("program")?;
    let (module, address, length) = find(&program, enqueue.queue.device, name)?;
    ensure!(
        offset.checked_add(size).is_some_and(|end| end <= length),
        CL_INVALID_VALUE,
        "offset",
        "{size} bytes at offset {offset} do not fit in a variable of {length} bytes"
    )?;

    let (variable, host) = (MemoryRef::host(address + offset), place(&enqueue, pointer, size)?);
    let (kind, to, from) = match WRITE {
        true => (CL_COMMAND_WRITE_BUFFER, variable, host),
        false => (CL_COMMAND_READ_BUFFER, host, variable),
    };
    let work = if size == 0 { CommandBody::Marker } else { CommandBody::Copy { to, from, size } };
    // The variable lives only as long as its module.
    enqueue.submit_then(kind, work, move || drop(module))
}
