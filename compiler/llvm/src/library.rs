//! libLLVM's C API, loaded at run time.

use crate::{Error, LoadError};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard};
use zeolite_process::{lock, map_in_parallel};

/// The release whose text form the back ends write.
const MAJOR_VERSION: c_uint = 22;
/// For a thread that compiles functions of bounded size.
const STACK_BYTES: usize = 16 << 20;

pub(crate) type Ref = *mut c_void;
pub(crate) type Text = *const c_char;
pub(crate) type DiagnosticHandler = unsafe extern "C" fn(Ref, *mut c_void);

/// Defines `Api`, a table of the named functions.
macro_rules! c_api {
    ($($name:ident($($param:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub(crate) struct Api {
            $(pub $name: unsafe extern "C" fn($($param),*) $(-> $result)?,)*
        }

        impl Api {
            pub fn find(library: &libloading::Library) -> Result<Self, $crate::LoadError> {
                Ok(Self {
                    // SAFETY: each type is the one that LLVM's C headers declare.
                    $($name: *unsafe { library.get(stringify!($name)) }
                        .map_err(|_| $crate::LoadError::MissingSymbol(stringify!($name)))?,)*
                })
            }
        }
    };
}

pub(crate) use c_api;

c_api! {
    LLVMParseCommandLineOptions(c_int, *const Text, Text);
    LLVMContextCreate() -> Ref;
    LLVMContextDispose(Ref);
    LLVMContextSetDiagnosticHandler(Ref, DiagnosticHandler, *mut c_void);
    LLVMGetDiagInfoDescription(Ref) -> *mut c_char;
    LLVMGetDiagInfoSeverity(Ref) -> c_int;
    LLVMDisposeMessage(*mut c_char);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, Text) -> Ref;
    LLVMGetBufferStart(Ref) -> *const u8;
    LLVMGetBufferSize(Ref) -> usize;
    LLVMDisposeMemoryBuffer(Ref);
    LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut *mut c_char) -> c_int;
    LLVMVerifyModule(Ref, c_int, *mut *mut c_char) -> c_int;
    LLVMSetTarget(Ref, Text);
    LLVMGetTargetFromTriple(Text, *mut Ref, *mut *mut c_char) -> c_int;
    LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    LLVMCreateTargetDataLayout(Ref) -> Ref;
    LLVMSetModuleDataLayout(Ref, Ref);
    LLVMDisposeTargetData(Ref);
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMDisposePassBuilderOptions(Ref);
    LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    LLVMGetErrorMessage(Ref) -> *mut c_char;
    LLVMDisposeErrorMessage(*mut c_char);
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut *mut c_char, *mut Ref) -> c_int;
}

/// How hard the code generator works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    None,
    Less,
    Default,
    Aggressive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Assembly,
    Object,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Machine {
    /// As LLVM's initialisation functions spell it: `X86` or `NVPTX`.
    pub backend: &'static str,
    pub triple: &'static str,
    pub cpu: String,
    pub features: String,
    pub level: Level,
    pub options: Vec<Setting>,
}

/// One of LLVM's command-line options.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    pub name: &'static str,
    pub value: &'static str,
    /// LLVM keeps options for the whole process, so this is put back for other machines.
    pub default: &'static str,
}

impl Setting {
    pub const fn on(name: &'static str) -> Self {
        Self { name, value: "true", default: "false" }
    }

    pub const fn off(name: &'static str) -> Self {
        Self { name, value: "false", default: "true" }
    }
}

/// The loaded library. It is never unloaded, as it has static destructors.
pub struct Llvm {
    api: Api,
    library: &'static libloading::Library,
    /// Making a target machine takes longer than compiling a small kernel with it.
    machines: RefCell<HashMap<Machine, Vec<TargetMachine>>>,
}

struct TargetMachine(Ref);

// SAFETY: any thread may use a target machine, if no other does at the time.
unsafe impl Send for TargetMachine {}

/// LLVM's options and its list of targets belong to the process, however many `Llvm`s it has. A
/// compilation holds this lock throughout.
static OPTIONS_IN_FORCE: Mutex<Vec<Setting>> = Mutex::new(Vec::new());

/// Owns every module of one compilation, and collects its errors.
struct LlvmContext<'a> {
    api: &'a Api,
    raw: Ref,
    errors: RefCell<String>,
}

impl Drop for LlvmContext<'_> {
    fn drop(&mut self) {
        // SAFETY: the context is live, and nothing of it outlives this value.
        unsafe { (self.api.LLVMContextDispose)(self.raw) }
    }
}

