//! The totals that are printed at exit.

use crate::Activity;
use std::collections::HashMap;
use std::io::Write;
use std::ops::Range;

#[derive(Default)]
pub struct Stats {
    kernels: HashMap<String, Total>,
    copies: Total,
    fills: Total,
    compiled: Total,
    cached: Total,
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

    fn row(self, name: &str) -> String {
        let total = self.nanoseconds as f64 / 1e6;
        format!(
            "{:>9} {total:>12.3} {:>12.4}  {name}\n",
            self.count,
            total / self.count.max(1) as f64
        )
    }
}

impl Stats {
    pub fn add_build(&mut self, span: &Range<u64>, was_cached: bool) {
        if was_cached { &mut self.cached } else { &mut self.compiled }.add(span);
    }

    pub fn add_activity(&mut self, activity: Activity, span: &Range<u64>) {
        match activity {
            Activity::Kernel(name) => self.kernels.entry(name).or_default().add(span),
            Activity::Copy { .. } => self.copies.add(span),
            Activity::Fill { .. } => self.fills.add(span),
        }
    }

    /// Prints nothing for a process that did nothing, such as the child of a `fork`.
    pub fn print(&self, title: &str) {
        let mut kernels: Vec<_> = self.kernels.iter().collect();
        kernels.sort_by_key(|(name, total)| (std::cmp::Reverse(total.nanoseconds), *name));
        let kernels = kernels.into_iter().map(|(name, total)| (format!("kernel {name}"), *total));
        let transfers = [("copies".into(), self.copies), ("fills".into(), self.fills)];
        let work = kernels.chain(transfers).filter(|(_, total)| total.count != 0);
        let work: String = work.map(|(name, total)| total.row(&name)).collect();
        if work.is_empty() && self.compiled.count + self.cached.count == 0 {
            return;
        }
        let mut table = format!("zeolite: {title} of process {}\n", std::process::id());
        table += &format!("{:>9} {:>12} {:>12}\n{work}", "count", "total ms", "mean ms");
        table += &self.compiled.row("compiles");
        table += &self.cached.row("cache hits");
        let _ = std::io::stderr().write_all(table.as_bytes());
    }
}
