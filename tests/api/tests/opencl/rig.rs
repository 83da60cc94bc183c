//! A small OpenCL client.

pub use opencl_sys::*;
pub use std::ffi::c_void;
pub use std::ptr::{from_mut, from_ref, null, null_mut};
pub use zeolite_tests::process::isolated;

use libloading::Library;
use opencl_sys::cl_icd::cl_icd_dispatch;
use std::ffi::CString;
use std::sync::OnceLock;
use zeolite_tests::stand_in;

/// The settings under which the CPU device stands in for another maker's discrete GPU.
pub const PLAIN_DRIVER: &[(&str, &str)] = &[("ZEOLITE_CL_EXTENSIONS", "0")];

/// Runs all of a test on general code and then on variants, unless `ZEOLITE_SPECIALIZE` chooses.
pub fn with_and_without_variants(test: impl Fn()) {
    test();
    if std::env::var_os("ZEOLITE_SPECIALIZE").is_none() {
        isolated(&[("ZEOLITE_SPECIALIZE", "eager")], test);
    }
}

/// A function of the loader. The field of the same name gives its type.
pub fn function<F: Copy>(name: &str, _field: fn(&cl_icd_dispatch) -> Option<F>) -> F {
    static LOADER: OnceLock<Library> = OnceLock::new();
    let loader = LOADER.get_or_init(|| {
        let layer = zeolite_settings::install::private_folder().join("libcl_on_ze.so");
        assert!(
            layer.exists(),
            "run `cargo build -p cl-on-ze -p ze-driver -p zeolite-worker` first"
        );
        // SAFETY: no C code reads the environment before the loader is open, and this is a loader.
        unsafe {
            std::env::set_var("OCL_ICD_VENDORS", layer);
            Library::new("libOpenCL.so.1").expect("the ICD loader is installed")
        }
    });
    // SAFETY: the table's field has the function's type.
    unsafe { *loader.get(name).unwrap() }
}

/// Calls an OpenCL function.
macro_rules! cl {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let function = $crate::rig::function(stringify!($function), |table| table.$function);
        #[allow(unused_unsafe)]
        // SAFETY: a test passes valid arguments, or ones that the layer promises to refuse.
        unsafe { function($($argument),*) }
    }};
}

/// Calls a function that must give the named code, or else succeed.
macro_rules! check {
    ($function:ident $arguments:tt) => { check!($function $arguments => CL_SUCCESS) };
    ($function:ident $arguments:tt => $code:expr) => {
        assert_eq!(cl!($function $arguments), $code, stringify!($function))
    };
}

/// The same for a function whose last parameter takes the code.
macro_rules! create {
    ($function:ident $arguments:tt) => { create!($function $arguments => CL_SUCCESS) };
    ($function:ident($($argument:expr),* $(,)?) => $expected:expr) => {{
        let mut code = 1;
        let made = cl!($function($($argument,)* &mut code));
        assert_eq!(code, $expected, stringify!($function));
        made
    }};
}

/// The items of a query's result.
macro_rules! query {
    ($function:ident($($argument:expr),*) as $item:ty) => {{
        let mut size = 0;
        check!($function($($argument,)* 0, null_mut(), &mut size));
        let mut items = vec![<$item>::default(); size / size_of::<$item>()];
        check!($function($($argument,)* size, items.as_mut_ptr().cast(), null_mut()));
        items
    }};
}

pub fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(b"\0").unwrap()).into()
}

pub fn platform() -> cl_platform_id {
    let mut platform = null_mut();
    check!(clGetPlatformIDs(1, &mut platform, null_mut()));
    platform
}

pub fn status(event: cl_event) -> cl_int {
    query!(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS) as cl_int)[0]
}

/// The flag for fine-grained SVM, or else for coarse-grained.
pub fn finest_grain(device: cl_device_id) -> cl_mem_flags {
    let svm = query!(clGetDeviceInfo(device, CL_DEVICE_SVM_CAPABILITIES) as u64)[0];
    if svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0 { CL_MEM_SVM_FINE_GRAIN_BUFFER } else { 0 }
}

/// A word through which the host lets a running kernel end.
pub struct Flag(*mut c_void);

// SAFETY: any thread may write the word.
unsafe impl Send for Flag {}

impl Flag {
    pub fn new(rig: &Rig) -> Self {
        let word = cl!(clSVMAlloc(rig.context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 4, 0));
        // SAFETY: the host can write to fine-grained memory.
        unsafe { word.cast::<i32>().write(0) };
        Self(word)
    }

    /// Makes it the first argument.
    pub fn pass_to(&self, kernel: Kernel) -> Kernel {
        check!(clSetKernelArgSVMPointer(kernel.0, 0, self.0));
        kernel
    }

    pub fn set(&self) {
        // SAFETY: the word is never freed.
        unsafe { self.0.cast::<i32>().write_volatile(1) };
    }
}

/// A context and a queue on the default device.
#[derive(Clone, Copy)]
pub struct Rig {
    pub device: cl_device_id,
    pub context: cl_context,
    pub queue: cl_command_queue,
}

