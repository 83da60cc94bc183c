//! The back end keeps the alignment of a private variable or an access in one signed byte.

use super::leading_name;

const MARK: &str = ", align ";

fn large(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|&align| align > 64)
}

/// Makes a function's accesses claim at most 64 bytes, and aligns variables above 128 by hand.
/// A variable's 128, which `long16` has by nature, comes out as -128; drivers take its low byte.
pub(crate) fn repair_alignment(text: String) -> String {
    if !text.split(MARK).skip(1).any(|after| large(leading_name(after)).is_some()) {
        return text;
    }
    text.split_inclusive('\n').map(|line| repair(line).unwrap_or_else(|| line.into())).collect()
}

fn repair(line: &str) -> Option<String> {
    let (instruction, align) = line.strip_prefix("  ")?.trim_end().rsplit_once(MARK)?;
    let align = large(align)?;
    let Some((name, ty)) = instruction.split_once(" = alloca ") else {
        return Some(format!("  {instruction}{MARK}64\n"));
    };
    let id = name.trim_start_matches('%');
    (align > 128).then(|| {
        format!(
            "  %room.{id} = alloca {{ [{align} x i8], {ty} }}, align 1
  %address.{id} = ptrtoint ptr %room.{id} to i64
  %negative.{id} = sub i64 0, %address.{id}
  %gap.{id} = urem i64 %negative.{id}, {align}
  {name} = getelementptr i8, ptr %room.{id}, i64 %gap.{id}\n"
        )
    })
}
