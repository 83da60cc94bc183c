//! Random kernels, and their OpenCL C.
//!
//! A kernel sees its arrays as rows, in which each work-item keeps to a column of its own. So its
//! pointers may overlap by whole rows, and it is still free of races.

use rand::seq::IndexedRandom;
use rand::{Rng, rngs::SmallRng};
use std::fmt::{self, Display, Formatter};

/// The most work-items in a launch.
pub const ITEMS: usize = 192;
pub const POINTERS: usize = 3;
pub const REGISTERS: usize = 3;
pub const REALS: usize = 2;
/// An access is in one of this many rows, plus one for each trip of the loop around it.
pub const ROWS: u32 = 2;
pub const MAX_TRIPS: u32 = 5;
/// The integer arguments: a row's length, two loop bounds and a divisor.
pub const NUMBERS: [&str; 4] = ["pitch", "m0", "m1", "d"];
pub const IDS: [&str; 9] = [
    "get_global_id(0)",
    "(get_global_id(0) >> 20)",
    "get_global_id(1)",
    "get_local_id(0)",
    "get_local_id(1)",
    "get_group_id(0)",
    "get_local_size(0)",
    "get_num_groups(0)",
    "get_global_size(0)",
];

pub struct Program {
    pub element_bytes: u64,
    pub item: Item,
    pub column: Column,
    /// The length of a row, unless it is the argument.
    pub fixed_pitch: Option<u32>,
    pub pointers: [Pointer; POINTERS],
    /// The second pointer is the end of the first one's array.
    pub is_range: bool,
    pub body: Vec<Statement>,
    is_double: bool,
    options: &'static str,
}

/// How a work-item finds its number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Item {
    /// For one dimension with no offset.
    GlobalId,
    /// For one dimension.
    LessOffset,
    LinearId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Own,
    Reversed,
    /// Two neighbouring columns.
    Pair,
}

#[derive(Clone, Copy)]
pub struct Pointer {
    pub passing: Passing,
    pub form: Form,
    /// The sum of the start and the column comes from memory.
    pub has_loaded_key: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Direct,
    InStructure,
    InMemory,
    AsInteger,
}

/// How an index is made of a pointer's start argument and a small distance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Unsigned,
    /// The sum wraps, and is then converted.
    Signed,
    /// The sum is of `int`s.
    Int,
    /// An unsigned index with a constant, which may wrap.
    Wrapping(u32),
    /// An unsigned index is widened, and then loses a constant.
    WidenedMinus(u32),
    /// A signed index is widened, and then gains a constant.
    WidenedPlus(u32),
    /// An unsigned index of bytes.
    Bytes,
    Long,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub pointer: usize,
    pub row: u32,
    /// The row moves on with each trip of the loop.
    pub steps: bool,
    /// Which column of a pair.
    pub side: u32,
}

pub enum Statement {
    Load(usize, Access),
    Store(Access, Integer),
    Assign(usize, Integer),
    /// A floating-point statement, which the model skips.
    Real(String),
    /// With the index of its bound in [`NUMBERS`].
    Loop(usize, Vec<Statement>),
    /// Unless the value is a multiple of 3.
    If(Integer, Vec<Statement>),
    /// Adds the register of the work-item at the other end of the group.
    Exchange(usize),
}

pub enum Integer {
    Register(usize),
    Constant(u32),
    Number(usize),
    Id(usize),
    /// The distance between the ends of a range.
    Length,
    /// The right operand of `/` and `%` is not zero.
    Binary(char, Box<Integer>, Box<Integer>),
}

pub fn pick<T: Copy>(rng: &mut SmallRng, choices: &[T]) -> T {
    *choices.choose(rng).expect("there is a choice")
}

impl Column {
    pub fn of(self, item: u32, items: u32) -> u32 {
        match self {
            Self::Own => item,
            Self::Reversed => (items - 1).wrapping_sub(item),
            Self::Pair => 2 * item,
        }
    }
}

impl Form {
    fn new(rng: &mut SmallRng) -> Self {
        let constant = pick(rng, &[5, 1 << 20, 0x7fff_ffc0, 1 << 31, 0xc0a8_0000, 0xffff_ffc0]);
        let large = pick(rng, &[0x8000_0040, 0xc0a8_0000, 0xffff_0000]);
        use Form::*;
        let plain = [Unsigned, Unsigned, Unsigned, Signed, Int, Bytes, Long];
        let shifted = [
            Wrapping(constant),
            WidenedMinus(constant),
            WidenedMinus(large),
            WidenedPlus(constant.min(1 << 31)),
        ];
        pick(rng, &[&plain[..], &shifted].concat())
    }

