//! Line tables. LLVM is told the index of each instruction's line as if it were the line, and the
//! rows are read back from the DWARF that it writes.

use crate::Error;
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;
use std::fmt::Write;
use zeolite_abi::CodeLine;
use zeolite_ir::Position;
use zeolite_llvm::Writer;

/// Starts a comment in LLVM's input, which gives the line of what follows.
const MARK: &str = "; line ";

/// Gathers the lines of a kernel while its functions are written.
#[derive(Default)]
pub struct Lines {
    pub all: Vec<CodeLine>,
    indices: FxHashMap<(String, u32), usize>,
    current: Option<usize>,
    /// How many gathers the function had at the last instruction.
    gathers: u32,
}

impl Lines {
    /// Notes that an instruction starts, or with no position that the last one has ended. One
    /// without a position continues the line before it.
    pub fn mark(&mut self, w: &mut Writer, position: Option<&Position>, gathers: u32) {
        if let Some(index) = self.current {
            self.all[index].gathers += gathers.saturating_sub(self.gathers);
        }
        self.gathers = gathers;
        let Some(main) = position.and_then(Position::main_line) else { return };
        let file = main.file.as_ref().map(|file| file.name.clone()).unwrap_or_default();
        let index = *self.indices.entry((file.clone(), main.line)).or_insert_with(|| {
            self.all.push(CodeLine { file, line: main.line, gathers: 0 });
            self.all.len() - 1
        });
        if self.current.replace(index) != Some(index) {
            w.effect(format_args!("{MARK}{}", index + 1));
        }
    }

    /// Blocks need not stay in the order in which they are written.
    pub fn start_block(&mut self, w: &mut Writer, gathers: u32) {
        self.mark(w, None, gathers);
        self.current = None;
    }

    /// Turns a module's marks into debug information.
    pub fn annotate(&self, module: &mut String) {
        if self.all.is_empty() {
            return;
        }
        let (mut text, mut scope, mut number) = (String::new(), 3, "0");
        for line in module.lines() {
            let _ = if let Some(given) = line.trim_start().strip_prefix(MARK) {
                number = given;
                Ok(())
            } else if let Some(head) = line.strip_suffix(" {") {
                (scope, number) = (scope + 1, "0");
                writeln!(text, "{head} !dbg !{scope} {{")
            } else if line.starts_with("  ") {
                writeln!(text, "{line}, !dbg !DILocation(line: {number}, scope: !{scope})")
            } else {
                writeln!(text, "{line}")
            };
        }
        text += r#"!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "lines", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !{i32 7, !"Dwarf Version", i32 4}
"#;
        for scope in 4..=scope {
            let _ = writeln!(
                text,
                "!{scope} = distinct !DISubprogram(name: \"f\", file: !1, \
                 type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition, unit: !0)"
            );
        }
        *module = text;
    }
}

/// Runs an object's DWARF 4 line program. Its one text section lies at `start` in the image.
pub fn read_rows(file: &object::File, start: usize) -> Result<Vec<(u32, Option<u32>)>, Error> {
    let Some(section) = file.section_by_name(".debug_line") else { return Ok(Vec::new()) };
    let (data, mut rows) = (section.data()?, Vec::new());
    let addends: FxHashMap<u64, i64> =
        section.relocations().map(|(at, relocation)| (at, relocation.addend())).collect();
    let Some(&[.., a, b, c, d, _, _, _, line_base, line_range, opcode_base]) = data.get(..16)
    else {
        return Ok(rows);
    };
    let mut rest = data.get(10 + u32::from_le_bytes([a, b, c, d]) as usize..).unwrap_or_default();
    let (mut address, mut line) = (0i64, 1i64);
    let mut add = |address: i64, line: i64| {
        rows.push(((start as i64 + address) as u32, (line as u32).checked_sub(1)));
    };
    while let Some(&opcode) = rest.split_off_first() {
        match opcode {
            _ if opcode >= opcode_base => {
                address += i64::from((opcode - opcode_base) / line_range);
                line += i64::from(line_base as i8) + i64::from((opcode - opcode_base) % line_range);
                add(address, line);
            }
            0 => {
                let length = leb128(&mut rest, false) as usize;
                let operand = (data.len() - rest.len() + 1) as u64;
                match rest.split_off(..length).and_then(<[u8]>::first) {
                    // The end of a sequence, and the address of the next.
                    Some(1) => {
                        add(address, 0);
                        line = 1;
                    }
                    Some(2) => address = addends.get(&operand).copied().unwrap_or(0),
                    _ => {}
                }
            }
            1 => add(address, line),
            2 => address += leb128(&mut rest, false),
            3 => line += leb128(&mut rest, true),
            4 | 5 | 12 => _ = leb128(&mut rest, false),
            8 => address += i64::from((255 - opcode_base) / line_range),
            _ => {}
        }
    }
    Ok(rows)
}

fn leb128(bytes: &mut &[u8], signed: bool) -> i64 {
    let (mut value, mut shift) = (0i64, 0);
    while let Some(&byte) = bytes.split_off_first() {
        value |= i64::from(byte & 0x7f).unbounded_shl(shift);
        shift += 7;
        if byte & 0x80 == 0 {
            let is_negative = signed && byte & 0x40 != 0;
            return if is_negative { value | (-1i64).unbounded_shl(shift) } else { value };
        }
    }
    value
}
