//! Checks that load foreign code, and so run in a child with the variables of `zeolite run`.

use crate::environment::Environment;
use crate::environment::level_zero::LOADER;
use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;
use level_zero_sys::*;
use libloading::Library;
use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use zeolite_settings::install;

#[derive(Clone, Copy, ValueEnum)]
pub enum Probe {
    Clang,
    LevelZero,
    Opencl,
    Nvidia,
    Kernel,
}

impl Probe {
    pub fn run(self, environment: &Environment) -> Result<String> {
        let name = self.to_possible_value().expect("no probe is skipped");
        crate::ask_self(|command| {
            command
                .args(["probe", name.get_name()])
                .envs(&environment.variables)
                .env("ZEOLITE_CACHE", "0");
            // Another driver must not answer in our stead.
            command.env("ZE_ENABLE_ALT_DRIVERS", install::level_zero_driver())
        })
    }

    pub fn run_here(self) -> Result<String> {
        match self {
            Self::Clang => {
                zeolite_clc::compile_program("kernel void k(global int *p) { *p = abs(*p); }", "")
                    .map(|compiled| compiled.log)
                    .map_err(|log| anyhow!(log))
            }
            Self::LevelZero => level_zero(),
            Self::Opencl => opencl(),
            Self::Nvidia => super::nvidia::driver(),
            Self::Kernel => super::kernel::run(),
        }
    }
}

fn level_zero() -> Result<String> {
    let mut count = 0;
    // SAFETY: the functions have the types that the specification gives them.
    unsafe {
        let loader = Box::leak(Box::new(Library::new(LOADER)?));
        let result = loader.get::<unsafe extern "C" fn(u32) -> ze_result_t>("zeInit")?(0);
        ensure!(result == ZE_RESULT_SUCCESS, "zeInit failed with {}", result_name(result));
        type Get = unsafe extern "C" fn(*mut u32, *mut ze_driver_handle_t) -> ze_result_t;
        loader.get::<Get>("zeDriverGet")?(&mut count, null_mut());
    }
    ensure!(count > 0, "the loader does not list Zeolite");
    Ok("finds Zeolite".into())
}

fn opencl() -> Result<String> {
    const CL_PLATFORM_NAME: u32 = 0x0902;
    type GetPlatforms = unsafe extern "C" fn(u32, *mut *mut c_void, *mut u32) -> i32;
    type GetInfo = unsafe extern "C" fn(*mut c_void, u32, usize, *mut c_char, *mut usize) -> i32;
    let (mut platforms, mut count, mut names) = ([null_mut(); 64], 0, Vec::new());
    // SAFETY: the functions have the types that the specification gives them, and are told the
    // sizes of the arrays.
    unsafe {
        let loader = Box::leak(Box::new(Library::new("libOpenCL.so.1")?));
        loader.get::<GetPlatforms>("clGetPlatformIDs")?(64, platforms.as_mut_ptr(), &mut count);
        let get_info = loader.get::<GetInfo>("clGetPlatformInfo")?;
        for &platform in platforms.iter().take(count as usize) {
            let mut name = [0; 256];
            get_info(platform, CL_PLATFORM_NAME, name.len(), name.as_mut_ptr(), null_mut());
            names.push(array_text(&name));
        }
    }
    ensure!(
        names.iter().any(|name| name.contains("Zeolite")),
        "the loader lists {names:?}, but not Zeolite"
    );
    Ok(format!("lists {}", names.join(", ")))
}