/// Without a handler, LLVM answers an error by ending the process.
unsafe extern "C" fn collect_error(info: Ref, context: *mut c_void) {
    const SEVERITY_ERROR: c_int = 0;
    // SAFETY: `context` is the `LlvmContext` that `compile` registered, and `info` is live.
    unsafe {
        let LlvmContext { api, errors, .. } = &*context.cast::<LlvmContext>();
        if (api.LLVMGetDiagInfoSeverity)(info) == SEVERITY_ERROR {
            *errors.borrow_mut() += &api.take_message((api.LLVMGetDiagInfoDescription)(info));
        }
    }
}

impl Api {
    /// # Safety
    /// `message` is null, or a string that LLVM allocated and nothing else frees.
    unsafe fn take_message(&self, message: *mut c_char) -> String {
        if message.is_null() {
            return String::new();
        }
        // SAFETY: as the caller promises.
        unsafe {
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (self.LLVMDisposeMessage)(message);
            text
        }
    }

    /// Makes a call that returns true on failure and leaves a message.
    fn check(&self, call: impl FnOnce(*mut *mut c_char) -> c_int) -> Result<(), Error> {
        let mut message = null_mut();
        let failed = call(&mut message) != 0;
        // SAFETY: the call left it null or gave us a message.
        let text = unsafe { self.take_message(message) };
        if failed { Err(Error::Compile(text)) } else { Ok(()) }
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("our own names hold no NUL")
}

/// Opens the library for good, and finds a table of functions in it.
pub(crate) fn open<T>(
    path: &OsStr,
    find: fn(&libloading::Library) -> Result<T, LoadError>,
) -> Result<(&'static libloading::Library, T), Error> {
    let explain = |reason| Error::Load { path: path.into(), reason };
    // SAFETY: this runs the library's initialisers, in a worker that is there to take the risk.
    let library =
        unsafe { libloading::Library::new(path) }.map_err(LoadError::Open).map_err(explain)?;
    let library = &*Box::leak(Box::new(library));
    check_version(library).and_then(|()| Ok((library, find(library)?))).map_err(explain)
}

fn check_version(library: &libloading::Library) -> Result<(), LoadError> {
    type GetVersion = unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint);
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    // SAFETY: the type is the one in LLVM's C headers, and it gets three places for numbers.
    unsafe {
        let get = library.get::<GetVersion>("LLVMGetVersion");
        get.map_err(|_| LoadError::MissingSymbol("LLVMGetVersion"))?(
            &mut major, &mut minor, &mut patch,
        );
    }
    match major {
        MAJOR_VERSION => Ok(()),
        _ => Err(LoadError::Version { found: [major, minor, patch], expected: MAJOR_VERSION }),
    }
}

impl Llvm {
    pub fn load(path: &OsStr) -> Result<Self, Error> {
        let (library, api) = open(path, Api::find)?;
        Ok(Self { api, library, machines: RefCell::default() })
    }

    fn lock_with(&self, options: &[Setting]) -> MutexGuard<'static, Vec<Setting>> {
        let mut in_force = lock(&OPTIONS_IN_FORCE);
        if *in_force == options {
            return in_force;
        }
        let old = std::mem::replace(&mut *in_force, options.into());
        let restored = old.iter().map(|option| (option.name, option.default));
        let pairs = restored.chain(options.iter().map(|option| (option.name, option.value)));
        let words: Vec<_> =
            pairs.map(|(name, value)| c_string(&format!("-{name}={value}"))).collect();
        let words = std::iter::once(c"zeolite").chain(words.iter().map(CString::as_c_str));
        let arguments: Vec<Text> = words.map(CStr::as_ptr).collect();
        let count = arguments.len() as c_int;
        // SAFETY: `count` strings that outlive the call.
        unsafe { (self.api.LLVMParseCommandLineOptions)(count, arguments.as_ptr(), c"".as_ptr()) };
        in_force
    }

    fn create_machine(&self, machine: &Machine) -> Result<TargetMachine, Error> {
        const RELOCATION_PIC: c_int = 2;
        const CODE_MODEL_DEFAULT: c_int = 0;
        for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
            let name = format!("LLVMInitialize{}{part}", machine.backend);
            // SAFETY: these functions take nothing, return nothing and may be called again.
            unsafe {
                let initialise = self.library.get::<unsafe extern "C" fn()>(name.as_str());
                initialise.map_err(|_| Error::MissingTarget(name))?();
            }
        }
        let (api, mut target) = (&self.api, null_mut());
        let [triple, cpu, features] =
            [machine.triple, &machine.cpu, &machine.features].map(c_string);
        // SAFETY: the strings outlive the calls, and `target` is used only once it is set.
        let created = unsafe {
            api.check(|message| {
                (api.LLVMGetTargetFromTriple)(triple.as_ptr(), &mut target, message)
            })?;
            (api.LLVMCreateTargetMachine)(
                target,
                triple.as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
                machine.level as c_int,
                RELOCATION_PIC,
                CODE_MODEL_DEFAULT,
            )
        };
        Ok(TargetMachine(created))
    }

    /// Parses a module, runs `passes` (as `opt` spells them; may be empty) and generates code.
    pub fn compile(
        &self,
        text: &str,
        machine: &Machine,
        passes: &str,
        format: Format,
    ) -> Result<Vec<u8>, Error> {
        Ok(self.compile_each(&[text], machine, passes, format, 1)?.remove(0))
    }

    /// As [`compile`](Self::compile), for several modules on up to `threads` threads.
    pub fn compile_each(
        &self,
        texts: &[impl AsRef<str> + Sync],
        machine: &Machine,
        passes: &str,
        format: Format,
        threads: usize,
    ) -> Result<Vec<Vec<u8>>, Error> {
        let _options = self.lock_with(&machine.options);
        let (api, threads) = (&self.api, threads.min(texts.len()).max(1));
        let mut machines = self.machines.borrow_mut();
        let idle = machines.entry(machine.clone()).or_default();
        while idle.len() < threads {
            idle.push(self.create_machine(machine)?);
        }
        let idle = Mutex::new(idle);
        let outputs = map_in_parallel(texts, threads, STACK_BYTES, |text| {
            let own = lock(&idle).pop().expect("there is one for each thread");
            let output = api.compile(text.as_ref(), machine, &own, passes, format);
            lock(&idle).push(own);
            output
        });
        outputs.into_iter().collect()
    }
}