    pub fn start_bytes(self) -> usize {
        if self == Self::Long { 8 } else { 4 }
    }

    /// The start for which a distance of zero gives `index`, if there is any.
    pub fn start_for(self, index: i64, element_bytes: u64) -> Option<u64> {
        let start = match self {
            Self::Wrapping(constant) | Self::WidenedPlus(constant) => index - i64::from(constant),
            Self::WidenedMinus(constant) => index + i64::from(constant),
            _ => index,
        } as u64;
        (self.index(start, 0, element_bytes) == Some(index)).then_some(start)
    }

    /// `None` if a signed sum overflows.
    pub fn index(self, start: u64, distance: u32, element_bytes: u64) -> Option<i64> {
        let sum = (start as u32).wrapping_add(distance);
        Some(match self {
            Self::Unsigned => sum.into(),
            Self::Signed => (sum as i32).into(),
            Self::Int => (start as i32).checked_add(distance as i32)?.into(),
            Self::Wrapping(constant) => sum.wrapping_add(constant).into(),
            Self::WidenedMinus(constant) => i64::from(sum) - i64::from(constant),
            Self::WidenedPlus(constant) => i64::from(sum as i32) + i64::from(constant),
            Self::Bytes => (sum.wrapping_mul(element_bytes as u32) / element_bytes as u32).into(),
            Self::Long => start as i64 + i64::from(distance),
        })
    }
}

impl Program {
    pub fn new(rng: &mut SmallRng) -> Self {
        use Passing::*;
        let (direct, stored) =
            ([Direct], [InStructure, InMemory, InStructure, InMemory, AsInteger]);
        let passings =
            pick(rng, &[&direct[..], &direct, &stored, &[Direct, InStructure, InMemory]]);
        let is_range = rng.random_bool(0.2);
        let pointers = std::array::from_fn(|index| Pointer {
            passing: pick(rng, passings),
            form: match is_range && index == 1 {
                true => pick(rng, &[Form::Signed, Form::Int, Form::Long]),
                false => Form::new(rng),
            },
            has_loaded_key: rng.random_bool(0.3),
        });
        let mut program = Self {
            element_bytes: pick(rng, &[1, 2, 4, 4]),
            item: pick(rng, &[Item::GlobalId, Item::LessOffset, Item::LinearId]),
            column: pick(rng, &[Column::Own, Column::Own, Column::Reversed, Column::Pair]),
            fixed_pitch: rng.random_bool(0.3).then_some(2 * ITEMS as u32),
            pointers,
            is_range,
            body: Vec::new(),
            is_double: rng.random_bool(0.25),
            options: pick(rng, &["-cl-std=CL3.0", "-cl-std=CL3.0 -cl-fast-relaxed-math"]),
        };
        program.body =
            (0..rng.random_range(5..9)).flat_map(|_| program.statements(rng, 0, false)).collect();
        // Each pointer is read after a write through another, to what may be the same place.
        for pointer in 0..POINTERS {
            let own = Access { pointer, row: 0, steps: false, side: 0 };
            let other = Access { pointer: (pointer + 1) % POINTERS, ..own };
            let [first, second] = [(); 2].map(|()| program.integer(rng, 1));
            program.body.extend([
                Statement::Store(own, first),
                Statement::Store(other, second),
                Statement::Load(pointer % REGISTERS, own),
            ]);
        }
        program
    }

