//! Kernels as bytes and as text.

use crate::bits::{COMPACTED, Word};
use crate::display::Line;
use crate::{Instruction, Platform};
use std::collections::BTreeSet;
use std::fmt::Write;

/// A generation's bit layouts.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    pub syntax: Syntax,
    pub decode: fn(&Platform, Word) -> Result<Instruction, DecodeError>,
    pub encode: fn(&Platform, &Instruction) -> Word,
    pub expand: fn(u64) -> Word,
    pub compact: fn(Word) -> Option<u64>,
}

/// The forms of messages, of three sources and of jumps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Gen9,
    Xe,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the code ends inside an instruction")]
    Truncated,
    #[error("unknown {what} {code:#x}")]
    Unknown { what: &'static str, code: u32 },
    #[error("{0} is not supported")]
    Unsupported(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoded {
    pub instruction: Instruction,
    pub compacted: bool,
}

impl Decoded {
    pub fn bytes(&self) -> usize {
        if self.compacted { 8 } else { 16 }
    }
}

/// Bytes that are no instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at offset {offset:#x}: {cause}")]
pub struct CodeError {
    pub offset: usize,
    pub cause: DecodeError,
}

impl Platform {
    /// Decodes the instruction that `code` starts with.
    pub fn decode(&self, code: &[u8]) -> Result<Decoded, DecodeError> {
        let short = u64::from_le_bytes(*code.first_chunk().ok_or(DecodeError::Truncated)?);
        let compacted = Word(short.into()).is_set(COMPACTED);
        let word = if compacted {
            (self.encoding.expand)(short)
        } else {
            Word(u128::from_le_bytes(*code.first_chunk().ok_or(DecodeError::Truncated)?))
        };
        Ok(Decoded { instruction: (self.encoding.decode)(self, word)?, compacted })
    }

    /// The instruction must have passed [`Platform::check`].
    pub fn encode(&self, instruction: &Instruction) -> [u8; 16] {
        (self.encoding.encode)(self, instruction).0.to_le_bytes()
    }

    /// The short form, if the instruction has one.
    pub fn encode_compact(&self, instruction: &Instruction) -> Option<[u8; 8]> {
        (self.encoding.compact)((self.encoding.encode)(self, instruction)).map(u64::to_le_bytes)
    }

    /// From the start of a `jmpi` of this size to where its offset counts from.
    pub fn jump_origin(&self, bytes: usize) -> usize {
        if self.encoding.syntax == Syntax::Gen9 { bytes } else { 0 }
    }

    /// One instruction as text. Labels count from the instruction itself.
    pub fn show(&self, instruction: &Instruction) -> String {
        let line = Line { platform: self, instruction, offset: 0, compacted: false };
        line.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Decodes a kernel up to the zeros that pad it. Each instruction comes with its offset.
    pub fn decode_all(&self, code: &[u8]) -> Result<Vec<(usize, Decoded)>, CodeError> {
        let end = code.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let mut instructions = Vec::new();
        let mut offset = 0;
        while offset < end {
            let decoded =
                self.decode(&code[offset..]).map_err(|cause| CodeError { offset, cause })?;
            instructions.push((offset, decoded));
            offset += decoded.bytes();
        }
        Ok(instructions)
    }

    /// A kernel as text that `iga64` turns back into the same bytes.
    pub fn disassemble(&self, code: &[u8]) -> Result<String, CodeError> {
        let instructions = self.decode_all(code)?;
        let lines: Vec<_> = instructions
            .iter()
            .map(|(offset, Decoded { instruction, compacted })| Line {
                platform: self,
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
}
