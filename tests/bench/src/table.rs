//! The runtimes side by side, as Markdown. The first is the subject, and the others its peers.

use crate::families;
use crate::record::{Better, Column, Figure};
use crate::workloads::WORKLOADS;
use std::fmt::{self, Display, Formatter};

pub struct Row {
    pub name: String,
    is_kernel: bool,
    /// How many times as good as the best peer the subject is.
    pub advantage: Option<f64>,
    /// For a style of a family: the hand-written version's time, and the subject's share of its speed.
    by_hand: Option<String>,
    share: Option<f64>,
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
        digests().filter(|other| own == *other).count() >= digests().count().min(2)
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

    /// `by_hand` has a figure for each family.
    pub fn with_shares_of(mut self, by_hand: &Column) -> Self {
        for row in &mut self.rows {
            let Some((family, _)) = families::find(&row.name) else { continue };
            let limit = by_hand.figure(family.name);
            let pair = limit.zip(self.columns[0].figure(&row.name));
            let agreed = pair.filter(|(limit, own)| limit.digest == own.digest);
            row.share = agreed.map(|(limit, own)| limit.value / own.value);
            row.by_hand = Some(match (pair, agreed) {
                (None, _) => "-".into(),
                (Some(_), None) => "differs".into(),
                (_, Some((limit, _))) => rounded(limit.value),
            });
        }
        self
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
            by_hand: None,
            share: None,
            unit: unit.clone(),
            cells: figures.iter().map(cell).collect(),
        });
    }

    /// The geometric mean and the worst of what `pick` finds in the rows.
    fn summarise(&self, what: &str, pick: impl Fn(&Row) -> Option<f64>) -> Option<String> {
        let found = || self.rows.iter().filter_map(|row| Some((&row.name, pick(row)?)));
        let (name, worst) = found().min_by(|a, b| a.1.total_cmp(&b.1))?;
        let count = found().count();
        let mean = (found().map(|(_, ratio)| ratio.ln()).sum::<f64>() / count as f64).exp();
        Some(format!("{count} {what}: geometric mean {mean:.2}, worst {worst:.2} ({name})"))
    }

    pub fn summary(&self) -> Option<String> {
        self.summarise("kernels", |row| row.advantage.filter(|_| row.is_kernel))
    }
}

impl Display for Table<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let has_shares = self.rows.iter().any(|row| row.by_hand.is_some());
        let mut line =
            |name: &str, unit: &str, cells: Vec<&str>, ratio: &str, shares: [&str; 2]| {
                write!(out, "| {name:<32} | {unit:<7} |")?;
                cells.iter().try_for_each(|cell| write!(out, " {cell:>9} |"))?;
                write!(out, " {ratio:>14} |")?;
                shares
                    .iter()
                    .filter(|_| has_shares)
                    .try_for_each(|cell| write!(out, " {cell:>9} |"))?;
                writeln!(out)
            };
        let names = self.columns.iter().map(|column| &*column.runtime).collect();
        line("", "Unit", names, "Over best peer", ["By hand", "Share"])?;
        line("---", "---", vec!["--:"; self.columns.len()], "--:", ["--:"; 2])?;
        for Row { name, unit, cells, advantage, by_hand, share, .. } in &self.rows {
            let ratio = advantage.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
            let share = share.map(|share| format!("{:.0}%", 100.0 * share)).unwrap_or_default();
            let shares = [by_hand.as_deref().unwrap_or_default(), &share];
            line(name, unit, cells.iter().map(String::as_str).collect(), &ratio, shares)?;
        }
        writeln!(out)?;
        let summaries = [
            self.summary(),
            self.summarise("styles over the best peer", |row| {
                row.by_hand.as_ref().and(row.advantage)
            }),
            self.summarise("styles as a share of hand-written code", |row| row.share),
        ];
        summaries.iter().flatten().try_for_each(|summary| writeln!(out, "{summary}.\n"))?;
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
            figures: vec![Figure { digest: Some(Digest(hash)), ..figure }],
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
    fn a_share_needs_the_same_result_as_the_hand_written_version() {
        let named = |name: &str, mut column: Column| {
            column.figures[0].name = name.into();
            column
        };
        let columns = [named("scan/in_place", column(4.0, 7))];
        let share = |digest| {
            Table::new(&columns).with_shares_of(&named("scan", column(3.0, digest))).rows[0].share
        };
        assert_eq!((share(7), share(8)), (Some(0.75), None));
    }

    #[test]
    fn a_subject_that_no_peer_confirms_is_wrong() {
        let columns = [column(2.0, 9), column(1.0, 7), column(6.0, 7)];
        let table = Table::new(&columns);
        assert_eq!((table.rows[0].advantage, table.subject_is_wrong), (None, true));
    }
}
