//! The runtimes side by side, as Markdown. The first is the subject, and the others its peers.

use crate::record::{Better, Column, Figure};
use crate::workloads::WORKLOADS;
use std::fmt::{self, Display, Formatter};

pub struct Row {
    pub name: String,
    is_kernel: bool,
    /// How many times as good as the best peer the subject is.
    pub advantage: Option<f64>,
    unit: String,
    cells: Vec<String>,
}

pub struct Table<'a> {
    pub columns: &'a [Column],
    pub rows: Vec<Row>,
    pub subject_is_wrong: bool,
}

/// To three digits, or to a whole number.
pub fn rounded(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { (2.0 - value.log10().floor()).clamp(0.0, 4.0) };
    format!("{value:.*}", decimals as usize)
}

/// A result counts if it is the only one, or if another runtime's agrees with it.
fn is_confirmed(figure: &Figure, all: &[Option<&Figure>]) -> bool {
    let digests = || all.iter().flatten().filter_map(|figure| figure.digest.as_ref());
    figure.digest.as_ref().is_none_or(|own| {
        digests().filter(|other| own.agrees_with(other)).count() >= digests().count().min(2)
    })
}

impl<'a> Table<'a> {
    pub fn new(columns: &'a [Column]) -> Self {
        let mut table =
            Self { columns, rows: vec![], subject_is_wrong: !columns[0].failures.is_empty() };
        for figure in columns.iter().flat_map(|column| &column.figures) {
            if table.rows.iter().all(|row| row.name != figure.name) {
                table.add_row(figure);
            }
        }
        table.rows.sort_by_key(|row| !row.is_kernel);
        table
    }

    fn add_row(&mut self, Figure { name, unit, better, .. }: &Figure) {
        let figures: Vec<_> = self.columns.iter().map(|column| column.figure(name)).collect();
        let confirmed = |figure: &&Figure| is_confirmed(figure, &figures);
        let cell = |figure: &Option<&Figure>| match figure {
            Some(figure) if confirmed(figure) => rounded(figure.value),
            Some(_) => "differs".into(),
            None => "-".into(),
        };
        let merit = |figure: &Option<&Figure>| match (figure.filter(confirmed), better) {
            (Some(figure), Better::Lower) => Some(figure.value.recip()),
            (Some(figure), Better::Higher) => Some(figure.value),
            _ => None,
        };
        let best_peer = figures[1..].iter().filter_map(merit).reduce(f64::max);
        self.subject_is_wrong |= figures[0].is_some_and(|figure| !confirmed(&figure));
        self.rows.push(Row {
            name: name.clone(),
            is_kernel: WORKLOADS.iter().any(|workload| workload.name == name.as_str()),
            advantage: merit(&figures[0]).zip(best_peer).map(|(own, peer)| own / peer),
            unit: unit.clone(),
            cells: figures.iter().map(cell).collect(),
        });
    }

    fn kernel_advantages(&self) -> impl Iterator<Item = (&str, f64)> {
        let kernels = self.rows.iter().filter(|row| row.is_kernel);
        kernels.filter_map(|row| Some((&*row.name, row.advantage?)))
    }

    pub fn summary(&self) -> Option<String> {
        let (name, worst) = self.kernel_advantages().min_by(|a, b| a.1.total_cmp(&b.1))?;
        let count = self.kernel_advantages().count();
        let logarithms: f64 = self.kernel_advantages().map(|(_, ratio)| ratio.ln()).sum();
        let mean = (logarithms / count as f64).exp();
        Some(format!("{count} kernels: geometric mean {mean:.2}, worst {worst:.2} ({name})"))
    }
}

impl Display for Table<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let mut line = |name: &str, unit: &str, cells: Vec<&str>, ratio: &str| {
            write!(out, "| {name:<32} | {unit:<7} |")?;
            cells.iter().try_for_each(|cell| write!(out, " {cell:>9} |"))?;
            writeln!(out, " {ratio:>14} |")
        };
        let names = self.columns.iter().map(|column| &*column.runtime).collect();
        line("", "Unit", names, "Over best peer")?;
        line("---", "---", vec!["--:"; self.columns.len()], "--:")?;
        for Row { name, unit, cells, advantage, .. } in &self.rows {
            let ratio = advantage.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
            line(name, unit, cells.iter().map(String::as_str).collect(), &ratio)?;
        }
        writeln!(out)?;
        if let Some(summary) = self.summary() {
            writeln!(out, "{summary}.\n")?;
        }
        for Column { runtime, device, failures, .. } in self.columns {
            writeln!(out, "- {runtime}: {device}")?;
            if !failures.is_empty() {
                writeln!(out, "  - failed: {}", failures.join(", "))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::digest::Digest;

    fn column(milliseconds: f64, hash: u64) -> Column {
        let figure = Figure::new("triad", milliseconds, "ms", Better::Lower);
        Column {
            figures: vec![Figure { digest: Some(Digest::Hash(hash)), ..figure }],
            ..Column::default()
        }
    }

    #[test]
    fn a_peer_with_a_wrong_result_does_not_count() {
        let columns = [column(2.0, 7), column(1.0, 8), column(6.0, 7)];
        let table = Table::new(&columns);
        assert_eq!((table.rows[0].advantage, table.subject_is_wrong), (Some(3.0), false));
    }

    #[test]
    fn a_checked_figure_need_not_be_a_kernel() {
        let mut columns = [column(2.0, 7), column(6.0, 7)];
        assert!(Table::new(&columns).summary().is_some());
        columns.iter_mut().for_each(|column| column.figures[0].name = crate::sgemm::FIGURE.into());
        assert_eq!(Table::new(&columns).summary(), None);
    }

    #[test]
    fn a_subject_that_no_peer_confirms_is_wrong() {
        let columns = [column(2.0, 9), column(1.0, 7), column(6.0, 7)];
        let table = Table::new(&columns);
        assert_eq!((table.rows[0].advantage, table.subject_is_wrong), (None, true));
    }
}
