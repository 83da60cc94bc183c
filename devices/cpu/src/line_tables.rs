//! A kernel's source lines, in the forms that debuggers and `perf` read.

use nix::time::ClockId;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Mutex;
use std::time::Duration;
use zeolite_abi::{CodeLine, LineTable};
use zeolite_process::{PerProcess, lock};

/// Each address at which the line changes. Code of no line continues the one before it.
fn rows(table: &LineTable, start: u64) -> impl Iterator<Item = (u64, &CodeLine)> {
    let row = move |&(offset, index): &(u32, Option<u32>)| {
        Some((start + u64::from(offset), table.lines.get(index? as usize)?))
    };
    table.rows.iter().filter_map(row)
}

fn c_string(text: &str) -> Vec<u8> {
    text.bytes().filter(|&byte| byte != 0).chain([0]).collect()
}

/// A signed LEB128 number, which for one that is not negative is an unsigned one too.
fn leb128(number: i64) -> [u8; 5] {
    std::array::from_fn(|n| (number >> (7 * n)) as u8 & 0x7f | if n < 4 { 0x80 } else { 0 })
}

fn with_length(contents: &[u8]) -> Vec<u8> {
    [&(contents.len() as u32).to_le_bytes(), contents].concat()
}

/// The sections of DWARF 4 that describe one function. There are none without lines.
pub fn dwarf(name: &str, span: &Range<u64>, table: &LineTable) -> Vec<(&'static str, Vec<u8>)> {
    const VERSION: [u8; 2] = [4, 0];
    // A unit with children, then a function. Both have a name and two addresses; the unit has lines.
    const ABBREVIATIONS: &[u8] = &[
        1, 0x11, 1, 0x03, 0x08, 0x11, 0x01, 0x12, 0x01, 0x10, 0x17, 0, 0, //
        2, 0x2e, 0, 0x03, 0x08, 0x11, 0x01, 0x12, 0x01, 0, 0, 0,
    ];
    // The sizes and the special opcodes, the operands of the standard ones, and no folders.
    const LINE_HEADER: &[u8] = &[1, 1, 1, 0xfb, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0];
    let [copy, advance_line, set_file] = [1, 3, 4];
    let set_address = |address: u64| [&[0, 9, 2], &address.to_le_bytes()[..]].concat();
    let Some((_, first)) = rows(table, span.start).next() else { return Vec::new() };

    let (mut files, mut program, mut last_line) = (Vec::<&str>::new(), Vec::new(), 1);
    for (address, CodeLine { file, line, .. }) in
        [(span.start, first)].into_iter().chain(rows(table, span.start))
    {
        let index = files.iter().position(|known| known == file).unwrap_or_else(|| {
            files.push(file);
            files.len() - 1
        });
        let step = i64::from(*line) - std::mem::replace(&mut last_line, (*line).into());
        program.extend(set_address(address));
        program.extend([set_file].into_iter().chain(leb128(index as i64 + 1)));
        program.extend([advance_line].into_iter().chain(leb128(step)).chain([copy]));
    }
    program.extend(set_address(span.end).into_iter().chain([0, 1, 1]));
    let files = files.iter().flat_map(|file| c_string(file).into_iter().chain([0; 3]));
    let header: Vec<u8> = LINE_HEADER.iter().copied().chain(files).chain([0]).collect();
    let lines = [&VERSION[..], &with_length(&header), &program].concat();

    let addresses = [span.start, span.end].map(u64::to_le_bytes);
    let entry =
        |code: u8, name: &str| [&[code], &c_string(name)[..], addresses.as_flattened()].concat();
    let unit =
        [&VERSION[..], &[0, 0, 0, 0, 8], &entry(1, &first.file), &[0; 4], &entry(2, name), &[0]];
    vec![
        (".debug_abbrev", ABBREVIATIONS.into()),
        (".debug_info", with_length(&unit.concat())),
        (".debug_line", with_length(&lines)),
    ]
}

fn now() -> [u8; 8] {
    let time = ClockId::CLOCK_MONOTONIC.now().map_or(Duration::ZERO, Duration::from);
    (time.as_nanos() as u64).to_le_bytes()
}

/// `perf` finds the file by its being mapped as code.
fn open_dump() -> io::Result<File> {
    const MAGIC: u32 = 0x4a69_5444;
    const X86_64: u32 = 62;
    let (pid, mut options) = (std::process::id(), OpenOptions::new());
    let path = format!("/tmp/jit-{pid}.dump");
    // An earlier process may have had this number.
    let _ = std::fs::remove_file(&path);
    let mut file = options.read(true).write(true).create_new(true).mode(0o600).open(path)?;
    let head = [MAGIC, 1, 40, X86_64, 0, pid].map(u32::to_le_bytes);
    file.write_all(&[head.as_flattened(), &now(), &[0; 8]].concat())?;
    let (protection, flags) = (libc::PROT_READ | libc::PROT_EXEC, libc::MAP_PRIVATE);
    // SAFETY: the mapping is not fixed, and nothing reads it.
    unsafe { libc::mmap(std::ptr::null_mut(), 1, protection, flags, file.as_raw_fd(), 0) };
    Ok(file)
}

/// Appends to the file from which `perf inject --jit` takes code and its lines.
pub fn tell_perf(name: &str, start: u64, code: &[u8], table: &LineTable) {
    const CODE_LOAD: u32 = 0;
    const DEBUG_INFO: u32 = 2;
    static DUMP: PerProcess<Mutex<Option<File>>> = PerProcess::new();
    let words =
        |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let record = |kind: u32, body: Vec<u8>| {
        [[kind, 16 + body.len() as u32].map(u32::to_le_bytes).as_flattened(), &now(), &body]
            .concat()
    };
    let mut rows: Vec<_> = rows(table, start).collect();
    // The last row only ends the one before it.
    rows.extend(rows.last().map(|&(_, line)| (start + code.len() as u64, line)));
    let mut lines = words(&[start, rows.len() as u64]);
    for (address, CodeLine { file, line, .. }) in rows {
        lines.extend(words(&[address, (*line).into()]));
        lines.extend(c_string(file));
    }
    let ids = u64::from(std::process::id()) * (1 << 32 | 1);
    let load = words(&[ids, start, start, code.len() as u64, start]);
    let load = [load, c_string(name), code.into()].concat();
    let mut dump = lock(DUMP.get_or_init(Mutex::default));
    let written = dump.take().map_or_else(open_dump, Ok).and_then(|file| {
        dump.insert(file).write_all(&[record(DEBUG_INFO, lines), record(CODE_LOAD, load)].concat())
    });
    if let Err(error) = written {
        tracing::warn!("cannot write the dump for perf: {error}");
    }
}
