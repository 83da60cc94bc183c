//! PTX to machine code, through the `nvPTXCompiler` API of the display driver's assembler. It needs
//! neither a GPU nor a CUDA context, so it can run in a compile worker.

use crate::Error;
use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use zeolite_abi::{KernelCode, MachineCode};

type Handle = *mut c_void;
type Status = c_int;
type SizeQuery = unsafe extern "C" fn(Handle, *mut usize) -> Status;
type DataQuery = unsafe extern "C" fn(Handle, *mut u8) -> Status;

const SUCCESS: Status = 0;
const COMPILATION_FAILURE: Status = 3;
/// What an assembler says of a card or a version of PTX that came after it.
const TOO_NEW: [&str; 2] = ["gpu-name", "Unsupported .version"];

pub struct Assembler {
    create: unsafe extern "C" fn(*mut Handle, usize, *const c_char) -> Status,
    compile: unsafe extern "C" fn(Handle, c_int, *const *const c_char) -> Status,
    destroy: unsafe extern "C" fn(*mut Handle) -> Status,
    program: (SizeQuery, DataQuery),
    error_log: (SizeQuery, DataQuery),
}

impl Assembler {
    /// `None` if there is no such library, or it is too old to have this API. It is never unloaded.
    pub fn load(path: &OsStr) -> Option<Self> {
        // SAFETY: this runs the library's initialisers, in a worker that is there to take the risk.
        let library = Box::leak(Box::new(unsafe { libloading::Library::new(path) }.ok()?));
        macro_rules! find {
            ($name:literal) => {
                // SAFETY: each type is the one that nvPTXCompiler.h declares.
                *unsafe { library.get(concat!("nvPTXCompiler", $name)) }.ok()?
            };
        }
        Some(Self {
            create: find!("Create"),
            compile: find!("Compile"),
            destroy: find!("Destroy"),
            program: (find!("GetCompiledProgramSize"), find!("GetCompiledProgram")),
            error_log: (find!("GetErrorLogSize"), find!("GetErrorLog")),
        })
    }

    /// Adds machine code to a kernel's PTX, unless this driver is too old for the architecture, as
    /// it may be when compiling for another machine.
    pub fn assemble(&self, code: &mut KernelCode, sm: u32) -> Result<(), Error> {
        if let MachineCode::Nvidia(code) = &mut code.machine {
            code.cubin = self.cubin(&code.ptx, sm)?.unwrap_or_default();
        }
        Ok(())
    }

    fn cubin(&self, ptx: &str, sm: u32) -> Result<Option<Vec<u8>>, Error> {
        let text = CString::new(ptx)?;
        let target = CString::new(format!("--gpu-name=sm_{sm}")).expect("it holds no NUL");
        let mut handle = std::ptr::null_mut();
        // SAFETY: the strings outlive the handle, which is used only once made and destroyed once.
        unsafe {
            let created = (self.create)(&mut handle, ptx.len(), text.as_ptr());
            if created != SUCCESS {
                return Err(Error::AssemblerStart(created));
            }
            let status = (self.compile)(handle, 1, &target.as_ptr());
            let output =
                read(handle, if status == SUCCESS { self.program } else { self.error_log });
            (self.destroy)(&mut handle);
            let log = || String::from_utf8_lossy(&output).trim_end_matches(['\0', '\n']).to_owned();
            match status {
                SUCCESS => Ok(Some(output)),
                COMPILATION_FAILURE if !TOO_NEW.iter().any(|words| log().contains(words)) => {
                    Err(Error::Assembler(log()))
                }
                _ => Ok(None),
            }
        }
    }
}

/// # Safety
/// The handle is live, and the two queries belong together.
unsafe fn read(handle: Handle, (size_of, data): (SizeQuery, DataQuery)) -> Vec<u8> {
    let mut size = 0;
    // SAFETY: the buffer has the size that was reported, and room for a log's terminator.
    unsafe {
        size_of(handle, &mut size);
        let mut bytes = vec![0; size + 1];
        data(handle, bytes.as_mut_ptr());
        bytes.truncate(size);
        bytes
    }
}
