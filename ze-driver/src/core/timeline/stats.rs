//! The totals that are printed at exit.

use super::Activity;
use std::collections::HashMap;
use std::io::Write;
use zeolite_hal::Span;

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
    fn add(&mut self, span: Span) {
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
    pub fn add_build(&mut self, span: Span, was_cached: bool) {
        if was_cached { &mut self.cached } else { &mut self.compiled }.add(span);
    }

    pub fn add_activity(&mut self, activity: Activity, span: Span) {
        match activity {
            Activity::Kernel(name) => self.kernels.entry(name).or_default().add(span),
            Activity::Copy { .. } => self.copies.add(span),
            Activity::Fill { .. } => self.fills.add(span),
        }
    }

    pub fn print(&self) {
        let mut kernels: Vec<_> = self.kernels.iter().collect();
        kernels.sort_by_key(|(name, total)| (std::cmp::Reverse(total.nanoseconds), *name));
        let mut table = format!("zeolite: statistics of process {}\n", std::process::id());
        table += &format!("{:>9} {:>12} {:>12}\n", "count", "total ms", "mean ms");
        table.extend(kernels.into_iter().map(|(name, total)| total.row(&format!("kernel {name}"))));
        table += &self.copies.row("copies");
        table += &self.fills.row("fills");
        table += &self.compiled.row("compiles");
        table += &self.cached.row("cache hits");
        let _ = std::io::stderr().write_all(table.as_bytes());
    }
}
