//! Puts a program's source into its SPIR-V, so that the checker's reports can quote it.

use std::collections::BTreeMap;

const HEADER_WORDS: usize = 5;
const OP_SOURCE_CONTINUED: u32 = 2;
const OP_SOURCE: u32 = 3;
const OP_STRING: u32 = 7;
const OPENCL_C: u32 = 3;
const VERSION: u32 = 300_000;
/// Well within what one instruction holds.
const PIECE_BYTES: usize = 200_000;

/// Lines with higher numbers are left out.
const MAX_LINES: usize = 1 << 20;

/// The module must be one that our writer made. The texts come with their names.
pub(crate) fn embed<'a>(spirv: &mut Vec<u8>, texts: impl Iterator<Item = (&'a [u8], &'a [u8])>) {
    // `#line` may give one line several texts, and then none is quoted.
    let mut files = BTreeMap::<String, Vec<Option<String>>>::new();
    for (name, text) in texts {
        let (mut name, mut number) = (String::from_utf8_lossy(name).into_owned(), 1);
        for line in String::from_utf8_lossy(text).replace('\0', " ").lines() {
            if let Some((next, file)) = line_directive(line) {
                (name, number) = (file.map_or(name, String::from), next);
                continue;
            }
            if (1..MAX_LINES).contains(&number) {
                let lines = files.entry(name.clone()).or_default();
                lines.resize(lines.len().max(number), None);
                let is_first = lines[number - 1].as_ref().is_none_or(|known| known == line);
                lines[number - 1] = Some(if is_first { line.into() } else { String::new() });
            }
            number = number.saturating_add(1);
        }
    }
    for (name, lines) in files {
        let text: String = lines.into_iter().map(|line| line.unwrap_or_default() + "\n").collect();
        embed_file(spirv, name.as_bytes(), &text);
    }
}

/// The number and the file that `#line 12 "file"` or `# 12 "file"` gives the next line.
fn line_directive(line: &str) -> Option<(usize, Option<&str>)> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start();
    let number = rest.strip_prefix("line").unwrap_or(rest).split_whitespace().next()?;
    Some((number.parse().ok()?, rest.split('"').nth(1)))
}

/// Only a file that some instruction names gets its text.
fn embed_file(spirv: &mut Vec<u8>, name: &[u8], text: &str) {
    let Some((file, end)) = find_string(spirv, name) else { return };
    let (mut rest, mut added) = (text, Vec::new());
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        let (op, operands): (u32, &[u32]) = match added.is_empty() {
            true => (OP_SOURCE, &[OPENCL_C, VERSION, file]),
            false => (OP_SOURCE_CONTINUED, &[]),
        };
        let count = 1 + operands.len() + piece.len() / 4 + 1;
        let start = added.len();
        added.extend(
            [(count as u32) << 16 | op].iter().chain(operands).flat_map(|w| w.to_le_bytes()),
        );
        added.extend(piece.as_bytes());
        added.resize(start + 4 * count, 0);
        rest = after;
    }
    spirv.splice(end..end, added);
}

/// The id of a string, and the offset of the end of its instruction.
fn find_string(spirv: &[u8], text: &[u8]) -> Option<(u32, usize)> {
    let word = |at: usize| spirv.get(at..)?.first_chunk().copied().map(u32::from_le_bytes);
    let mut at = 4 * HEADER_WORDS;
    loop {
        let (op, end) = (word(at)? & 0xffff, at + 4 * (word(at)? >> 16).max(1) as usize);
        if op == OP_STRING && spirv.get(at + 8..end)?.split(|&byte| byte == 0).next() == Some(text)
        {
            return Some((word(at + 4)?, end));
        }
        at = end;
    }
}
