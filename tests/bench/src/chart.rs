//! The table's ratios as bars on a logarithmic axis, in SVG.

use crate::table::Table;

const WIDTH: f64 = 760.0;
const ROW: f64 = 20.0;
const TOP: f64 = 70.0;
const LABELS: f64 = 200.0;
/// The axis runs over these powers of two.
const OCTAVES: (i32, i32) = (-2, 4);

fn position(ratio: f64) -> f64 {
    let (low, high) = (f64::from(OCTAVES.0), f64::from(OCTAVES.1));
    LABELS + 20.0 + (ratio.log2().clamp(low, high) - low) / (high - low) * (WIDTH - LABELS - 80.0)
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x='{x:.1}' y='{y}' text-anchor='{anchor}'>{words}</text>\n")
}

pub fn draw(table: &Table) -> String {
    let bars: Vec<_> =
        table.rows.iter().filter_map(|row| Some((&row.name, row.advantage?))).collect();
    let bottom = TOP + ROW * bars.len() as f64;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{}' font-family='sans-serif' \
         font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n",
        bottom + ROW
    );
    let title =
        format!("{} over the best other runtime (right is better)", table.columns[0].runtime);
    svg += &text(WIDTH / 2.0, 20.0, "middle", &title);
    svg += &text(WIDTH / 2.0, 38.0, "middle", &table.summary().unwrap_or_default());
    for ratio in (OCTAVES.0..=OCTAVES.1).map(|octave| 2f64.powi(octave)) {
        let (x, colour) = (position(ratio), if ratio == 1.0 { "black" } else { "#ddd" });
        svg += &format!("<path d='M{x:.1} {TOP}V{bottom}' stroke='{colour}'/>\n");
        svg += &text(x, TOP - 6.0, "middle", &format!("{ratio}×"));
    }
    for (index, (name, ratio)) in (0..).zip(bars) {
        let y = TOP + ROW * (f64::from(index) + 0.5);
        let (even, end) = (position(1.0), position(ratio));
        let colour = if ratio >= 1.0 { "#2a7ab0" } else { "#d9822b" };
        svg +=
            &format!("<path d='M{even:.1} {y}H{end:.1}' stroke='{colour}' stroke-width='14'/>\n");
        svg += &text(LABELS, y + 4.0, "end", name);
        svg += &text(even.max(end) + 5.0, y + 4.0, "start", &format!("{ratio:.2}"));
    }
    svg + "</svg>\n"
}
