//! Building, compiling and linking. Each is over when its call returns, with or without a callback.
#![expect(clippy::too_many_arguments, reason = "the specification's signatures")]

use super::context::HandleCallback;
use super::entry::BarePointer;
use super::prelude::*;
use crate::core::{Context, Device, Origin, Program};
use std::ffi::c_char;
use zeolite_clc::Header;

/// The arguments that the three calls share.
struct BuildRequest {
    devices: Vec<&'static Device>,
    options: Vec<u8>,
    notify: Option<HandleCallback>,
    data: UserData,
}

impl BuildRequest {
    /// With no list, the job is for all the devices that are `available`.
    fn new(
        available: &[&'static Device],
        (count, list): (cl_uint, In<cl_device_id>),
        options: In<c_char>,
        notify: Option<HandleCallback>,
        data: UserData,
    ) -> Result<Self> {
        ensure(list.is_null() == (count == 0), CL_INVALID_VALUE)?;
        ensure(notify.is_some() || data.is_null(), CL_INVALID_VALUE)?;
        let find =
            |raw| available.iter().copied().find(|d| d.raw() == raw).ok_or(CL_INVALID_DEVICE);
        let devices = match list.items(count as usize) {
            Some(list) => list.map(find).collect::<Result<_>>()?,
            None => available.into(),
        };
        Ok(Self { devices, options: options.text().unwrap_or_default().into(), notify, data })
    }

    /// Calls back if the build got as far as to succeed or fail.
    fn conclude(&self, program: cl_program, result: Result<()>) -> Result<()> {
        const FAILURES: [cl_int; 3] =
            [CL_BUILD_PROGRAM_FAILURE, CL_COMPILE_PROGRAM_FAILURE, CL_LINK_PROGRAM_FAILURE];
        if let Some(notify) =
            self.notify.filter(|_| result.err().is_none_or(|code| FAILURES.contains(&code)))
        {
            notify(program, self.data.get());
        }
        result
    }
}

pub fn build_program(
    raw: cl_program,
    count: cl_uint,
    devices: In<cl_device_id>,
    options: In<c_char>,
    notify: Option<HandleCallback>,
    data: UserData,
) -> Result<()> {
    let program = Program::lookup(raw)?;
    let job = BuildRequest::new(&program.devices, (count, devices), options, notify, data)?;
    job.conclude(raw, program.build(&job.devices, &job.options))
}

pub fn compile_program(
    raw: cl_program,
    count: cl_uint,
    devices: In<cl_device_id>,
    options: In<c_char>,
    header_count: cl_uint,
    headers: In<cl_program>,
    names: In<In<c_char>>,
    notify: Option<HandleCallback>,
    data: UserData,
) -> Result<()> {
    let program = Program::lookup(raw)?;
    let job = BuildRequest::new(&program.devices, (count, devices), options, notify, data)?;
    ensure([headers.is_null(), names.is_null()] == [header_count == 0; 2], CL_INVALID_VALUE)?;
    let names: Vec<_> = names.items(header_count as usize).into_iter().flatten().collect();
    let headers = headers.items(names.len()).into_iter().flatten().map(Program::lookup);
    let headers = headers.collect::<Result<Vec<_>>>()?;
    let headers = names.iter().zip(&headers).map(|(name, header)| match &header.origin {
        Origin::Source(text) => Ok(Header { name: name.text().ok_or(CL_INVALID_VALUE)?, text }),
        _ => Err(CL_INVALID_OPERATION),
    });
    job.conclude(
        raw,
        program.compile(&job.devices, &job.options, &headers.collect::<Result<Vec<_>>>()?),
    )
}

/// Takes the error's place itself, because a failed link still returns a program, for its log.
pub fn link_program(
    context: cl_context,
    count: cl_uint,
    devices: In<cl_device_id>,
    options: In<c_char>,
    input_count: cl_uint,
    inputs: In<cl_program>,
    notify: Option<HandleCallback>,
    data: UserData,
    error: Out<cl_int>,
) -> Result<BarePointer> {
    let mut linked = std::ptr::null_mut();
    let mut link = || {
        let context = Context::lookup(context)?;
        let job = BuildRequest::new(&context.devices, (count, devices), options, notify, data)?;
        let inputs = inputs.items(input_count as usize).filter(|_| input_count > 0);
        let inputs =
            inputs.ok_or(CL_INVALID_VALUE)?.map(Program::lookup).collect::<Result<Vec<_>>>()?;
        let program = Program::new(context, job.devices.clone(), Origin::Link);
        let result = program.link(&job.options, &inputs);
        if matches!(result, Ok(()) | Err(CL_LINK_PROGRAM_FAILURE)) {
            linked = program.publish();
        }
        job.conclude(linked, result)
    };
    error.set(link().err().unwrap_or(CL_SUCCESS));
    Ok(BarePointer(linked))
}
