//! Kernels whose results OpenCL C fully specifies. Each work-item folds what it computes into a hash.
//!
//! These rules keep out undefined behaviour:
//! - An expression has no side effect, cannot overflow, and keeps its indices in bounds.
//! - Everything is initialised, and a pointer that can be copied points to what outlives the kernel's
//!   statements.
//! - A work-item writes only its own memory. It reads a neighbour's between two barriers, and shared
//!   counters see only atomics that commute.
//! - Every loop is counted, and every `goto` uses up fuel.
//!
//! A seed names a case only while the draws and their order stay the same.

mod built_ins;
mod control;
mod cooperation;
mod expressions;
mod places;
mod statements;
mod types;
mod values;

use cooperation::COUNTERS;
use places::{Place, Reach};
use statements::Function;
use std::collections::BTreeSet;
use types::{INT, Shape, Space, Type, UINT};
use zeolite_oracle::Dice;

/// Each starts with the language version. All floats are exact, so no option changes a result.
pub const OPTIONS: [&str; 4] = [
    "-cl-std=CL1.2",
    "-cl-std=CL3.0",
    "-cl-std=CL2.0 -cl-fast-relaxed-math",
    "-cl-std=CL3.0 -cl-opt-disable -g",
];

const GROUPS: u32 = 2;
const INPUT_WORDS: u32 = 16;
/// The most bytes that a type takes.
const LARGEST_TYPE: u32 = 2048;

/// The kernel's arguments are `out`, `input`, a buffer of `scratch_size` bytes, and `input[0]`.
pub struct Case {
    pub seed: u64,
    /// Its names end in the seed, so that cases can share a program.
    pub source: String,
    /// The host's definitions of the built-in functions that it calls.
    pub built_ins: BTreeSet<String>,
    pub items: usize,
    pub group: usize,
    /// The shared counters, then a hash for each work-item.
    pub out: Vec<u32>,
    pub input: Vec<u32>,
    pub scratch_size: usize,
}

impl Case {
    pub fn options(seed: u64) -> &'static str {
        OPTIONS[seed as usize % OPTIONS.len()]
    }

    pub fn name(&self) -> String {
        format!("k{}", self.seed)
    }

    pub fn generate(seed: u64) -> Self {
        let mut generator = Generator::new(seed);
        let kernel = generator.kernel();
        let Generator { mut dice, group, top, built_ins, scratch_size, .. } = generator;
        let (items, options) = (GROUPS * group, Self::options(seed));
        let mut words = |count| (0..count).map(|_| dice.bits() as u32).collect();
        Self {
            seed,
            source: format!("// {items} work-items in groups of {group}; {options}\n{top}{kernel}"),
            built_ins,
            items: items as usize,
            group: group as usize,
            out: words(COUNTERS + items),
            input: words(INPUT_WORDS + items),
            scratch_size: scratch_size.max(LARGEST_TYPE) as usize,
        }
    }
}

struct Generator {
    dice: Dice,
    seed: u64,
    group: u32,
    /// Whether the language has generic pointers, global variables and C11's atomics.
    is_modern: bool,
    names: u32,
    /// What goes before the kernel: types, variables and functions.
    top: String,
    built_ins: BTreeSet<String>,
    scratch_size: u32,
    types: Vec<Type>,
    functions: Vec<Function>,
    /// The operation that each shared counter takes.
    counters: Vec<cooperation::Counter>,
    /// The places of program scope.
    statics: Vec<Place>,
    /// How many more statements there may be, once calls are inlined.
    budget: i32,
    body: Body,
}

