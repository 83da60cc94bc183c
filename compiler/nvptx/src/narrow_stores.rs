//! Works around a fault in NVIDIA's assembler (12.9 and 13.0 at least).
//!
//! PTX says that a store from a wider register takes its low bits. If a floating-point instruction
//! wrote the register, the assembler converts its value instead. A `mov` in between prevents that.

use std::fmt::Write;

pub fn protect(ptx: &str) -> String {
    let mut output = String::with_capacity(ptx.len());
    for line in ptx.lines() {
        output += &with_moves(line).unwrap_or_else(|| line.into());
        output.push('\n');
    }
    output
}

/// LLVM names a register for its width.
fn register_bits(operand: &str) -> Option<u32> {
    match operand.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "%rs" => Some(16),
        "%r" => Some(32),
        "%rd" => Some(64),
        _ => None,
    }
}

/// `None` unless the line is such a store.
fn with_moves(line: &str) -> Option<String> {
    let (opcode, operands) =
        line.trim_start().strip_prefix("st.")?.split_once(char::is_whitespace)?;
    let stored_bits: u32 = opcode.rsplit_once(['b', 'u', 's'])?.1.parse().ok()?;
    let (address, values) = operands.split_once("],")?;
    let values = values.split_once(';')?.0.trim();
    let (mut moves, mut list) = (String::new(), Vec::new());
    for (index, value) in values.trim_matches(['{', '}']).split(',').map(str::trim).enumerate() {
        let Some(bits) = register_bits(value).filter(|&bits| bits > stored_bits) else {
            list.push(value.to_owned());
            continue;
        };
        // Writing to a string cannot fail.
        let _ = write!(moves, ".reg .b{bits} %low{index}; mov.b{bits} %low{index}, {value}; ");
        list.push(format!("%low{index}"));
    }
    let list =
        if values.starts_with('{') { format!("{{{}}}", list.join(", ")) } else { list.concat() };
    (!moves.is_empty()).then(|| format!("\t{{ {moves}st.{opcode} {}], {list}; }}", address.trim()))
}

#[cfg(test)]
mod tests {
    use super::with_moves;

    #[test]
    fn only_truncating_stores_change() {
        assert_eq!(with_moves("\tst.global.b32 \t[%rd1], %r2;"), None);
        assert_eq!(with_moves("\tst.shared.b8 \t[%r1], 7;"), None);
        assert_eq!(
            with_moves("\tst.local.v2.b8 \t[%rd1+2], {0, %rs12};").unwrap(),
            "\t{ .reg .b16 %low1; mov.b16 %low1, %rs12; st.local.v2.b8 [%rd1+2], {0, %low1}; }"
        );
    }
}
