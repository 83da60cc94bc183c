//! Kinds of kernel, each written in several ordinary styles and once by hand for the processor. The
//! styles of a family take the same arguments and give the same output.

use crate::measure::{Clock, time_and_check};
use crate::record::{Better, Figure};
use crate::session::Session;
use crate::workloads::Argument::Int;
use crate::workloads::*;
use anyhow::{Context, Result};

pub struct Family {
    pub name: &'static str,
    /// OpenCL C, with a kernel for each style.
    source: &'static str,
    /// C; see `families/hand.h`.
    pub hand_written: &'static str,
    /// Its last argument is its size.
    pub problem: fn(Size) -> Problem,
    styles: &'static [(&'static str, Shape)],
}

/// How a style is launched, given the problem's grid.
#[derive(Clone, Copy)]
pub enum Shape {
    Same,
    /// In one dimension, with a work-item for this many elements.
    Flat(usize),
    /// A few groups of one work-item, as programs for CPUs use.
    Singles,
}

const SINGLES: usize = 256;

impl Family {
    /// The names of its figures.
    pub fn rows(&self) -> impl Iterator<Item = String> {
        self.styles.iter().map(|(style, _)| format!("{}/{style}", self.name))
    }

    /// The name under which the outputs of all its versions are compared.
    pub fn output_name(&self) -> String {
        format!("{}/", self.name)
    }
}

/// The family and the style behind the name of a figure.
pub fn find(row: &str) -> Option<(&'static Family, (&'static str, Shape))> {
    let (name, style) = row.split_once('/')?;
    let family = FAMILIES.iter().find(|family| family.name == name)?;
    Some((family, *family.styles.iter().find(|(own, _)| *own == style)?))
}

pub fn measure(session: &Session, row: &str, size: Size, clock: Clock) -> Result<()> {
    let (family, (style, shape)) = find(row).context("no such style")?;
    let problem = (family.problem)(size);
    let mut bound = session.bind(&session.build(family.source)?, style, &problem)?;
    match shape {
        Shape::Same => {}
        Shape::Flat(each) => {
            bound.reshape(vec![problem.grid.iter().product::<usize>() / each], vec![GROUP]);
        }
        Shape::Singles => bound.reshape(vec![SINGLES], vec![1]),
    }
    let (seconds, output) = time_and_check(&mut bound, size, clock)?;
    let digest = Some(output.digest(&family.output_name())?);
    Figure { digest, ..Figure::new(row, seconds * 1e3, "ms", Better::Lower) }.send();
    Ok(())
}

macro_rules! families {
    ($($name:ident [$($style:ident: $shape:expr),*] $size:expr => $problem:expr,)*) => {
        &[$(Family {
            name: stringify!($name),
            source: include_str!(concat!("../families/", stringify!($name), ".cl")),
            hand_written: include_str!(concat!("../families/", stringify!($name), ".c")),
            problem: |size| {
                let (measure, make): (fn(Size) -> usize, fn(usize) -> Problem) = ($size, $problem);
                make(measure(size))
            },
            styles: {
                use Shape::*;
                &[$((stringify!($style), $shape)),*]
            },
        }),*]
    };
}

pub const FAMILIES: &[Family] = families! {
    streaming [plain: Same, guarded: Same, vectors: Flat(4), grid_stride: Flat(64), chunks: Singles]
    Size::stream => |n| problem(&[n], [float_output(n), floats(1, n), floats(2, n), Int(n)]),

    stencil [plain: Same, guarded: Same, clamped: Same, flattened: Flat(1), tiled: Same]
    |size| size.image_side() / 2 => |n| {
        problem(&[n, n], [float_output(n * n), floats(1, (n + 2) * (n + 2)), Int(n)])
    },

    product [plain: Same, in_memory: Same, tiled: Same]
    Size::matrix_side => |n| matmul(n, 1),

    reduction [halving: Same, interleaved: Same, strided: Same]
    Size::compute => |n| problem(&[n], [float_output(n / GROUP), floats(1, n), Int(n)]),

    scan [in_place: Same, two_buffers: Same, work_efficient: Same]
    Size::compute => |n| problem(&[n], [exact_output(n), bits(n), Int(n)]),

    histogram [global_atomics: Same, local_atomics: Flat(64)]
    Size::compute => |n| problem(&[n], [exact_output(256), bits(n / 4), Int(n)]),

    sparse [plain: Same, guarded: Same]
    |size| size.compute() / 16 => spmv,

    math [plain: Same, vectors: Flat(4)]
    Size::compute => |n| problem(&[n], [float_output(n), floats(1, n), Int(n)]),

    divergent [condition: Same, early_exit: Same]
    |size| size.image_side() / 4 => |n| problem(&[n, n], [exact_output(n * n), Int(n)]),

    hashing [plain: Same, vectors: Flat(4)]
    Size::compute => |n| problem(&[n], [exact_output(n), bits(n), Int(n)]),
};
