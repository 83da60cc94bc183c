//! Random fields of records of every width, at indices of every kind, in groups of every shape. The
//! arrays end where their buffers do.

use crate::harness::Host;
use crate::patterns::check;
use zeolite_abi::CpuIsa;
use zeolite_oracle::{Dice, launch_header, seeds};

const BUFFER_BYTES: u64 = 16384;
const TYPES: [(&str, u64); 4] = [("uchar", 1), ("short", 2), ("uint", 4), ("ulong", 8)];

/// Grids and groups.
const SHAPES: [([u64; 3], [u32; 3]); 7] = [
    ([32, 8, 1], [16, 4, 1]),
    ([32, 8, 1], [32, 8, 1]),
    ([4, 8, 8], [2, 8, 8]),
    ([2, 32, 2], [1, 16, 2]),
    ([6, 40, 1], [3, 20, 1]),
    ([4, 4, 16], [4, 2, 16]),
    ([192, 1, 1], [64, 1, 1]),
];

struct Generator {
    dice: Dice,
    grid: [u64; 3],
    items: u64,
}

impl Generator {
    /// A different number below `items` for each work-item.
    fn position(&mut self) -> String {
        let [_, height, depth] = self.grid;
        match self.dice.below(5) {
            0 => format!("((z * w + x) * {height} + y)"),
            1 => format!("((x * {height} + y) * {depth} + z)"),
            2 => format!("({} - ((z * {height} + y) * w + x))", self.items - 1),
            3 => format!("(((z * {height} + y) * w + x) * one)"),
            _ => format!("((z * {height} + y) * w + x)"),
        }
    }

    fn index(&mut self) -> String {
        let (at, last) = (self.position(), self.items - 1);
        match self.dice.below(8) {
            0 => format!("min((int){at} + 9, {last})"),
            1 => format!("abs((int){at} - 5)"),
            2 => format!("({at} / shape * shape + {at} % shape * one)"),
            3 => format!("((size_t)(in[{at}] & 127) * one)"),
            4 => format!("({last} - (in[{at}] & 3))"),
            5 => format!("({at} * (x > 1))"),
            _ => at,
        }
    }

    /// Declares `p`, a record of `buffer`, and returns some of its fields.
    fn record(&mut self, buffer: &str, index: &str) -> (String, Vec<u64>) {
        let ((ty, size), pitch) =
            (self.dice.pick(&TYPES), self.dice.pick(&[1, 2, 3, 4, 4, 5, 7, 8]));
        let fields: Vec<u64> = (0..pitch).filter(|&at| at == 0 || self.dice.percent(75)).collect();
        let used = (self.items - 1) * pitch + fields[fields.len() - 1] + 1;
        let start = BUFFER_BYTES / size - used;
        (format!("global {ty} *p = (global {ty} *){buffer} + {start} + {index} * {pitch};"), fields)
    }

    fn guard(&mut self) -> &'static str {
        self.dice.pick(&[
            "",
            "",
            "",
            "if (x > 0 && y != 1)",
            "if (in[x + y] & 1)",
            "if (x < w - 1)",
        ])
    }

    fn load(&mut self) -> String {
        let index = self.index();
        let (record, fields) = self.record("in", &index);
        let sums: String = fields.iter().map(|at| format!("a = a * 3 + p[{at}];")).collect();
        format!("{} {{ {record} {sums} }}", self.guard())
    }

    fn kernel(&mut self) -> String {
        let id = self.dice.pick(&["int", "size_t", "uint"]);
        let x = self.dice.pick(&["g", "get_group_id(0) * get_local_size(0) + l"]);
        let first_load = self.load();
        let mut body = format!(
            "{id} x = {x}, z = get_global_id(2), w = n - 37 + {}, one = n - 36;
             {id} shape = (in[1] & 7) + 20; ulong a = 0; {first_load}",
            self.grid[0]
        );
        if self.dice.percent(35) {
            let (ty, _) = self.dice.pick(&TYPES);
            body += &format!(
                "local {ty} t[1024]; int i = get_local_size(1) * get_local_id(2) + get_local_id(1);
                 i = i * get_local_size(0) + l; for (int k = 0; k < 3; k++) t[4 * i + k] = a >> k;
                 barrier(1); for (int k = 0; k < 3; k++) a = a * 5 + t[4 * (i ^ 1) + k];"
            );
        }
        let (load, position) = (self.load(), self.position());
        let (record, fields) = self.record("out", &position);
        let stores: String = fields.iter().map(|at| format!("p[{at}] = a >> {at};")).collect();
        format!("{body} {load} {} {{ {record} {stores} }}", self.guard())
    }
}

#[test]
fn records_keep_their_fields() {
    let hosts: Vec<_> = [CpuIsa::Avx2, CpuIsa::Avx512].into_iter().flat_map(Host::with).collect();
    for seed in seeds(16).take_while(|_| !hosts.is_empty()) {
        let mut dice = Dice::new(seed);
        let (grid, group) = dice.pick(&SHAPES);
        let mut generator = Generator { dice, grid, items: grid.iter().product() };
        let body = format!("/* seed {seed} */ {}", generator.kernel());
        let host = &hosts[seed as usize % hosts.len()..][..1];
        check(host, &body, launch_header(&grid, &group), |_, _| true);
    }
}
