//! Reports, as text on standard error and as lines of JSON in the log.

use crate::fault::{Detail, Example, Fault, FaultKey, Faults, WorkItem};
use crate::launch::Launch;
use crate::suppressions::Suppressions;
use rustc_hash::FxHashSet;
use serde::Serialize;
use std::fmt::{self, Write as _};
use std::io::Write as _;
use std::sync::Mutex;
use zeolite_abi::{ArgumentKind, LaunchHeader};
use zeolite_check_plan::{AccessKind, Action, Frame, ObjectKind, Tag};
use zeolite_process::{PerProcess, lock};

/// Addresses below this come from null pointers.
const NULL_BYTES: u64 = 64 << 10;

#[derive(Serialize)]
struct Report {
    kind: &'static str,
    check: &'static str,
    kernel: String,
    summary: String,
    /// Of the first side.
    file: Option<String>,
    line: Option<u32>,
    /// Two for a race, and for work-items that wait at different barriers.
    sides: Vec<Side>,
    memory: Option<MemoryReport>,
    count: u64,
}

#[derive(Serialize)]
struct Side {
    action: String,
    work_item: [u64; 3],
    group: [u64; 3],
    frames: Vec<FrameReport>,
}

#[derive(Serialize)]
struct FrameReport {
    function: String,
    file: Option<String>,
    line: Option<u32>,
    text: Option<String>,
}

#[derive(Serialize)]
struct MemoryReport {
    object: String,
    /// The argument's name, or the variable's.
    name: Option<String>,
    argument: Option<u32>,
    /// An address, if there is no object.
    offset: i64,
    bytes: u32,
    size: Option<u64>,
}

/// A line of the log. Only the first for a place has the report.
#[derive(Serialize)]
struct LogLine<'a> {
    place: &'a str,
    count: u64,
    report: Option<&'a Report>,
}

#[derive(Default)]
struct Reporter {
    suppressions: Suppressions,
    reported: FxHashSet<String>,
}

fn complain(text: impl fmt::Display) {
    let _ = std::io::stderr().write_all(format!("zeolite: {text}\n").as_bytes());
}

impl Reporter {
    fn new() -> Self {
        let read = zeolite_settings::get().check_suppress.as_deref().map(Suppressions::read);
        let suppressions = read.and_then(|read| read.map_err(complain).ok()).unwrap_or_default();
        Self { suppressions, ..Self::default() }
    }
}

pub(crate) fn publish(launch: &Launch, faults: Faults) {
    static REPORTER: PerProcess<Mutex<Reporter>> = PerProcess::new();
    let (plan, kernel) = (&launch.kernel.plan, &launch.kernel.signature.name);
    let lacks_cells = launch.objects.lacks_cells.get().is_some();
    if faults.0.is_empty() && !lacks_cells {
        return;
    }
    let mut reporter = lock(REPORTER.get_or_init(|| Reporter::new().into()));
    if lacks_cells && reporter.reported.insert(kernel.clone()) {
        complain(format_args!("some memory of kernel `{kernel}` is too large to watch for races"));
    }
    let mut faults: Vec<_> = faults.0.into_iter().collect();
    faults.sort_by_key(|(key, _)| *key);
    let mut reports: Vec<(String, Report)> = Vec::new();
    for (key, (count, example)) in faults {
        let sites = [key.site].into_iter().chain(key.other_site);
        let (frames, check) =
            (sites.flat_map(|n| &plan.sites[n as usize].frames), key.fault.check());
        if !plan.checks.has(check) || reporter.suppressions.cover(check, kernel, frames) {
            continue;
        }
        let report = describe(launch, key, count, example);
        let place = report.place();
        match reports.iter_mut().find(|(known, _)| *known == place) {
            Some((_, known)) => known.count += count,
            None => reports.push((place, report)),
        }
    }
    let mut log = String::new();
    for (place, report) in &reports {
        let is_new = reporter.reported.insert(place.clone());
        if is_new {
            complain(report);
        }
        let line = LogLine { place, count: report.count, report: is_new.then_some(report) };
        let _ = writeln!(log, "{}", serde_json::to_string(&line).unwrap_or_default());
    }
    if let Some(path) = zeolite_settings::get().check_log.as_ref().filter(|_| !log.is_empty()) {
        let file = std::fs::OpenOptions::new().append(true).create(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(log.as_bytes())) {
            complain(format_args!("cannot write {}: {error}", path.display()));
        }
    }
}

