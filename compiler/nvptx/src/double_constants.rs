//! Moves the long constants of double-precision arithmetic to the constant bank.
//!
//! From sm_90 on, the assembler spends two instructions on such a constant at each use, even in a
//! loop. It loads one from the bank with a single instruction, and takes that out of loops.

use std::collections::HashMap;

const FIRST_SM: u32 = 90;
/// This many take an eighth of the bank.
const MAX_CONSTANTS: usize = 1024;
const HEADER_END: &str = ".address_size 64\n";

/// The table is named after the kernel, so that modules can be joined.
pub fn move_to_bank(ptx: String, entry: &str, sm: u32) -> String {
    let Some((header, body)) = ptx.split_once(HEADER_END).filter(|_| sm >= FIRST_SM) else {
        return ptx;
    };
    let (mut table, mut positions) = (Vec::new(), HashMap::new());
    let mut code = String::with_capacity(body.len());
    for line in body.lines() {
        let is_arithmetic =
            ["fma.", "mul.", "add.", "sub."].iter().any(|op| line.trim_start().starts_with(op));
        let operands =
            line.split([' ', '\t', ',', ';']).filter(|word| is_arithmetic && is_long(word));
        let (mut loads, mut rewritten) = (String::new(), line.to_owned());
        for (index, constant) in operands.enumerate() {
            if table.len() == MAX_CONSTANTS {
                break;
            }
            let position = *positions.entry(constant).or_insert_with(|| {
                table.push(constant);
                table.len() - 1
            });
            loads += &format!(
                ".reg .f64 %k{index}; ld.const.f64 %k{index}, [k{entry}+{}]; ",
                8 * position
            );
            rewritten = rewritten.replacen(constant, &format!("%k{index}"), 1);
        }
        code += &if loads.is_empty() {
            rewritten
        } else {
            format!("\t{{ {loads}{} }}", rewritten.trim())
        };
        code.push('\n');
    }
    if table.is_empty() {
        return ptx;
    }
    let (count, values) = (table.len(), table.join(", "));
    format!("{header}{HEADER_END}\n.const .align 16 .f64 k{entry}[{count}] = {{{values}}};\n{code}")
}

/// An instruction has room for only the upper half of a double.
fn is_long(operand: &str) -> bool {
    operand.starts_with("0d") && operand.len() == 18 && !operand.ends_with("00000000")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_long_constant_is_in_the_table_once() {
        let (long, short) = ("0d3FF71547652B82FE", "0d3FF0000000000000");
        let ptx = format!(
            "{HEADER_END}\tfma.rn.f64 \t%rd1, %rd2, {long}, {short};\n\tmul.rn.f64 \t%rd3, %rd1, {long};\n"
        );
        assert_eq!(move_to_bank(ptx.clone(), "z_t", 80), ptx);
        let moved = move_to_bank(ptx, "z_t", 90);
        assert!(moved.contains(&format!("kz_t[1] = {{{long}}};")), "{moved}");
        assert_eq!(moved.matches("ld.const.f64 %k0, [kz_t+0];").count(), 2);
        assert!(moved.contains(&format!("%rd1, %rd2, %k0, {short}; }}")), "{moved}");
    }
}
