//! Gen9: Skylake, Kaby Lake, Coffee Lake and Comet Lake graphics.

mod compact;
mod decode;
mod descriptor;
mod encode;
mod errata;
mod fields;
mod rules;

pub use decode::{DecodeError, Decoded, decode};
pub use descriptor::{Descriptor, UnknownMessage};
pub use encode::{encode, encode_compact};
pub use errata::{Workarounds, may_follow, thread_switch};
pub use rules::{Violation, check};

use crate::display::Line;
use std::collections::BTreeSet;
use std::fmt::Write;

/// Bytes that are no instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at offset {offset:#x}: {cause}")]
pub struct CodeError {
    pub offset: usize,
    pub cause: DecodeError,
}

/// Decodes a kernel up to the zeros that pad it. Each instruction comes with its offset.
pub fn decode_all(code: &[u8]) -> Result<Vec<(usize, Decoded)>, CodeError> {
    let end = code.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let mut instructions = Vec::new();
    let mut offset = 0;
    while offset < end {
        let decoded = decode(&code[offset..]).map_err(|cause| CodeError { offset, cause })?;
        instructions.push((offset, decoded));
        offset += decoded.bytes();
    }
    Ok(instructions)
}

/// A kernel as text that `iga64 -a -p=9` turns back into the same bytes.
pub fn disassemble(code: &[u8]) -> Result<String, CodeError> {
    let instructions = decode_all(code)?;
    let lines: Vec<_> = instructions
        .iter()
        .map(|(offset, Decoded { instruction, compacted })| Line {
            instruction,
            offset: *offset,
            compacted: *compacted,
        })
        .collect();
    let mut labels: BTreeSet<_> = lines.iter().flat_map(Line::targets).collect();
    let mut text = String::new();
    for line in &lines {
        if labels.remove(&(line.offset as i64)) {
            let _ = writeln!(text, "L{}:", line.offset);
        }
        let _ = writeln!(text, "{line}");
    }
    for label in labels {
        let _ = writeln!(text, "L{label}:");
    }
    Ok(text)
}