    pub fn options(&self) -> &'static str {
        self.options
    }

    /// Whether a pointer cannot be an OpenCL buffer.
    pub fn needs_address(&self, pointer: usize) -> bool {
        self.pointers[pointer].passing != Passing::Direct || self.is_range && pointer < 2
    }

    pub fn real_bytes(&self) -> usize {
        if self.is_double { 8 } else { 4 }
    }

    pub fn real(&self, value: f64) -> Vec<u8> {
        if self.is_double {
            value.to_le_bytes().into()
        } else {
            (value as f32).to_le_bytes().into()
        }
    }

    fn statements(&self, rng: &mut SmallRng, depth: u32, in_loop: bool) -> Vec<Statement> {
        let block = |rng: &mut SmallRng, in_loop| {
            (0..rng.random_range(1..4))
                .flat_map(|_| self.statements(rng, depth + 1, in_loop))
                .collect()
        };
        let register = rng.random_range(0..REGISTERS);
        let [one, other] = [(); 2].map(|()| Access {
            pointer: rng.random_range(0..POINTERS),
            row: rng.random_range(0..ROWS),
            steps: in_loop && rng.random(),
            side: u32::from(self.column == Column::Pair && rng.random()),
        });
        vec![match rng.random_range(0..14) {
            0..2 if !in_loop => Statement::Loop(rng.random_range(1..3), block(rng, true)),
            2 if depth < 2 => Statement::If(self.integer(rng, 1), block(rng, in_loop)),
            3 if depth == 0 => Statement::Exchange(register),
            4 => Statement::Assign(register, self.integer(rng, 3)),
            5..9 => {
                let (to, keep) =
                    (rng.random_range(0..REALS), pick(rng, &["0.75f", "1.0f", "0.3f"]));
                Statement::Real(format!("s{to} = s{to} * {keep} + {}", real(rng, 3)))
            }
            9..11 => {
                return vec![
                    Statement::Load(register, one),
                    Statement::Store(other, self.integer(rng, 2)),
                ];
            }
            11 => Statement::Store(one, self.integer(rng, 2)),
            _ => Statement::Load(register, one),
        }]
    }

    fn integer(&self, rng: &mut SmallRng, depth: u32) -> Integer {
        if depth == 0 || rng.random_bool(0.2) {
            return match rng.random_range(0..7) {
                0 => Integer::Constant(rng.random::<u32>() >> rng.random_range(0..32)),
                1 => Integer::Number(rng.random_range(0..NUMBERS.len())),
                2 => Integer::Id(rng.random_range(0..IDS.len())),
                3 if self.is_range => Integer::Length,
                _ => Integer::Register(rng.random_range(0..REGISTERS)),
            };
        }
        let operator = pick(rng, &['+', '-', '*', '^', '/', '%']);
        let right = match operator {
            '/' | '%' => Integer::Number(pick(rng, &[0, 3])),
            _ => self.integer(rng, depth - 1),
        };
        Integer::Binary(operator, self.integer(rng, depth - 1).into(), right.into())
    }

    fn access(&self, Access { pointer, row, steps, side }: Access) -> String {
        let pitch = self.fixed_pitch.map_or("pitch".into(), |pitch| format!("{pitch}u"));
        let terms = [
            (row > 0).then(|| format!(" + {row} * {pitch}")),
            steps.then(|| format!(" + j * {pitch}")),
            (side > 0).then(|| " + 1".into()),
        ];
        let rest: String = terms.into_iter().flatten().collect();
        let (p, sum) = (format!("p{pointer}"), format!("key{pointer}{rest}"));
        match self.pointers[pointer].form {
            Form::Unsigned => format!("{p}[{sum}]"),
            Form::Signed => format!("{p}[(int)({sum})]"),
            Form::Int => format!("{p}[(int)a{pointer} + (int)(column{rest})]"),
            Form::Wrapping(constant) => format!("{p}[{sum} + {constant}u]"),
            Form::WidenedMinus(constant) => format!("{p}[(long)({sum}) - {constant}L]"),
            Form::WidenedPlus(constant) => format!("{p}[(long)(int)({sum}) + {constant}L]"),
            Form::Bytes => {
                format!("*(global T *)((global uchar *){p} + ({sum}) * (uint)sizeof(T))")
            }
            Form::Long => format!("{p}[a{pointer} + column{rest}]"),
        }
    }

    fn write_block(
        &self,
        f: &mut Formatter<'_>,
        block: &[Statement],
        indent: usize,
    ) -> fmt::Result {
        for statement in block {
            write!(f, "{:indent$}", "")?;
            let inner = match statement {
                Statement::Load(to, from) => {
                    writeln!(f, "v{to} = v{to} * 31 + {};", self.access(*from))
                }
                Statement::Store(to, value) => writeln!(f, "{} = {value};", self.access(*to)),
                Statement::Assign(to, value) => writeln!(f, "v{to} += {value};"),
                Statement::Real(text) => writeln!(f, "{text};"),
                Statement::Exchange(v) => writeln!(f, "EXCHANGE(v{v});"),
                Statement::Loop(bound, _) => {
                    writeln!(f, "for (uint j = 0; j < {}; j++) {{", NUMBERS[*bound])
                }
                Statement::If(value, _) => writeln!(f, "if ({value} % 3) {{"),
            };
            inner?;
            if let Statement::Loop(_, body) | Statement::If(_, body) = statement {
                self.write_block(f, body, indent + 4)?;
                writeln!(f, "{:indent$}}}", "")?;
            }
        }
        Ok(())
    }
}

