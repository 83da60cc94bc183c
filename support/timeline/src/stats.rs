//! The table that is printed at exit.

use crate::{Activity, Build, LaunchShape, ModuleId, Subject};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};
use std::io::Write;
use std::ops::Range;

/// How many of a kernel's launch sizes get a row, and how many are told apart to find those.
const SHOWN_SHAPES: usize = 5;
const COUNTED_SHAPES: usize = 1024;
/// How many of a build's kernels are named.
const SHOWN_KERNELS: usize = 4;
/// How much of a source's first line stands for it.
const SHOWN_CHARACTERS: usize = 60;

#[derive(Default)]
pub struct Stats {
    /// Modules are numbered from 1, in the order in which they are first seen.
    module_numbers: HashMap<ModuleId, usize>,
    /// By name and module number.
    kernels: BTreeMap<(String, usize), Launches>,
    copies: Total,
    fills: Total,
    /// By what was built.
    compiled: BTreeMap<String, Total>,
    cached: BTreeMap<String, Total>,
}

#[derive(Default)]
struct Launches {
    all: Total,
    by_shape: BTreeMap<LaunchShape, Total>,
}

#[derive(Clone, Copy, Default)]
struct Total {
    count: u64,
    nanoseconds: u64,
}

impl Total {
    fn add(&mut self, span: &Range<u64>) {
        self.count += 1;
        self.nanoseconds += span.end.saturating_sub(span.start);
    }

    fn sum<'a>(totals: impl Iterator<Item = &'a Self>) -> Self {
        totals.fold(Self::default(), |sum, total| Self {
            count: sum.count + total.count,
            nanoseconds: sum.nanoseconds + total.nanoseconds,
        })
    }

    fn row(self, name: impl Display) -> String {
        let total = self.nanoseconds as f64 / 1e6;
        let mean = total / self.count.max(1) as f64;
        format!("{:>9} {total:>12.3} {mean:>12.4}  {name}\n", self.count)
    }
}

fn longest_first<K>(totals: &BTreeMap<K, Total>) -> Vec<(&K, &Total)> {
    let mut totals: Vec<_> = totals.iter().collect();
    totals.sort_by_key(|(_, total)| Reverse(total.nanoseconds));
    totals
}

impl Display for LaunchShape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let used = self.dimensions as usize;
        let [global, group] = [self.global, self.group.map(u64::from)]
            .map(|sizes| sizes.iter().take(used).map(u64::to_string).collect::<Vec<_>>().join("x"));
        write!(f, "global {global}, group {group}")
    }
}

impl Launches {
    fn add(&mut self, shape: LaunchShape, span: &Range<u64>) {
        self.all.add(span);
        if self.by_shape.len() < COUNTED_SHAPES || self.by_shape.contains_key(&shape) {
            self.by_shape.entry(shape).or_default().add(span);
        }
    }

    fn rows(&self, kernel: &str) -> String {
        let mut shapes = longest_first(&self.by_shape);
        if let [(only, _)] = shapes[..] {
            return self.all.row(format_args!("{kernel}: {only}"));
        }
        shapes.truncate(SHOWN_SHAPES);
        let mut rows = self.all.row(kernel);
        rows.extend(shapes.iter().map(|(shape, total)| total.row(format_args!("  {shape}"))));
        let shown = Total::sum(shapes.iter().map(|(_, total)| *total));
        let (count, nanoseconds) =
            (self.all.count - shown.count, self.all.nanoseconds - shown.nanoseconds);
        if count != 0 {
            rows += &Total { count, nanoseconds }.row("  other sizes");
        }
        rows
    }
}

fn kernel_list(kernels: Option<&[&str]>) -> String {
    match kernels {
        None => "failed".into(),
        Some([]) => "no kernels".into(),
        Some(names) if names.len() <= SHOWN_KERNELS => names.join(", "),
        Some(names) => {
            let (shown, rest) = names.split_at(SHOWN_KERNELS);
            format!("{} and {} more", shown.join(", "), rest.len())
        }
    }
}

fn first_line(source: &[u8]) -> String {
    let source = String::from_utf8_lossy(source);
    let line = source.trim_start().lines().next().unwrap_or_default();
    line.chars().filter(|character| !character.is_control()).take(SHOWN_CHARACTERS).collect()
}

impl Stats {
    fn number(&mut self, module: ModuleId) -> usize {
        let next = self.module_numbers.len() + 1;
        *self.module_numbers.entry(module).or_insert(next)
    }

    pub fn add_build(&mut self, build: &Build, span: &Range<u64>) {
        let mut name = match &build.subject {
            Subject::OpenClC { source, kernels } => match kernels.as_deref() {
                named @ Some([_, ..]) => format!("program: {}", kernel_list(named)),
                none => format!("program `{}`: {}", first_line(source), kernel_list(none)),
            },
            Subject::Constants => "a list of specialization constants".into(),
            Subject::Module { module, kernels } => {
                format!("module {}: {}", self.number(*module), kernel_list(kernels.as_deref()))
            }
            Subject::Kernel { module, name } => {
                format!("code for {name} (module {})", self.number(*module))
            }
        };
        if build.in_background {
            name += ", in the background";
        }
        let builds = if build.was_cached { &mut self.cached } else { &mut self.compiled };
        builds.entry(name).or_default().add(span);
    }

    pub fn add_activity(&mut self, activity: Activity, span: &Range<u64>) {
        match activity {
            Activity::Kernel { name, module, shape } => {
                let module = self.number(module);
                self.kernels.entry((name, module)).or_default().add(shape, span);
            }
            Activity::Copy { .. } => self.copies.add(span),
            Activity::Fill { .. } => self.fills.add(span),
        }
    }

    /// Prints nothing for a process that did nothing, such as the child of a `fork`.
    pub fn print(&self, title: &str) {
        let mut kernels: Vec<_> = self.kernels.iter().collect();
        kernels.sort_by_key(|(_, launches)| Reverse(launches.all.nanoseconds));
        let mut rows = String::new();
        for ((name, module), launches) in kernels {
            rows += &launches.rows(&format!("kernel {name} (module {module})"));
        }
        for (name, total) in [("copies", self.copies), ("fills", self.fills)] {
            rows.extend((total.count != 0).then(|| total.row(name)));
        }
        if rows.is_empty() && self.compiled.is_empty() && self.cached.is_empty() {
            return;
        }
        for (heading, builds) in [("compiles", &self.compiled), ("cache hits", &self.cached)] {
            rows += &Total::sum(builds.values()).row(heading);
            for (name, total) in longest_first(builds) {
                rows += &total.row(format_args!("  {name}"));
            }
        }
        let mut table = format!("zeolite: {title} of process {}\n", std::process::id());
        table += &format!("{:>9} {:>12} {:>12}\n{rows}", "count", "total ms", "mean ms");
        let _ = std::io::stderr().write_all(table.as_bytes());
    }
}