fn describe(launch: &Launch, key: FaultKey, count: u64, example: Example) -> Report {
    let sites = &launch.kernel.plan.sites;
    let side = |site: Option<u32>, item: WorkItem| {
        let site = site.map(|site| &sites[site as usize]);
        let (work_item, group) = locate(&launch.header, item);
        let action = site.map_or("access".into(), |site| name_action(site.action));
        let frames = site.map_or(&[][..], |site| &site.frames);
        let has_own = frames.iter().any(|frame| frame.is_own);
        let frames = frames.iter().filter(|frame| frame.is_own || !has_own);
        Side { action, work_item, group, frames: frames.map(describe_frame).collect() }
    };
    let mut sides = vec![side(Some(key.site), example.item)];
    sides.extend(example.other.map(|item| side(key.other_site, item)));
    // An optimised access may have lost its line.
    sides.sort_by_key(|side| side.frames.first().is_none_or(|frame| frame.file.is_none()));
    let (action, own) = (sites[key.site as usize].action, &sides[0].action);
    let (bytes, align) = match action {
        Action::Access { bytes, align, .. } => (bytes, align),
        _ => (0, 0),
    };
    let memory = match example.detail {
        Detail::Memory { tag, offset } => Some(describe_memory(launch, tag, offset, bytes)),
        _ => None,
    };
    let summary = match (key.fault, example.detail) {
        (_, Detail::Barrier { arrived, of, is_sub_group }) => {
            let group = if is_sub_group { "sub-group" } else { "group" };
            format!("{arrived} of the {group}'s {of} work-items reach the barrier")
        }
        (Fault::Uninitialised, _) => format!("a value that nothing has written decides {own}"),
        (Fault::Race, _) => format!("nothing orders {own} and {}", sides[1].action),
        (Fault::ReadOnly, _) => format!("{own} to read-only memory"),
        (Fault::Misaligned, _) => format!("{own} that needs an alignment of {align}"),
        _ => own.clone(),
    };
    let first = sides[0].frames.first();
    Report {
        kind: key.fault.name(),
        check: key.fault.check().name(),
        kernel: launch.kernel.signature.name.clone(),
        summary,
        file: first.and_then(|frame| frame.file.clone()),
        line: first.and_then(|frame| frame.line),
        sides,
        memory,
        count,
    }
}

