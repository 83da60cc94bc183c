//! Words, instructions and their operands.

use crate::error::{Result, error, refuse};
use crate::limits;
use crate::matrix_types::{DRAFT_OP, DraftOp};
use spirv::Op;

pub type Id = u32;

const HEADER_WORDS: usize = 5;

/// Checks the header, and returns the words after it in the host's byte order.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    if bytes.len() > limits::MODULE_BYTES {
        refuse!(Limit, "it has {} bytes, of at most {}", bytes.len(), limits::MODULE_BYTES);
    }
    let (chunks, rest) = bytes.as_chunks::<4>();
    let Some((header, body)) = chunks.split_first_chunk::<HEADER_WORDS>() else {
        refuse!(Invalid, "{} bytes are too few for a header", bytes.len());
    };
    let swapped = u32::from_be_bytes(header[0]) == spirv::MAGIC_NUMBER;
    let word = |&bytes| if swapped { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) };
    if word(&header[0]) != spirv::MAGIC_NUMBER {
        refuse!(Invalid, "it starts with {:#010x}, not the magic number", word(&header[0]));
    }
    if !rest.is_empty() {
        refuse!(Invalid, "its size, {} bytes, is no multiple of 4", bytes.len());
    }
    let [_, major, minor, _] = word(&header[1]).to_be_bytes();
    if major != 1 || minor > 6 {
        refuse!(Unsupported, "version {major}.{minor}; 1.0 to 1.6 are supported");
    }
    Ok(body.iter().map(word).collect())
}

#[derive(Clone, Copy)]
pub struct Instruction<'m> {
    pub op: Op,
    pub operands: Operands<'m>,
}

impl<'m> Instruction<'m> {
    /// Takes the first instruction off `words`, which is not empty.
    pub fn take(words: &mut &'m [u32]) -> Result<Self> {
        let first = Operands(words).word(0)?;
        let (length, opcode) = (first as usize >> 16, first & 0xffff);
        let Some(op) = Op::from_u32(opcode).or_else(|| DraftOp::of(first).map(|_| DRAFT_OP)) else {
            refuse!(Unsupported, "unknown opcode {opcode}");
        };
        let Some((all @ [_, operands @ ..], rest)) = words.split_at_checked(length) else {
            refuse!(Invalid, "Op{op:?} claims {length} words, where {} are left", words.len());
        };
        *words = rest;
        Ok(Self { op, operands: Operands(if op == DRAFT_OP { all } else { operands }) })
    }

    pub fn name(self) -> String {
        match self.operands.get(0).filter(|_| self.op == DRAFT_OP).and_then(DraftOp::of) {
            Some(op) => format!("OpCooperativeMatrix{op:?}INTEL"),
            None => format!("Op{:?}", self.op),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Operands<'m>(pub &'m [u32]);

impl Operands<'_> {
    pub fn get(self, index: usize) -> Option<u32> {
        self.0.get(index).copied()
    }

    pub fn word(self, index: usize) -> Result<u32> {
        self.get(index).ok_or_else(too_few)
    }

    pub fn first<const N: usize>(self) -> Result<[u32; N]> {
        self.0.first_chunk().copied().ok_or_else(too_few)
    }

    pub fn skip(self, count: usize) -> Self {
        Self(self.0.get(count..).unwrap_or_default())
    }

    /// A number of one word, or of two with the low one first.
    pub fn number(self, wide: bool) -> Result<u64> {
        let high = if wide { self.word(1)? } else { 0 };
        Ok(u64::from(high) << 32 | u64::from(self.word(0)?))
    }

    /// The string at the start, and the operands after it.
    pub fn string(self) -> Result<(String, Self)> {
        let bytes = self.0.iter().flat_map(|word| word.to_le_bytes());
        let text: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        if text.len() == self.0.len() * 4 {
            refuse!(Invalid, "a string has no end");
        }
        Ok((String::from_utf8_lossy(&text).into_owned(), self.skip(text.len() / 4 + 1)))
    }
}

fn too_few() -> crate::Error {
    error!(Invalid, "too few operands")
}

/// An alignment as the module gives it. clang sign-extends 128 from a byte, which leaves the
/// lowest set bit right.
pub fn alignment(word: u32) -> Option<u32> {
    (word != 0).then(|| 1 << word.trailing_zeros())
}
