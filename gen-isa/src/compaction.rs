//! The 64-bit forms, in which small indices stand for common values of groups of fields.

use crate::bits::{Field, Word};

/// A field of the compact form and the fields of the full form that it stands for.
pub enum Part {
    Copied { compact: Field, full: Field },
    Indexed { compact: Field, full: &'static [Field], table: &'static [u64] },
}
pub use Part::{Copied, Indexed};

pub fn expand_parts(parts: &[Part], short: Word, word: &mut Word) {
    for part in parts {
        match *part {
            Copied { compact, full } => word.set(full, short.wide(compact)),
            Indexed { compact, full, table } => {
                word.scatter(full, table[short.get(compact) as usize]);
            }
        }
    }
}

pub fn compact_parts(parts: &[Part], word: Word, short: &mut Word) -> Option<()> {
    for part in parts {
        match *part {
            Copied { compact, full } => short.set(compact, word.wide(full)),
            Indexed { compact, full, table } => {
                let (wanted, mask) = (word.gather(full), Word(u128::MAX).gather(full));
                short.set(compact, table.iter().position(|entry| entry & mask == wanted)? as u64);
            }
        }
    }
    Some(())
}