// SAFETY: OpenCL handles belong to no thread.
unsafe impl Sync for Rig {}

impl Rig {
    pub fn new() -> Self {
        let mut device = null_mut();
        check!(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_DEFAULT, 1, &mut device, null_mut()));
        Self::on(device)
    }

    pub fn on(device: cl_device_id) -> Self {
        let context = create!(clCreateContext(null(), 1, &device, None, null_mut()));
        Self { device, context, queue: null_mut() }.with_queue(0)
    }

    pub fn with_queue(self, properties: cl_command_queue_properties) -> Self {
        Self { queue: create!(clCreateCommandQueue(self.context, self.device, properties)), ..self }
    }

    pub fn buffer<T>(&self, items: &[T]) -> cl_mem {
        let start = items.as_ptr().cast_mut().cast();
        create!(clCreateBuffer(self.context, CL_MEM_COPY_HOST_PTR, size_of_val(items), start))
    }

    pub fn read<T: Clone + Default>(&self, buffer: cl_mem) -> Vec<T> {
        let size = query!(clGetMemObjectInfo(buffer, CL_MEM_SIZE) as usize)[0];
        let mut items = vec![T::default(); size / size_of::<T>()];
        let to = items.as_mut_ptr().cast();
        check!(clEnqueueReadBuffer(
            self.queue,
            buffer,
            CL_TRUE,
            0,
            size,
            to,
            0,
            null(),
            null_mut()
        ));
        items
    }

    pub fn source(&self, source: &str) -> cl_program {
        create!(clCreateProgramWithSource(
            self.context,
            1,
            &mut source.as_ptr().cast(),
            &source.len()
        ))
    }

    pub fn log(&self, program: cl_program) -> String {
        text(query!(clGetProgramBuildInfo(program, self.device, CL_PROGRAM_BUILD_LOG) as u8))
    }

    pub fn try_build(&self, program: cl_program, options: &str) -> cl_int {
        let options = CString::new(options).unwrap();
        cl!(clBuildProgram(program, 0, null(), options.as_ptr(), None, null_mut()))
    }

    /// Builds the program, and returns its kernel `t`.
    pub fn build(&self, program: cl_program, options: &str) -> Kernel {
        assert_eq!(self.try_build(program, options), CL_SUCCESS, "{}", self.log(program));
        Kernel::of(program)
    }

    pub fn kernel(&self, source: &str) -> Kernel {
        let program = self.source(source);
        let kernel = self.build(program, "-cl-std=CL3.0 -cl-kernel-arg-info");
        check!(clReleaseProgram(program));
        kernel
    }

    /// One of the kernels that the stand-in for libcuda acts out. They also run on any device.
    pub fn stand_in_kernel(&self, name: &str) -> Kernel {
        let (program, name) = (self.source(stand_in::KERNELS), CString::new(name).unwrap());
        assert_eq!(self.try_build(program, ""), CL_SUCCESS, "{}", self.log(program));
        let kernel = Kernel(create!(clCreateKernel(program, name.as_ptr())));
        check!(clReleaseProgram(program));
        kernel
    }

    /// An empty `group` leaves the size open.
    pub fn try_launch(&self, kernel: Kernel, size: &[usize], group: &[usize]) -> cl_int {
        let (dimensions, size) = (size.len() as cl_uint, size.as_ptr());
        let group = group.first().map_or(null(), from_ref);
        cl!(clEnqueueNDRangeKernel(
            self.queue,
            kernel.0,
            dimensions,
            null(),
            size,
            group,
            0,
            null(),
            null_mut()
        ))
    }

    pub fn launch(&self, kernel: Kernel, size: &[usize], group: &[usize]) {
        assert_eq!(self.try_launch(kernel, size, group), CL_SUCCESS);
    }

    /// Runs one work-item after the events.
    pub fn task(&self, kernel: Kernel, waits: &[cl_event]) -> cl_event {
        let (list, mut event) = (waits.first().map_or(null(), from_ref), null_mut());
        check!(clEnqueueTask(self.queue, kernel.0, waits.len() as cl_uint, list, &mut event));
        event
    }

    /// Runs one work-item, whose first argument is a buffer of `count` zeros, and returns that.
    pub fn results<T: Clone + Default>(&self, kernel: Kernel, count: usize) -> Vec<T> {
        let out = self.buffer(&vec![T::default(); count]);
        self.launch(kernel.argument(0, out), &[1], &[]);
        let results = self.read(out);
        check!(clReleaseMemObject(out));
        results
    }
}

#[derive(Clone, Copy)]
pub struct Kernel(pub cl_kernel);

impl Kernel {
    pub fn of(program: cl_program) -> Self {
        Self(create!(clCreateKernel(program, c"t".as_ptr())))
    }

    pub fn argument<T>(self, index: cl_uint, value: T) -> Self {
        check!(clSetKernelArg(self.0, index, size_of::<T>(), from_ref(&value).cast()));
        self
    }
}
