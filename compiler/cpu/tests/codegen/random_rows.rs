//! Random guards, clamps and divisions of the ids, whose stretches the back end solves for. Many of
//! the values wrap in the middle of a row.

use crate::harness::Host;
use crate::patterns::check;
use zeolite_abi::CpuIsa;
use zeolite_oracle::{Dice, launch_header, seeds};

/// Grids and groups.
const SHAPES: [([u64; 2], [u32; 2]); 8] = [
    ([512, 2], [256, 1]),
    ([256, 4], [256, 2]),
    ([300, 3], [150, 3]),
    ([330, 2], [128, 1]),
    ([64, 12], [16, 4]),
    ([96, 9], [96, 9]),
    ([12, 2], [4, 1]),
    ([6, 3], [2, 1]),
];

/// Where a value starts: mostly near zero, or shortly before it wraps.
const ORIGINS: [i64; 8] = [0, 0, 1, -1, -70, 0x7fff_ffb0, 0xffff_ffb0, 0x7fff_ffff_ffff_ffb0];

struct Generator(Dice);

impl Generator {
    fn id(&mut self) -> String {
        let width = self.0.pick(&["n", "50", "128", "(n + y)", "(n - 30)"]);
        match self.0.below(10) {
            0 => format!("(g % {width})"),
            1 => format!("((g - 9) / {width})"),
            2 => format!("(get_global_id(0) % {width})"),
            3..6 => "l".into(),
            _ => "g".into(),
        }
    }

    /// A value that moves along a row, and a bound of its type that it may pass there.
    fn value_and_bound(&mut self) -> (String, String) {
        let (origin, slope) = (self.0.pick(&ORIGINS), self.0.pick(&[1, 1, 1, 1, -1, 2, 3, -4]));
        let types = ["int", "int", "uint", "long", "ulong"];
        let (inner, outer) = (self.0.pick(&types), self.0.pick(&types));
        let crossing = if self.0.percent(30) { self.0.below(3) } else { self.0.below(260) };
        let crossing = format!("({crossing} + {})", self.0.pick(&["0", "0", "n - 37", "y"]));
        let convert = |id| format!("({outer})({inner})((ulong){id} * {slope} + {origin}L)");
        (convert(self.id()), convert(crossing))
    }

    fn condition(&mut self, depth: u32) -> String {
        match self.0.below(if depth == 0 { 7 } else { 11 }) {
            0 => format!("y {} 1", self.0.pick(&["<", ">", "!="])),
            1..7 => {
                let (value, bound) = self.value_and_bound();
                format!("{value} {} {bound}", self.0.pick(&["<", "<", "<=", ">", ">=", "==", "!="]))
            }
            kind => {
                let operator = if kind == 7 { "||" } else { "&&" };
                format!("({} {operator} {})", self.condition(depth - 1), self.condition(depth - 1))
            }
        }
    }

    fn index(&mut self) -> String {
        let (value, bound) = self.value_and_bound();
        match self.0.below(5) {
            0 => format!("min({value}, {bound}) & 4095"),
            1 => format!("max({value}, {bound}) & 4095"),
            2 => format!("({} ? g + 7 : g + 1) & 4095", self.condition(0)),
            3 => format!("min(max({} - 2, 0), 7 * n)", self.0.pick(&["g", "l", "g % 128"])),
            _ => format!("{} + 9", self.id()),
        }
    }

    fn statement(&mut self) -> String {
        match self.0.below(6) {
            0 => format!("v = v * 3 + in[{}];", self.index()),
            1 => format!("if ({}) v ^= in[{}]; else v += 5;", self.condition(1), self.index()),
            2 => "for (int k = 0; k < n - 32; k++) v += in[k * 300 + g] ^ in[y + k];".into(),
            3 => {
                let (value, bound) = self.value_and_bound();
                let limit = format!("t < 5 && i {} {bound}", self.0.pick(&["<", "<=", ">"]));
                format!(
                    "{{ __typeof({value}) i = {value}; for (int t = 0; {limit}; i += 64, t++) v += i; }}"
                )
            }
            _ => format!("if ({}) v += in[{}];", self.condition(2), self.index()),
        }
    }

    fn kernel(&mut self) -> String {
        let mut body = String::from(
            "local uint s[1024]; uint v = 1; int own = get_local_id(1) * get_local_size(0) + l;",
        );
        for _ in 0..self.0.between(1, 3) {
            let work: String = (0..self.0.between(1, 3)).map(|_| self.statement()).collect();
            let guard = if self.0.percent(70) { self.condition(2) } else { "1".into() };
            body += &match self.0.below(3) {
                0 => format!(
                    "s[own] = v; for (int r = 0; r < n - 35; r++) {{
                       barrier(1); if ({guard}) {{ uint v = s[own] + r; {work} s[own] = v; }}
                     }} barrier(1); v += s[own - l]; barrier(1);"
                ),
                _ => format!("if ({guard}) {{ {work} out[y * get_global_size(0) + g] += v; }}"),
            };
        }
        if body.contains("barrier") {
            body += "out[2048 + y * get_global_size(0) + g] = v;";
        }
        body
    }
}

#[test]
fn rows_are_cut_where_their_conditions_change() {
    let hosts: Vec<_> = [CpuIsa::Avx2, CpuIsa::Avx512].into_iter().flat_map(Host::with).collect();
    for seed in seeds(24).take_while(|_| !hosts.is_empty()) {
        let mut generator = Generator(Dice::new(seed));
        let (grid, group) = generator.0.pick(&SHAPES);
        let body = format!("/* seed {seed} */ {}", generator.kernel());
        let host = &hosts[seed as usize % hosts.len()..][..1];
        check(host, &body, launch_header(&grid, &group), |_, _| true);
    }
}
