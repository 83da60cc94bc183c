//! Puts a program's source into its SPIR-V, so that the checker's reports can quote it.

const HEADER_WORDS: usize = 5;
const OP_SOURCE_CONTINUED: u32 = 2;
const OP_SOURCE: u32 = 3;
const OP_STRING: u32 = 7;
const OPENCL_C: u32 = 3;
const VERSION: u32 = 300_000;
/// Well within what one instruction holds.
const PIECE_BYTES: usize = 200_000;

/// The module must be one that our writer made. Only a file that some line names gets its text.
pub(crate) fn embed(spirv: &mut Vec<u8>, name: &[u8], text: &[u8]) {
    let text = String::from_utf8_lossy(text).replace('\0', " ");
    // Such a directive takes the lines out of step with the text.
    if text.lines().any(|line| line.trim_start().starts_with("#line")) {
        return;
    }
    let Some((file, end)) = find_string(spirv, name) else { return };
    let (mut rest, mut added) = (&*text, Vec::new());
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
