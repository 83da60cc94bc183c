//! The kernels, and the grid and data of each.

use crate::digest::Check;
use Argument::{Float, Input, Int, Local, Output};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
pub enum Size {
    Small,
    Cpu,
    Gpu,
    /// For the simulated Intel GPU.
    Simulator,
}

impl Size {
    pub fn pick(self, small: usize, cpu: usize, gpu: usize, simulator: usize) -> usize {
        [small, cpu, gpu, simulator][self as usize]
    }

    /// How long one figure is measured for, at least.
    pub fn time_budget(self) -> Duration {
        Duration::from_millis(self.pick(150, 1000, 400, 0) as u64)
    }

    /// Elements of an array that outgrows the caches.
    pub fn stream(self) -> usize {
        self.pick(1 << 20, 1 << 24, 1 << 26, 1 << 14)
    }

    /// Work-items of a kernel that is bound by arithmetic.
    pub fn compute(self) -> usize {
        self.pick(1 << 16, 1 << 20, 1 << 25, 1 << 15)
    }

    pub fn image_side(self) -> usize {
        self.pick(512, 2048, 8192, 64)
    }

    pub fn matrix_side(self) -> usize {
        self.pick(256, 512, 2048, 64)
    }
}

pub enum Argument {
    /// Zeroed bytes, which are compared after one launch.
    Output(usize, Check),
    Input(Vec<u8>),
    Local(usize),
    Int(usize),
    Float(f32),
}

pub struct Problem {
    pub grid: Vec<usize>,
    pub arguments: Vec<Argument>,
}

impl Problem {
    pub fn group(&self) -> &'static [usize] {
        if self.grid.len() == 1 { &[GROUP] } else { &[16, 16] }
    }
}

pub struct Workload {
    pub name: &'static str,
    pub source: &'static str,
    pub problem: fn(Size) -> Problem,
}

pub const GROUP: usize = 256;

fn words(values: impl Iterator<Item = u32>) -> Argument {
    Input(values.map(u32::to_le_bytes).collect::<Vec<_>>().into_flattened())
}

fn random(seed: u64, count: usize, mut draw: impl FnMut(&mut SmallRng) -> u32) -> Argument {
    let mut rng = SmallRng::seed_from_u64(seed);
    words((0..count).map(|_| draw(&mut rng)))
}

/// From 0 to 1.
pub fn floats(seed: u64, count: usize) -> Argument {
    random(seed, count, |rng| rng.random::<f32>().to_bits())
}

fn integers(seed: u64, count: usize, end: usize) -> Argument {
    random(seed, count, |rng| ((u64::from(rng.random::<u32>()) * end as u64) >> 32) as u32)
}

pub fn bits(count: usize) -> Argument {
    random(0, count, Rng::random)
}

pub fn float_output(count: usize) -> Argument {
    Output(4 * count, Check::F32)
}

pub fn exact_output(words: usize) -> Argument {
    Output(4 * words, Check::Exact)
}

pub fn problem<const N: usize>(grid: &[usize], arguments: [Argument; N]) -> Problem {
    Problem { grid: grid.to_vec(), arguments: arguments.into() }
}

pub fn matmul(n: usize, block: usize) -> Problem {
    problem(&[n / block; 2], [float_output(n * n), floats(1, n * n), floats(2, n * n), Int(n)])
}

/// Rows of 4 to 28 entries, near the diagonal.
pub fn spmv(rows: usize) -> Problem {
    let mut rng = SmallRng::seed_from_u64(0);
    let (mut starts, mut columns) = (vec![0], vec![]);
    for row in 0..rows {
        for _ in 0..rng.random_range(4..=28) {
            columns.push(((row + rng.random_range(0..2048)) % rows) as u32);
        }
        starts.push(columns.len() as u32);
    }
    let (values, x) = (floats(1, columns.len()), floats(2, rows));
    let [starts, columns] = [starts, columns].map(|list| words(list.into_iter()));
    problem(&[rows], [float_output(rows), starts, columns, values, x, Int(rows)])
}

