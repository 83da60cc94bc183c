//! Rewrites the PTX that NVIDIA's assembler gets wrong (12.9 and 13.0 at least).

use std::fmt::Write;

pub fn avoid(ptx: &str) -> String {
    let mut output = String::with_capacity(ptx.len());
    let has_extremes = ptx.contains("min.s32") || ptx.contains("max.s32");
    for line in ptx.lines() {
        let rewritten = with_moves(line).or_else(|| through_single(line));
        let rewritten = rewritten.or_else(|| by_complement(line).filter(|_| has_extremes));
        output += rewritten.as_deref().unwrap_or(line);
        output.push('\n');
    }
    output
}

/// When it joins two signed minima or maxima into one of three operands, it drops a negation.
fn by_complement(line: &str) -> Option<String> {
    let operands = line.trim_start().strip_prefix("neg.s32")?.trim().strip_suffix(';')?;
    let (result, source) = operands.split_once(',')?;
    Some(format!("\t{{ .reg .b32 %less; add.s32 %less,{source}, -1; not.b32 {result}, %less; }}"))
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

/// After `min.f16` and `max.f16` it may leave a copy of the result in a register's upper half, and
/// take that half to be zero.
fn through_single(line: &str) -> Option<String> {
    let (opcode, operands) = line.trim_start().split_once(char::is_whitespace)?;
    let op = opcode.strip_suffix(".f16").filter(|op| ["min", "max"].contains(op))?;
    let (result, sources) = operands.trim().strip_suffix(';')?.split_once(',')?;
    let (a, b) = sources.split_once(',')?;
    Some(format!(
        "\t{{ .reg .f32 %a, %b; cvt.f32.f16 %a,{a}; cvt.f32.f16 %b,{b}; {op}.f32 %a, %a, %b; \
         cvt.rn.f16.f32 {result}, %a; }}"
    ))
}

/// PTX says that a store from a wider register takes its low bits. If a floating-point instruction
/// wrote the register, the assembler converts its value instead. A `mov` in between prevents that.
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
    use super::{avoid, through_single, with_moves};

    #[test]
    fn negations_are_hidden_only_from_signed_extremes() {
        let negation = "\tneg.s32 \t%r3, %r1;\n";
        assert_eq!(avoid(negation), negation);
        let hidden = avoid(&format!("{negation}\tmin.s32 \t%r4, %r2, %r3;\n"));
        assert!(hidden.contains("add.s32 %less, %r1, -1; not.b32 %r3, %less;"), "{hidden}");
    }

    #[test]
    fn only_scalar_half_extremes_are_widened() {
        assert_eq!(through_single("\tmax.f16x2 \t%r3, %r1, %r2;"), None);
        assert_eq!(through_single("\tadd.rn.f16 \t%rs3, %rs1, %rs2;"), None);
        let widened = through_single("\tmax.f16 \t%rs3, %rs1, %rs2;").unwrap();
        assert!(widened.contains("%b, %rs2; max.f32 %a, %a, %b; cvt.rn.f16.f32 %rs3, %a;"));
    }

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