/// The function that is being written.
#[derive(Default)]
struct Body {
    text: String,
    depth: u32,
    scope: Vec<Place>,
    /// Statements that leave this point, such as `break;`.
    exits: Vec<String>,
    /// Whether the whole group is here together, so that there may be a barrier.
    is_uniform: bool,
    /// The arrays with an element for each work-item of the group.
    tiles: Vec<Place>,
    calls_deep: u32,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut dice = Dice::new(seed);
        Self {
            group: dice.pick(&[1, 7, 16, 20, 32, 33, 64]),
            budget: dice.between(8, 24) as i32,
            dice,
            seed,
            is_modern: !Case::options(seed).contains("CL1"),
            names: 0,
            top: String::new(),
            built_ins: BTreeSet::new(),
            scratch_size: 0,
            types: Vec::new(),
            functions: Vec::new(),
            counters: Vec::new(),
            statics: Vec::new(),
            body: Body { is_uniform: true, ..Body::default() },
        }
    }

    fn kernel(&mut self) -> String {
        for _ in 0..self.dice.below(4) {
            self.static_variable();
        }
        if self.dice.percent(25) {
            self.ring();
        }
        self.statics = self.body.scope.clone();

        let attribute = self.sometimes(
            30,
            &format!("__attribute__((reqd_work_group_size({}, 1, 1)))\n", self.group),
        );
        let parameters = "global uint *out, global uint *in, global uchar *scratch, uint n";
        self.open(format!("{attribute}kernel void k{}({parameters})", self.seed));
        self.line(format!("uint h = 0, fuel = 6, own = in[{INPUT_WORDS} + get_global_id(0)];"));
        self.arguments();
        self.start_counters();
        let variables: Vec<_> = (0..self.dice.between(2, 4)).map(|_| self.lasting()).collect();
        while self.budget > 0 {
            self.statement();
        }
        for variable in variables {
            self.hash(&variable.text, &variable.ty);
        }
        self.finish_counters();
        self.line(format!("out[{COUNTERS} + get_global_id(0)] = h;"));
        self.close("");
        std::mem::take(&mut self.body.text)
    }

    fn arguments(&mut self) {
        let (int, uint) = (Type::number(INT), Type::number(UINT));
        let input = Place::new(format!("in[#{INPUT_WORDS}]"), &uint, Space::Global);
        self.declare(Place { is_writable: false, reach: Reach::Lasting, ..input });
        for text in ["own", "own", "n", "(uint)get_local_id(0)"] {
            self.declare(Place::value(text, &uint));
        }
        self.declare(Place::value("(int)get_global_id(0)", &int));
    }

    /// A variable that pointers may point to, in any space that a work-item can write.
    fn lasting(&mut self) -> Place {
        let ty = self.compound_type(false);
        let variable = match self.dice.below(10) {
            0 | 1 => self.tile(&ty, Space::Local),
            2 => self.tile(&ty, Space::Global),
            _ => self.private_variable(&ty),
        };
        let variable = Place { reach: Reach::Lasting, ..variable };
        self.declare(variable.clone());
        variable
    }

    /// Only read, since all work-items share it.
    fn static_variable(&mut self) {
        let ty = self.compound_type(true);
        let (name, space) = (self.global_name("g"), self.static_space());
        let (linkage, value) = (self.sometimes(30, "static "), self.initialiser(&ty, true));
        self.top += &format!("{linkage}{space} {ty} {name} = {value};\n");
        self.declare(Place::fixed(name, &ty, space));
    }

    /// An array whose elements point to each other.
    fn ring(&mut self) {
        let (payload, space) = (self.any_type(6, true), self.static_space());
        let (node, name) = (self.global_name("struct Node"), self.global_name("ring"));
        let count = self.dice.between(1, 4);
        let nodes = self.list(count, |this| {
            let next = this.dice.below(count);
            format!("{{{}, &{name}[{next}]}}", this.initialiser(&payload, true))
        });
        self.top += &format!("{node} {{ {payload} payload; {space} {node} *next; }};\n");
        self.top += &format!("{space} {node} {name}[{count}] = {{{nodes}}};\n");
        let text = format!("{name}[#{count}].next->next->payload");
        self.declare(Place { is_static: false, ..Place::fixed(text, &payload, space) });
    }

    fn static_space(&mut self) -> Space {
        if self.is_modern && self.dice.percent(40) { Space::Global } else { Space::Constant }
    }

    fn compound_type(&mut self, is_static: bool) -> Type {
        loop {
            let ty = self.any_type(16, is_static);
            if !matches!(ty.shape, Shape::Number(_)) || self.dice.percent(30) {
                return ty;
            }
        }
    }

    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn global_name(&mut self, stem: &str) -> String {
        format!("{}_{}", self.name(stem), self.seed)
    }

    fn sometimes(&mut self, chance: u32, text: &str) -> String {
        if self.dice.percent(chance) { text.into() } else { String::new() }
    }

    fn list(&mut self, count: u32, mut item: impl FnMut(&mut Self) -> String) -> String {
        (0..count).map(|_| item(self)).collect::<Vec<_>>().join(", ")
    }

    fn line(&mut self, text: impl AsRef<str>) {
        self.body.text += &format!("{}{}\n", "  ".repeat(self.body.depth as usize), text.as_ref());
    }

    fn open(&mut self, head: impl AsRef<str>) {
        self.line(format!("{} {{", head.as_ref()).trim_start());
        self.body.depth += 1;
    }

    fn close(&mut self, tail: &str) {
        self.body.depth -= 1;
        self.line(format!("}}{tail}"));
    }
}
