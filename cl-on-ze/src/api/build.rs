//! Building, compiling and linking. Each is over when its call returns, with or without a callback.
#![expect(clippy::too_many_arguments, reason = "the specification's signatures")]

use super::context::{HandleCallback, check_user_data};
use super::entry::PartialResult;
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
        ensure!(
            list.is_null() == (count == 0),
            CL_INVALID_VALUE,
            "device_list",
            "it must be null if, and only if, num_devices is zero"
        )?;
        check_user_data(notify.is_some(), data)?;
        let find = |raw| {
            available.iter().copied().find(|d| d.raw() == raw).ok_or_else(|| {
                error!(
                    CL_INVALID_DEVICE,
                    "device_list", "a device is not one of the program's or its context's"
                )
            })
        };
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
            self.notify.filter(|_| result.is_ok() || FAILURES.contains(&result.code()))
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
    ensure!(
        [headers.is_null(), names.is_null()] == [header_count == 0; 2],
        CL_INVALID_VALUE,
        "input_headers",
        "it and header_include_names must be null if, and only if, num_input_headers is zero"
    )?;
    let names: Vec<_> = names.items(header_count as usize).into_iter().flatten().collect();
    let headers = headers.items(names.len()).into_iter().flatten().map(Program::lookup);
    let headers = headers.collect::<Result<Vec<_>>>().of("input_headers")?;
    let headers = names.iter().zip(&headers).map(|(name, header)| match &header.origin {
        Origin::Source(text) => Ok(Header {
            name: name.text().ok_or_else(|| {
                error!(CL_INVALID_VALUE, "header_include_names", "a name is null")
            })?,
            text,
        }),
        _ => Err(error!(
            CL_INVALID_OPERATION,
            "input_headers", "a header was not created from source"
        )),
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
) -> Result<PartialResult> {
    let mut linked = std::ptr::null_mut();
    let mut link = || {
        let context = Context::lookup(context)?;
        let job = BuildRequest::new(&context.devices, (count, devices), options, notify, data)?;
        let inputs = inputs.items(input_count as usize).filter(|_| input_count > 0);
        let inputs = inputs
            .ok_or_else(|| error!(CL_INVALID_VALUE, "input_programs", "the list is null or empty"))?
            .map(Program::lookup)
            .collect::<Result<Vec<_>>>()
            .of("input_programs")?;
        let program = Program::new(context, job.devices.clone(), Origin::Link);
        let result = program.link(&job.options, &inputs);
        if matches!(result.code(), CL_SUCCESS | CL_LINK_PROGRAM_FAILURE) {
            linked = program.publish();
        }
        job.conclude(linked, result)
    };
    let result = link();
    error.set(result.code());
    Ok(PartialResult(linked, result))
}
