//! Draws the Mandelbrot set through the Level Zero loader, checks it, and reports the speed.
//!
//! usage: mandelbrot KERNEL.spv PICTURE.png

use anyhow::{Context, Result, bail, ensure};
use level_zero_sys::loader::{Loader, SYSTEM_LOADER};
use level_zero_sys::*;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

const WIDTH: u32 = 1536;
const HEIGHT: u32 = 1024;
const GROUP: [u32; 2] = [32, 4];
const LEFT: f32 = -0.7615;
const TOP: f32 = -0.1420;
const PIXEL: f32 = 2.2e-5;
const LIMIT: u32 = 1000;
/// The host checks every row whose number is a multiple of this.
const CHECKED_ROWS: usize = 8;

/// Calls a function of the loader, and returns its failure as an error.
macro_rules! call {
    ($loader:ident.$function:ident($($argument:expr),*)) => {
        let function = $loader.$function.context(concat!("the loader lacks ", stringify!($function)))?;
        // SAFETY: every call below passes what the specification asks for.
        let code = unsafe { function($($argument),*) };
        ensure!(code == ZE_RESULT_SUCCESS, "{} failed with {code:#x}", stringify!($function));
    };
}

struct Session {
    ze: Loader,
    device: ze_device_handle_t,
    context: ze_context_handle_t,
}

impl Session {
    /// Opens the first device of the first driver.
    fn open() -> Result<Self> {
        // SAFETY: this is the loader's own name.
        let ze = unsafe { Loader::open(SYSTEM_LOADER) }.context("install libze1")?;
        let (mut driver, mut device, mut context) = (null_mut(), null_mut(), null_mut());
        call!(ze.zeInit(0));
        call!(ze.zeDriverGet(&mut 1, &mut driver));
        call!(ze.zeDeviceGet(driver, &mut 1, &mut device));
        let desc =
            ze_context_desc_t { stype: ZE_STRUCTURE_TYPE_CONTEXT_DESC, ..Default::default() };
        call!(ze.zeContextCreate(driver, &desc, &mut context));
        Ok(Self { ze, device, context })
    }

    fn device_name(&self) -> Result<String> {
        let ze = &self.ze;
        let mut properties = ze_device_properties_t {
            stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES,
            ..Default::default()
        };
        call!(ze.zeDeviceGetProperties(self.device, &mut properties));
        c_text(&properties.name)
    }

    fn build(&self, spirv: &[u8]) -> Result<ze_kernel_handle_t> {
        let ze = &self.ze;
        let (mut module, mut log, mut kernel) = (null_mut(), null_mut(), null_mut());
        let desc = ze_module_desc_t {
            stype: ZE_STRUCTURE_TYPE_MODULE_DESC,
            format: ZE_MODULE_FORMAT_IL_SPIRV,
            inputSize: spirv.len(),
            pInputModule: spirv.as_ptr(),
            ..Default::default()
        };
        let mut create = || {
            call!(ze.zeModuleCreate(self.context, self.device, &desc, &mut module, &mut log));
            Ok(())
        };
        if let Err(error) = create() {
            let mut text = [0; 4096];
            call!(ze.zeModuleBuildLogGetString(log, &mut text.len(), text.as_mut_ptr()));
            bail!("{error}:\n{}", c_text(&text)?);
        }
        call!(ze.zeModuleBuildLogDestroy(log));
        let desc = ze_kernel_desc_t {
            stype: ZE_STRUCTURE_TYPE_KERNEL_DESC,
            pKernelName: c"mandelbrot".as_ptr(),
            ..Default::default()
        };
        call!(ze.zeKernelCreate(module, &desc, &mut kernel));
        Ok(kernel)
    }

    fn set_argument<T>(&self, kernel: ze_kernel_handle_t, index: u32, value: T) -> Result<()> {
        let ze = &self.ze;
        call!(ze.zeKernelSetArgumentValue(
            kernel,
            index,
            size_of::<T>(),
            (&raw const value).cast()
        ));
        Ok(())
    }

