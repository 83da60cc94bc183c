//! Calls of built-in functions, with the definitions that the host gets for them.

use super::Generator;
use super::types::Number;

/// The name, the number of arguments, and one lane of the result. `a`, `b` and `c` are 128 bits wide.
const LANE_WISE: [(&str, u32, &str); 13] = [
    ("min", 2, "a < b ? a : b"),
    ("max", 2, "a > b ? a : b"),
    ("add_sat", 2, "a + b < LOW ? LOW : a + b > HIGH ? HIGH : a + b"),
    ("sub_sat", 2, "a - b < LOW ? LOW : a - b > HIGH ? HIGH : a - b"),
    ("hadd", 2, "(a + b) >> 1"),
    ("rhadd", 2, "(a + b + 1) >> 1"),
    ("mul_hi", 2, "(unsigned long long)a * b >> BITS"),
    ("mad_hi", 3, "((unsigned long long)a * b >> BITS) + c"),
    ("rotate", 2, "(a & MASK) << (b & (BITS - 1)) | (a & MASK) >> (BITS - (b & (BITS - 1)))"),
    ("popcount", 1, "__builtin_popcountl(a & MASK)"),
    ("clz", 1, "a ? __builtin_clzl(a & MASK) - (64 - BITS) : BITS"),
    ("bitselect", 3, "a & ~c | b & c"),
    ("select", 3, "(LANES > 1 ? c >> (BITS - 1) & 1 : c) ? b : a"),
];

impl Generator {
    pub(super) fn built_in(&mut self, ty: Number, depth: u32) -> String {
        let other = self.scalar_type().with_lanes(ty.lanes);
        match self.dice.below(10) {
            0 | 1 => self.lane_wise(&format!("convert_{ty}"), ty, &[other], "a", depth),
            2 => {
                let lane = "a < LOW ? LOW : a > HIGH ? HIGH : a";
                self.lane_wise(&format!("convert_{ty}_sat"), ty, &[other], lane, depth)
            }
            3 if !ty.is_signed => {
                let from = ty.signed(other.is_signed);
                self.lane_wise("abs_diff", ty, &[from, from], "a < b ? b - a : a - b", depth)
            }
            4 if ty.bits > 8 => {
                let half = Number { bits: ty.bits / 2, ..ty };
                let lane = "a * (1L << BITS / 2) + b";
                self.lane_wise("upsample", ty, &[half, half.signed(false)], lane, depth)
            }
            5 if ![1, 3].contains(&ty.lanes) => {
                let lane = "x0[b % LANES]";
                self.lane_wise("shuffle", ty, &[ty, ty.signed(false)], lane, depth)
            }
            _ => {
                let (name, count, lane) = self.dice.pick(&LANE_WISE);
                self.lane_wise(name, ty, &vec![ty; count as usize], lane, depth)
            }
        }
    }

    fn lane_wise(
        &mut self,
        name: &str,
        ty: Number,
        from: &[Number],
        lane: &str,
        depth: u32,
    ) -> String {
        let (low, high) = ty.range();
        let constants = [
            ("LOW", format!("({low}LL)")),
            ("HIGH", format!("{high}LL")),
            ("MASK", format!("{}LL", high - low)),
            ("BITS", ty.bits.to_string()),
            ("LANES", ty.lanes.to_string()),
        ];
        let lane = constants
            .iter()
            .fold(lane.into(), |text: String, (name, value)| text.replace(name, value));
        let index = if ty.lanes > 1 { "[i]" } else { "" };
        let each = |text: &dyn Fn(usize) -> String| {
            (0..from.len()).map(text).collect::<Vec<_>>().join(", ")
        };
        let parameters = each(&|at| format!("{} x{at}", from[at]));
        let operands = each(&|at| format!("{} = x{at}{index}", ["a", "b", "c"][at]));
        self.built_ins.insert(format!(
            "OVERLOAD {ty} {name}({parameters}) {{ {ty} r; for (int i = 0; i < {}; i++) \
             {{ long long {operands}; r{index} = {lane}; }} return r; }}\n",
            ty.lanes
        ));
        let arguments: Vec<_> = from.iter().map(|&from| self.number(from, depth)).collect();
        format!("{name}({})", arguments.join(", "))
    }
}
