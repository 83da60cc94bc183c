//! The buffer through which a queue's kernels print, laid out as [`zeolite_abi::print`] says.

use super::printf::{self, PrintfArgument};
use super::variables::Variables;
use super::{Allocation, Device, MemoryKind, Result};
use zeolite_abi::print::{
    ArgumentTag, CAPACITY_OFFSET, LOST_ASSERTION, RECORDS_OFFSET, RESERVED_OFFSET, RecordKind,
};

/// The bytes of records that one launch can print. Pages that it leaves alone cost nothing.
pub const PRINT_BUFFER_BYTES: u32 = 16 << 20;

/// Text is handed to C's stream in pieces of about this size.
const PIECE_BYTES: usize = 1 << 16;

pub struct PrintBuffer(Allocation);

pub struct Flushed {
    pub assertion_failed: bool,
}

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

impl PrintBuffer {
    pub fn new(device: &'static Device) -> Result<Self> {
        let capacity = u64::from(PRINT_BUFFER_BYTES);
        let memory = Allocation::zeroed(MemoryKind::Host, device, RECORDS_OFFSET + capacity, 8)?;
        // SAFETY: the field lies in the host memory that was just allocated.
        unsafe { ((memory.address + CAPACITY_OFFSET) as *mut u64).write(capacity) };
        Ok(Self(memory))
    }

    pub fn address(&self) -> u64 {
        self.0.address
    }

    /// Prints the records and empties the buffer.
    ///
    /// # Safety
    /// No kernel or other thread is using the buffer.
    pub unsafe fn flush(&self, variables: &Variables) -> Flushed {
        // SAFETY: the field lies in our host memory, which the caller has to itself.
        let reserved = unsafe { ((self.address() + RESERVED_OFFSET) as *mut u64).replace(0) };
        // SAFETY: so do the records.
        let records = unsafe {
            let words = reserved.min(PRINT_BUFFER_BYTES.into()) as usize / 8;
            std::slice::from_raw_parts_mut((self.address() + RECORDS_OFFSET) as *mut u64, words)
        };
        let (mut output, mut errors, mut rest) = (Vec::new(), Vec::new(), &*records);
        let mut assertion_failed = reserved & LOST_ASSERTION != 0;
        while let Some((&[head, format, ref arguments @ ..], after)) =
            rest.first().and_then(|&head| rest.split_at_checked(head as u32 as usize / 8))
        {
            let is_assertion = head >> 32 == RecordKind::Assert as u64;
            assertion_failed |= is_assertion;
            let text = if is_assertion { &mut errors } else { &mut output };
            let format = variables.string_at(format).unwrap_or_default();
            printf::format(text, format, split_arguments(arguments), &|at| variables.string_at(at));
            if text.len() >= PIECE_BYTES {
                emit(text, is_assertion);
            }
            rest = after;
        }
        if reserved > PRINT_BUFFER_BYTES.into() {
            errors.extend(
                b"zeolite: a kernel filled its print buffer; the rest of its output is lost\n",
            );
        }
        emit(&mut output, false);
        emit(&mut errors, true);
        records.fill(0);
        Flushed { assertion_failed }
    }
}

fn split_arguments(mut words: &[u64]) -> impl Iterator<Item = PrintfArgument<'_>> {
    std::iter::from_fn(move || {
        let tag = ArgumentTag::from_word(*words.split_off_first()?);
        let lanes = words.split_off(..usize::from(tag.lanes))?;
        Some(PrintfArgument { tag, lanes })
    })
}

/// Writes through C's streams, so that the text keeps its place among the application's own.
fn emit(text: &mut Vec<u8>, is_error: bool) {
    if !text.is_empty() {
        // SAFETY: the streams are the C library's, and the pointer and length are the vector's.
        unsafe {
            let stream = if is_error { stderr } else { stdout };
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream);
            libc::fflush(stream);
        }
        text.clear();
    }
}