macro_rules! workloads {
    ($($name:ident: $size:expr => $problem:expr,)*) => {
        &[$(Workload {
            name: stringify!($name),
            source: include_str!(concat!("../kernels/", stringify!($name), ".cl")),
            problem: |size| {
                let (measure, make): (fn(Size) -> usize, fn(usize) -> Problem) = ($size, $problem);
                make(measure(size))
            },
        }),*]
    };
}

pub const WORKLOADS: &[Workload] = workloads! {
    triad: Size::stream => |n| {
        problem(&[n], [float_output(n), floats(1, n), floats(2, n), Float(3.0), Int(n)])
    },
    greyscale: Size::stream => |n| problem(&[n], [exact_output(n / 4), bits(n), Int(n)]),
    transpose: Size::image_side => |n| problem(&[n, n], [exact_output(n * n), floats(1, n * n), Int(n)]),
    matmul_naive: Size::matrix_side => |n| matmul(n, 1),
    matmul_tiled: Size::matrix_side => |n| matmul(n, 1),
    matmul_blocked: Size::matrix_side => |n| matmul(n, 4),
    reduce: |size| size.stream() / 4 => |n| {
        problem(&[n], [float_output(n / GROUP), floats(1, n), Local(4 * GROUP), Int(n)])
    },
    scan: |size| size.stream() / 4 => |n| {
        problem(&[n], [exact_output(n), bits(n), Local(4 * GROUP), Int(n)])
    },
    bitonic: Size::compute => |n| problem(&[n], [exact_output(n), bits(n), Local(4 * GROUP)]),
    jacobi: Size::image_side => |n| {
        problem(&[n, n], [float_output(n * n), floats(1, n * n), Int(n), Int(n)])
    },
    convolve: |size| size.image_side() / 2 => |n| {
        let (image, filter) = (floats(1, n * n), floats(2, 25));
        problem(&[n, n], [float_output(n * n), image, filter, Int(2), Int(n), Int(n)])
    },
    nbody: |size| size.pick(1024, 4096, 65536, 256) => |n| {
        problem(&[n], [float_output(4 * n), floats(1, 4 * n), Int(n)])
    },
    spmv: |size| size.stream() / 64 => spmv,
    gather: |size| size.stream() / 4 => |n| {
        let table = n / 16;
        problem(&[n], [float_output(n), integers(1, n, table - 1), floats(2, table), Int(n)])
    },
    search: Size::compute => |n| {
        let sorted = words((0..1 << 16).map(|i| 3 * i));
        problem(&[n], [exact_output(n), integers(1, n, 3 << 16), sorted, Int(1 << 16)])
    },
    histogram: Size::stream => |n| problem(&[n / 64], [exact_output(256), bits(n / 4), Int(n)]),
    sha1: Size::compute => |n| problem(&[n], [exact_output(n), Int(12345)]),
    monte_carlo: |size| size.compute() / 16 => |n| problem(&[n], [exact_output(n), Int(128)]),
    mandelbrot: |size| size.image_side() / 2 => |n| {
        problem(&[n, n], [exact_output(n * n), Int(n), Int(64)])
    },
    kmeans: |size| size.compute() / 8 => |n| {
        let (points, centres) = (floats(1, 8 * n), floats(2, 8 * 16));
        problem(&[n], [float_output(n), points, centres, Int(n), Int(16), Int(8)])
    },
    black_scholes: Size::compute => |n| {
        problem(&[n], [float_output(2 * n), floats(1, n), Float(0.02), Float(0.3), Int(n)])
    },
    fourier: |size| size.compute() / 128 => |n| {
        problem(&[n], [float_output(2 * n), floats(1, 256), Int(256), Float(6.25 / n as f32)])
    },
    activations: |size| size.compute() / 4 => |n| problem(&[n], [float_output(n), floats(1, n), Int(n)]),
    potential: |size| size.compute() / 32 => |n| {
        problem(&[n], [Output(8 * n, Check::F64), floats(1, 4 * 64), Int(64), Float(2.0 / n as f32)])
    },
};
