//! How the cost of building one kernel grows with its code.

use crate::digest::Check;
use crate::launches::TINY;
use crate::process::{peak_mib, processor_seconds};
use crate::record::{Better, Figure};
use crate::session::Session;
use crate::workloads::{Argument, Problem};
use anyhow::Result;
use serde::{Deserialize, Serialize};

const ITEMS: usize = 64;

/// What a kernel has many of.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Shape {
    CallSites,
    Cases,
    Statements,
}

impl Shape {
    pub const ALL: [Self; 3] = [Self::CallSites, Self::Cases, Self::Statements];

    pub fn name(self) -> &'static str {
        match self {
            Self::CallSites => "call sites",
            Self::Cases => "cases",
            Self::Statements => "statements",
        }
    }

    fn source(self, factor: u32) -> String {
        let repeat = |count: u32, line: fn(u32) -> String| (0..count).map(line).collect::<String>();
        let (functions, body) = match self {
            Self::CallSites => (
                format!("void stir(uint *s) {{ {} }}", repeat(400, round)),
                repeat(5 * factor, |n| format!("if (s[{}] & {}) stir(s);\n", n % 8, 1 << (n % 3))),
            ),
            Self::Cases => {
                let case =
                    |n| format!("case {n}: {} s[0] += out[{}]; break;", round(8 * n), n % 64);
                (String::new(), format!("switch (s[7]) {{ {} }}", repeat(300 * factor, case)))
            }
            Self::Statements => (String::new(), repeat(600 * factor, round)),
        };
        format!(
            "{functions}
            kernel void grown(global uint *out) {{
                uint id = get_global_id(0), s[8];
                for (int i = 0; i < 8; i++) s[i] = out[i] + id * i;
                {body}
                out[{ITEMS} + id] = s[0] ^ s[1] ^ s[2] ^ s[3] ^ s[4] ^ s[5] ^ s[6] ^ s[7];
            }}"
        )
    }
}

/// One step of a hash function.
fn round(n: u32) -> String {
    let [a, b, c, d] = [0, 1, 3, 6].map(|ahead| (n + ahead) % 8);
    let (turn, key) = (n % 31 + 1, n.wrapping_mul(0x9e37_79b9));
    format!("s[{a}] += rotate(s[{b}], {turn}u) ^ (s[{c}] & s[{d}]) ^ {key}u;\n")
}

/// Some runtimes generate code at the first launch, so each kernel runs once.
pub fn measure(session: &Session, shape: Shape) -> Result<()> {
    let arguments = vec![Argument::Output(8 * ITEMS, Check::Exact)];
    let problem = Problem { grid: vec![ITEMS], arguments };
    let build = |source: &str, name| -> Result<_> {
        let start = processor_seconds()?;
        let bound = session.bind(&session.build(source)?, name, &problem)?;
        bound.run(1)?;
        Ok((processor_seconds()? - start, peak_mib()?, bound.output()?.digest(shape.name())?))
    };
    let (_, loaded, _) = build(TINY, "tiny")?;
    let (small_time, small_peak, _) = build(&shape.source(1), "grown")?;
    let (large_time, large_peak, digest) = build(&shape.source(10), "grown")?;

    let name = shape.name();
    let large = Figure::new(&format!("Build of many {name}"), large_time, "CPU s", Better::Lower);
    Figure { digest: Some(digest), ..large }.send();
    let memory = (large_peak - loaded) / (small_peak - loaded).max(1.0);
    for (what, factor) in [("time", large_time / small_time), ("memory", memory)] {
        Figure::new(&format!("Ten times the {name}: {what}"), factor, "×", Better::Neither).send();
    }
    Ok(())
}
