//! The 64-bit forms, in which small indices stand for common values of groups of fields.

use crate::bits::{Field, Word};

/// A field of the compact form and the fields of the full form that it stands for.
#[derive(Clone, Copy)]
pub enum Part {
    Copied {
        compact: Field,
        full: Field,
    },
    Indexed {
        compact: Field,
        full: &'static [Field],
        table: &'static [u64],
    },
    /// An index in two pieces, the lower first.
    Split {
        compact: [Field; 2],
        full: &'static [Field],
        table: &'static [u64],
    },
}
pub use Part::{Copied, Indexed, Split};

pub fn expand_parts(parts: &[Part], short: Word, word: &mut Word) {
    for part in parts {
        match *part {
            Copied { compact, full } => word.set(full, short.wide(compact)),
            Indexed { compact, full, table } => {
                word.scatter(full, table[short.get(compact) as usize]);
            }
            Split { compact, full, table } => {
                word.scatter(full, table[short.gather(&compact) as usize]);
            }
        }
    }
}

pub fn compact_parts(parts: &[Part], word: Word, short: &mut Word) -> Option<()> {
    let index = |full, table: &[u64]| {
        let (wanted, mask) = (word.gather(full), Word(u128::MAX).gather(full));
        table.iter().position(|entry| entry & mask == wanted).map(|index| index as u64)
    };
    for part in parts {
        match *part {
            Copied { compact, full } => short.set(compact, word.wide(full)),
            Indexed { compact, full, table } => short.set(compact, index(full, table)?),
            Split { compact, full, table } => short.scatter(&compact, index(full, table)?),
        }
    }
    Some(())
}
