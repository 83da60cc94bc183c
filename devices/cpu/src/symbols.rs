//! Tells `perf` and debuggers which kernel a piece of code belongs to.

use std::fs::OpenOptions;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::ptr::null_mut;
use std::sync::Mutex;
use zeolite_process::{PerProcess, lock};

/// Appends to the file in which `perf` looks for the symbols of anonymous code.
pub fn tell_perf(name: &str, span: &Range<u64>) {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let line = format!("{:x} {:x} {}\n", span.start, span.end - span.start, name.escape_debug());
    let mut options = OpenOptions::new();
    options.append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let written = options.open(&path).and_then(|mut file| {
        if file.metadata()?.uid() != nix::unistd::geteuid().as_raw() {
            return Err(std::io::Error::other("it belongs to another user"));
        }
        file.write_all(line.as_bytes())
    });
    if let Err(error) = written {
        tracing::warn!("cannot write {path}: {error}");
    }
}

// GDB's JIT interface, which LLDB follows too: a list of object files in memory, and a function on
// which the debugger sets a breakpoint. The symbols are local to this library, so that they do not
// meet those of an LLVM in the application.
std::arch::global_asm!(
    ".pushsection .text.zeolite_jit, \"ax\"",
    ".type __jit_debug_register_code, @function",
    ".globl zeolite_jit_notify",
    ".hidden zeolite_jit_notify",
    "__jit_debug_register_code:",
    "zeolite_jit_notify:",
    "ret",
    ".popsection",
    ".pushsection .data.zeolite_jit, \"aw\"",
    ".balign 8",
    ".globl zeolite_jit_list",
    ".hidden zeolite_jit_list",
    "__jit_debug_descriptor:",
    "zeolite_jit_list:",
    ".long 1, 0",
    ".quad 0, 0",
    ".popsection",
);

unsafe extern "C" {
    safe fn zeolite_jit_notify();
    static mut zeolite_jit_list: JitList;
}

#[repr(C)]
struct JitList {
    version: u32,
    action: u32,
    changed: *mut JitEntry,
    first: *mut JitEntry,
}

#[repr(C)]
struct JitEntry {
    next: *mut JitEntry,
    previous: *mut JitEntry,
    object: *const u8,
    object_bytes: u64,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

static LIST_LOCK: PerProcess<Mutex<()>> = PerProcess::new();

/// A kernel's name in the debugger, until it is dropped.
pub struct DebuggerSymbol {
    entry: *mut JitEntry,
    _object: Vec<u8>,
}

// SAFETY: the entry is only touched under `LIST_LOCK`.
unsafe impl Send for DebuggerSymbol {}
// SAFETY: a shared reference gives no access at all.
unsafe impl Sync for DebuggerSymbol {}

impl DebuggerSymbol {
    pub fn register(name: &str, span: &Range<u64>, sections: Vec<(&str, Vec<u8>)>) -> Self {
        let object = symbol_file(name, span, &sections);
        let _guard = lock(LIST_LOCK.get_or_init(Mutex::default));
        // SAFETY: the lock is held, and every entry in the list is alive.
        let entry = unsafe {
            let entry = Box::into_raw(Box::new(JitEntry {
                next: zeolite_jit_list.first,
                previous: null_mut(),
                object: object.as_ptr(),
                object_bytes: object.len() as u64,
            }));
            if let Some(next) = (*entry).next.as_mut() {
                next.previous = entry;
            }
            zeolite_jit_list.first = entry;
            (zeolite_jit_list.action, zeolite_jit_list.changed) = (REGISTER, entry);
            entry
        };
        zeolite_jit_notify();
        Self { entry, _object: object }
    }
}

impl Drop for DebuggerSymbol {
    fn drop(&mut self) {
        let _guard = lock(LIST_LOCK.get_or_init(Mutex::default));
        // SAFETY: the lock is held, every entry in the list is alive, and ours came from a box.
        unsafe {
            let JitEntry { next, previous, .. } = *self.entry;
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => zeolite_jit_list.first = next,
            }
            (zeolite_jit_list.action, zeolite_jit_list.changed) = (UNREGISTER, self.entry);
            zeolite_jit_notify();
            drop(Box::from_raw(self.entry));
        }
    }
}

/// An ELF file that says that a function of this name lies at these addresses, with further sections.
fn symbol_file(name: &str, span: &Range<u64>, sections: &[(&str, Vec<u8>)]) -> Vec<u8> {
    const HEADER: u64 = 64;
    const SECTION: u64 = 64;
    const SYMBOL: u64 = 24;
    const SECTION_NAMES: &[u8] = b"\0.text\0.symtab\0.strtab\0";
    let mut strings = [SECTION_NAMES, name.as_bytes(), b"\0"].concat();
    let mut add_name = |name: &str| {
        let at = strings.len() as u64;
        strings.extend(name.bytes().chain([0]));
        at
    };
    let names: Vec<u64> = sections.iter().map(|(name, _)| add_name(name)).collect();
    let count = 4 + sections.len() as u64;
    let (start, size) = (span.start, span.end - span.start);
    let symbols_at = HEADER + count * SECTION;
    let strings_at = symbols_at + 2 * SYMBOL;

    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    let mut put = |widths: &[usize], values: &[u64]| {
        for (&width, value) in widths.iter().zip(values) {
            file.extend(&value.to_le_bytes()[..width]);
        }
    };
    // An x86-64 executable without segments, whose fourth section holds the names.
    let header = [2, 2, 4, 8, 8, 8, 4, 2, 2, 2, 2, 2, 2];
    put(&header, &[2, 62, 1, 0, 0, HEADER, 0, HEADER, 0, 0, SECTION, count, 3]);
    // Name, type, flags, address, offset, size, link, info, alignment, size of an entry.
    let section = [4, 4, 8, 8, 8, 8, 4, 4, 8, 8];
    put(&section, &[0; 10]);
    put(&section, &[1, 8, 6, start, 0, size, 0, 0, 1, 0]);
    put(&section, &[7, 2, 0, 0, symbols_at, 2 * SYMBOL, 3, 1, 8, SYMBOL]);
    put(&section, &[15, 3, 0, 0, strings_at, strings.len() as u64, 0, 0, 1, 0]);
    let mut at = strings_at + strings.len() as u64;
    for (name, (_, contents)) in names.into_iter().zip(sections) {
        put(&section, &[name, 1, 0, 0, at, contents.len() as u64, 0, 0, 1, 0]);
        at += contents.len() as u64;
    }
    // Name, binding and type (a global function), visibility, section, address, size.
    let symbol = [4, 1, 1, 2, 8, 8];
    put(&symbol, &[0; 6]);
    put(&symbol, &[SECTION_NAMES.len() as u64, 0x12, 0, 1, start, size]);
    file.extend(strings);
    file.extend(sections.iter().flat_map(|(_, contents)| contents));
    file
}