fn name_action(action: Action) -> String {
    match action {
        Action::Access { kind, bytes, .. } => {
            let kind = match kind {
                AccessKind::Read => "a read",
                AccessKind::Write => "a write",
                AccessKind::AtomicRead => "an atomic read",
                AccessKind::AtomicWrite | AccessKind::AtomicUpdate => "an atomic write",
            };
            format!("{kind} of {}", counted(bytes.into(), "byte"))
        }
        Action::Branch => "a branch".into(),
        Action::Address => "an address".into(),
        Action::Barrier => "a barrier".into(),
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn describe_frame(Frame { function, file, line, text, .. }: &Frame) -> FrameReport {
    let from_disk = || {
        // The name comes from the module, and need not be that of an ordinary file.
        std::fs::metadata(file).ok().filter(std::fs::Metadata::is_file)?;
        let text = String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned();
        Some(text.lines().nth(line.checked_sub(1)? as usize)?.trim().to_owned())
    };
    let has_line = !file.is_empty();
    FrameReport {
        function: function.clone(),
        file: has_line.then(|| file.clone()),
        line: has_line.then_some(*line),
        text: text.clone().or_else(from_disk),
    }
}

/// The global id, and the group's.
fn locate(header: &LaunchHeader, item: WorkItem) -> ([u64; 3], [u64; 3]) {
    use std::array::from_fn;
    let split = |linear: u64, [x, y, _]: [u64; 3]| [linear % x, linear / x % y, linear / x / y];
    let size = header.group_size.map(u64::from);
    let id = match item {
        WorkItem::Global(linear) => split(linear, header.global_size),
        WorkItem::InGroup { group, local } => {
            let group = split(group, header.group_count);
            let first: [u64; 3] = from_fn(|d| group[d] * size[d]);
            let local = split(local, from_fn(|d| size[d].min(header.global_size[d] - first[d])));
            from_fn(|d| first[d] + local[d])
        }
    };
    (from_fn(|d| id[d] + header.global_offset[d]), from_fn(|d| id[d] / size[d]))
}

fn describe_memory(launch: &Launch, tag: Tag, offset: u64, bytes: u32) -> MemoryReport {
    let (arguments, object) = (&launch.kernel.signature.arguments, launch.objects.get(tag));
    let planned = launch.kernel.plan.objects.get(tag.index()).filter(|_| !tag.has(Tag::IN_TABLE));
    let (what, name, argument) = match planned.map(|planned| &planned.kind) {
        Some(&ObjectKind::Pointer { argument, offset }) => {
            let own = &arguments[argument as usize];
            let what = match own.kind {
                ArgumentKind::Value if own.size > 8 => {
                    format!("the pointer at byte {} of argument {argument}", offset - own.offset)
                }
                ArgumentKind::Local => format!("local argument {argument}"),
                _ => format!("argument {argument}"),
            };
            (what, &*own.name, Some(argument))
        }
        Some(&ObjectKind::Value { argument }) => {
            (format!("argument {argument}"), &*arguments[argument as usize].name, Some(argument))
        }
        Some(ObjectKind::Variable { name, .. }) => ("the variable".into(), &**name, None),
        Some(ObjectKind::Local { name, .. }) => ("the local variable".into(), &**name, None),
        Some(ObjectKind::Private { .. }) => ("a private variable".into(), "", None),
        None => match object.map(|object| (object, launch.objects.argument_in(object))) {
            Some((_, Some(index))) => {
                let what = format!("the allocation of argument {index}");
                (what, &*arguments[index].name, Some(index as u32))
            }
            Some((object, None)) => (format!("the allocation at {:#x}", object.start), "", None),
            None => ("a pointer".into(), "", None),
        },
    };
    let named = if name.is_empty() { what } else { format!("{what} `{name}`") };
    let is_traced = !tag.has(Tag::UNTRACED);
    let is_null = object.map_or(offset < NULL_BYTES, |object| object.pointer == 0);
    MemoryReport {
        object: match object {
            _ if !is_traced && is_null => format!("{named}, which is null"),
            _ if !is_traced => format!("{named}, which leads to no allocation"),
            Some(object) if object.is_freed => format!("{named}, which has been freed"),
            _ => named,
        },
        name: (!name.is_empty()).then(|| name.into()),
        argument,
        offset: offset as i64,
        bytes,
        size: object.filter(|_| is_traced).map(|object| object.size),
    }
}

impl Report {
    /// What it has in common with those that need not be shown again.
    fn place(&self) -> String {
        let of_side = |side: &Side| match side.frames.first() {
            Some(FrameReport { file: Some(file), line: Some(line), text, .. }) => {
                // Every OpenCL program has a file `<source>`.
                format!("{file}:{line} {text:?}")
            }
            frame => {
                let name = self.memory.as_ref().and_then(|memory| memory.argument);
                format!("{:?} {} {name:?}", frame.map(|frame| &frame.function), side.action)
            }
        };
        let mut sides: Vec<String> = self.sides.iter().map(of_side).collect();
        sides.sort();
        format!("{} {} {} {}", self.check, self.kind, self.kernel, sides.join(" "))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}: {}, in kernel `{}`", self.kind, self.summary, self.kernel)?;
        for Side { action, work_item: [x, y, z], group: [i, j, k], frames } in &self.sides {
            writeln!(out, "  {action} by work-item ({x}, {y}, {z}) of group ({i}, {j}, {k})")?;
            for (depth, FrameReport { function, file, line, text }) in frames.iter().enumerate() {
                let at = file.as_ref().zip(*line).map(|(file, line)| format!("{file}:{line} "));
                let how = match (depth, &at) {
                    (0, Some(_)) => "at ",
                    (0, None) => "",
                    (_, Some(_)) => "called at ",
                    (_, None) => "called ",
                };
                writeln!(out, "    {how}{}in `{function}`", at.unwrap_or_default())?;
                text.iter().try_for_each(|text| writeln!(out, "        {text}"))?;
            }
        }
        match &self.memory {
            Some(MemoryReport { object, offset, size: Some(size), .. }) => {
                writeln!(out, "  at offset {offset} of {object}, of {}", counted(*size, "byte"))?;
            }
            Some(MemoryReport { object, offset, .. }) => {
                writeln!(out, "  at address {offset:#x}, through {object}")?;
            }
            None => {}
        }
        if self.file.is_none() {
            writeln!(out, "  the module has no source lines; compile it with -g to get them")?;
        }
        write!(out, "  {} in this launch", counted(self.count, "time"))
    }
}