/// An expression that stays finite, as relaxed math demands.
fn real(rng: &mut SmallRng, depth: u32) -> String {
    /// None is near zero, and a tuned variant knows some.
    const LEAVES: &[&str] = &[
        "x",
        "y",
        "x",
        "y",
        "f",
        "41.0f",
        "0.1f",
        "(R)get_local_size(0)",
        "(R)(d % 256 + 1)",
        "(R)(m0 + 1)",
        "(R)(v0 % 256 + 1)",
    ];
    if depth == 0 || rng.random_bool(0.15) {
        return pick(rng, LEAVES).into();
    }
    let [a, b] = [(); 2].map(|()| real(rng, depth - 1));
    let leaf = pick(rng, LEAVES);
    match rng.random_range(0..10) {
        0 | 1 => format!("({a} * {b})"),
        2 => format!("({a} + {b})"),
        3 => format!("({a} * {leaf} - {b})"),
        4 | 5 => format!("({a} / {leaf})"),
        6 => format!("({a} / (fabs({b}) + 0.5f))"),
        7 => format!("sqrt(fabs({a}) + {leaf})"),
        8 => format!("({a} / sqrt({leaf}))"),
        _ => format!("{}((R){a}, (R){leaf}, (R){b})", pick(rng, &["fma", "mad"])),
    }
}

impl Display for Integer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(index) => write!(f, "v{index}"),
            Self::Constant(value) => write!(f, "{value}u"),
            Self::Number(index) => f.write_str(NUMBERS[*index]),
            Self::Id(index) => write!(f, "(uint){}", IDS[*index]),
            Self::Length => f.write_str("(uint)(p1 - p0)"),
            Self::Binary(operator, left, right) => write!(f, "({left} {operator} {right})"),
        }
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let element = ["uchar", "ushort", "uint"][self.element_bytes.ilog2() as usize];
        let real = if self.is_double { "double" } else { "float" };
        writeln!(
            f,
            "typedef {element} T;
typedef {real} R;
typedef struct {{ long unused; global T *p[{POINTERS}]; }} Pointers;
#define EXCHANGE(v) tile[get_local_linear_id()] = v; barrier(CLK_LOCAL_MEM_FENCE); \\
    v += tile[get_local_size(0) * get_local_size(1) - 1 - get_local_linear_id()]; barrier(CLK_LOCAL_MEM_FENCE)
kernel void t(global uint *out, global R *results, global const R *reals, global const uint *keys,
    global T *global const *table, Pointers held,"
        )?;
        for (index, Pointer { passing, form, .. }) in self.pointers.iter().enumerate() {
            let pointer = match passing {
                Passing::Direct => format!("global T *p{index}, "),
                Passing::AsInteger => format!("ulong address{index}, "),
                Passing::InStructure | Passing::InMemory => String::new(),
            };
            writeln!(
                f,
                "    {pointer}{} a{index},",
                if *form == Form::Long { "long" } else { "uint" }
            )?;
        }
        let item = match self.item {
            Item::GlobalId => "get_global_id(0)",
            Item::LessOffset => "get_global_id(0) - get_global_offset(0)",
            Item::LinearId => "get_global_linear_id()",
        };
        let column = match self.column {
            Column::Own => "i",
            Column::Reversed => "items - 1 - i",
            Column::Pair => "2 * i",
        };
        writeln!(
            f,
            "    uint {}, R f) {{
    local uint tile[{ITEMS}];
    uint items = get_global_size(0) * get_global_size(1), i = {item}, column = {column};
    uint v0 = i, v1 = 1, v2 = 2;
    R x = reals[i], y = reals[{ITEMS} + i], s0 = x, s1 = f;",
            NUMBERS.join(", uint ")
        )?;
        for (index, Pointer { passing, has_loaded_key, .. }) in self.pointers.iter().enumerate() {
            match passing {
                Passing::Direct => Ok(()),
                Passing::InStructure => writeln!(f, "    global T *p{index} = held.p[{index}];"),
                Passing::InMemory => writeln!(f, "    global T *p{index} = table[{index}];"),
                Passing::AsInteger => {
                    writeln!(f, "    global T *p{index} = (global T *)address{index};")
                }
            }?;
            match has_loaded_key {
                true => writeln!(f, "    uint key{index} = keys[{} + i];", index * ITEMS),
                false => writeln!(f, "    uint key{index} = a{index} + column;"),
            }?;
        }
        self.write_block(f, &self.body, 4)?;
        (0..REGISTERS).try_for_each(|v| writeln!(f, "    out[{v} * items + i] = v{v};"))?;
        (0..REALS).try_for_each(|s| writeln!(f, "    results[{s} * items + i] = s{s};"))?;
        writeln!(f, "}}")
    }
}