impl Api {
    fn compile(
        &self,
        text: &str,
        machine: &Machine,
        &TargetMachine(target_machine): &TargetMachine,
        passes: &str,
        format: Format,
    ) -> Result<Vec<u8>, Error> {
        let api = self;
        // SAFETY: takes nothing.
        let raw = unsafe { (api.LLVMContextCreate)() };
        let context = LlvmContext { api, raw, errors: RefCell::default() };
        let mut buffer = null_mut();
        // SAFETY: `context` stays in place until it disposes of the module; the buffer is copied
        // before it is freed.
        let bytes = unsafe {
            let for_handler = (&raw const context).cast_mut().cast();
            (api.LLVMContextSetDiagnosticHandler)(context.raw, collect_error, for_handler);
            let module = context.parse(text)?;
            (api.LLVMSetTarget)(module, c_string(machine.triple).as_ptr());
            let layout = (api.LLVMCreateTargetDataLayout)(target_machine);
            (api.LLVMSetModuleDataLayout)(module, layout);
            (api.LLVMDisposeTargetData)(layout);
            if !passes.is_empty() {
                self.run_passes(module, target_machine, passes)?;
            }
            let (emit, format) = (api.LLVMTargetMachineEmitToMemoryBuffer, format as c_int);
            api.check(|message| emit(target_machine, module, format, message, &mut buffer))?;
            let (start, size) = ((api.LLVMGetBufferStart)(buffer), (api.LLVMGetBufferSize)(buffer));
            let bytes = std::slice::from_raw_parts(start, size).to_vec();
            (api.LLVMDisposeMemoryBuffer)(buffer);
            bytes
        };
        match context.errors.take() {
            errors if errors.is_empty() => Ok(bytes),
            errors => Err(Error::Compile(errors)),
        }
    }

    /// # Safety
    /// Both references are live.
    unsafe fn run_passes(&self, module: Ref, machine: Ref, passes: &str) -> Result<(), Error> {
        let api = self;
        // SAFETY: as the caller promises; the options and the message are freed once.
        unsafe {
            let options = (api.LLVMCreatePassBuilderOptions)();
            let error = (api.LLVMRunPasses)(module, c_string(passes).as_ptr(), machine, options);
            (api.LLVMDisposePassBuilderOptions)(options);
            if error.is_null() {
                return Ok(());
            }
            let message = (api.LLVMGetErrorMessage)(error);
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (api.LLVMDisposeErrorMessage)(message);
            Err(Error::Compile(text))
        }
    }
}

impl LlvmContext<'_> {
    /// Returns a verified module, which the context owns.
    fn parse(&self, text: &str) -> Result<Ref, Error> {
        const RETURN_STATUS: c_int = 2;
        let (api, mut module) = (self.api, null_mut());
        // SAFETY: the text is copied into a buffer that the parser frees, and `module` is used only
        // once it is set.
        unsafe {
            let copy = api.LLVMCreateMemoryBufferWithMemoryRangeCopy;
            let buffer = copy(text.as_ptr(), text.len(), c"kernel".as_ptr());
            api.check(|message| {
                (api.LLVMParseIRInContext)(self.raw, buffer, &mut module, message)
            })?;
            api.check(|message| (api.LLVMVerifyModule)(module, RETURN_STATUS, message))?;
        }
        Ok(module)
    }
}