    /// Each pixel's steps, and the best time of a few launches.
    fn draw(&self, kernel: ze_kernel_handle_t) -> Result<(Vec<u32>, Duration)> {
        let ze = &self.ze;
        let mut steps = vec![0u32; (WIDTH * HEIGHT) as usize];
        let (bytes, mut memory, mut list) =
            (size_of_val(&steps[..]), null_mut::<c_void>(), null_mut());
        let desc = ze_device_mem_alloc_desc_t {
            stype: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
            ..Default::default()
        };
        call!(ze.zeMemAllocDevice(self.context, &desc, bytes, 0, self.device, &mut memory));
        let desc = ze_command_queue_desc_t {
            stype: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            mode: ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
            ..Default::default()
        };
        call!(ze.zeCommandListCreateImmediate(self.context, self.device, &desc, &mut list));

        self.set_argument(kernel, 0, memory)?;
        for (index, value) in (1..).zip([LEFT, TOP, PIXEL]) {
            self.set_argument(kernel, index, value)?;
        }
        self.set_argument(kernel, 4, LIMIT)?;
        call!(ze.zeKernelSetGroupSize(kernel, GROUP[0], GROUP[1], 1));
        let groups = ze_group_count_t {
            groupCountX: WIDTH / GROUP[0],
            groupCountY: HEIGHT / GROUP[1],
            groupCountZ: 1,
        };
        let mut best = Duration::MAX;
        for _ in 0..3 {
            let start = Instant::now();
            call!(ze.zeCommandListAppendLaunchKernel(
                list,
                kernel,
                &groups,
                null_mut(),
                0,
                null_mut()
            ));
            best = best.min(start.elapsed());
        }
        let to = steps.as_mut_ptr().cast();
        call!(ze.zeCommandListAppendMemoryCopy(list, to, memory, bytes, null_mut(), 0, null_mut()));
        call!(ze.zeCommandListDestroy(list));
        call!(ze.zeMemFree(self.context, memory));
        Ok((steps, best))
    }
}

fn c_text(array: &[std::ffi::c_char]) -> Result<String> {
    let bytes: Vec<_> = array.iter().map(|&byte| byte as u8).collect();
    Ok(CStr::from_bytes_until_nul(&bytes)?.to_string_lossy().into())
}

/// The kernel's arithmetic for one pixel.
fn steps_on_host(column: usize, row: usize) -> u32 {
    let (cx, cy) = ((column as f32).mul_add(PIXEL, LEFT), (row as f32).mul_add(PIXEL, TOP));
    let (mut x, mut y, mut steps) = (0f32, 0f32, 0);
    while steps < LIMIT && x.mul_add(x, y * y) <= 4.0 {
        (x, y) = (x.mul_add(x, (-y).mul_add(y, cx)), (x + x).mul_add(y, cy));
        steps += 1;
    }
    steps
}

/// Returns how many pixels it compared.
fn check(steps: &[u32]) -> Result<usize> {
    let mut checked = 0;
    for (row, pixels) in steps.chunks(WIDTH as usize).enumerate().step_by(CHECKED_ROWS) {
        for (column, &found) in pixels.iter().enumerate() {
            let expected = steps_on_host(column, row);
            ensure!(found == expected, "pixel {column}, {row} took {found} steps, not {expected}");
            checked += 1;
        }
    }
    Ok(checked)
}

fn write_picture(steps: &[u32], path: &std::ffi::OsStr) -> Result<()> {
    let colour = |&steps: &u32| {
        let wave =
            |phase: f32| (127.5 + 127.5 * ((steps as f32).sqrt() * 0.45 + phase).cos()) as u8;
        if steps == LIMIT { [0; 3] } else { [0.0, 0.6, 1.2].map(wave) }
    };
    let mut encoder = png::Encoder::new(std::fs::File::create(path)?, WIDTH, HEIGHT);
    encoder.set_color(png::ColorType::Rgb);
    Ok(encoder
        .write_header()?
        .write_image_data(&steps.iter().flat_map(colour).collect::<Vec<_>>())?)
}

fn main() -> Result<()> {
    let [_, spirv, picture] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        bail!("usage: mandelbrot KERNEL.spv PICTURE.png");
    };
    let spirv = std::fs::read(spirv).with_context(|| format!("cannot read {}", spirv.display()))?;
    let session = Session::open()?;
    println!("device:  {}", session.device_name()?);

    let start = Instant::now();
    let kernel = session.build(&spirv)?;
    println!("build:   {:.1?}", start.elapsed());

    let (steps, time) = session.draw(kernel)?;
    let rate = steps.iter().map(|&steps| f64::from(steps)).sum::<f64>() / time.as_secs_f64();
    println!(
        "kernel:  {time:.1?} for {WIDTH} x {HEIGHT} pixels, {:.2} billion steps per second",
        rate / 1e9
    );
    println!("check:   {} pixels match the host's exactly", check(&steps)?);

    write_picture(&steps, picture)
        .with_context(|| format!("cannot write {}", picture.display()))?;
    println!("picture: {}", picture.display());
    Ok(())
}
