//! Random kernels and launches through a real API, with tuned variants off and eager.
//!
//! A seed gives a [`program`], some [`arrays`] and a few [`launch`]es. Integer results must be those
//! of the [`model`]. Floating-point results must have the same bits in both runs.
//! `TEST_SEEDS=FIRST..END` picks the seeds.

mod arrays;
mod launch;
mod model;
mod program;

use crate::process::isolated;
use arrays::Array;
use launch::Launch;
use program::{ITEMS, POINTERS, Passing, Program, REALS, REGISTERS};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::ops::Range;

const SEEDS: &str = "TEST_SEEDS";
const SEEDS_PER_PROCESS: usize = 50;
const LAUNCHES: usize = 6;
pub const PAGE: u64 = 4096;

/// A context on the device under test. Dropping it frees all that it has made.
pub trait Api {
    fn abilities(&self) -> Abilities;

    /// Builds the kernel `t`, for all later launches.
    fn build(&mut self, source: &str, options: &str);

    fn allocate(&mut self, kind: Kind, size: u64) -> Memory;

    /// Lets kernels use memory of the test's own.
    fn import(&mut self, address: u64, size: u64) -> Memory;

    /// Called only where [`Abilities::virtual_memory`] holds.
    fn reserve(&mut self, size: u64) -> u64;

    /// Maps one new page at each of these reserved addresses.
    fn map_page(&mut self, addresses: &[u64]);

    fn write(&mut self, to: Memory, offset: u64, bytes: &[u8]);

    fn read(&mut self, from: Memory, offset: u64, bytes: &mut [u8]);

    /// Runs the kernel, which may follow pointers to any memory of the context.
    fn launch(&mut self, arguments: &[Argument], grid: &Grid);
}

#[derive(Clone, Copy)]
pub struct Abilities {
    pub max_allocation: u64,
    /// Kernels can use memory that was neither allocated nor imported.
    pub any_host_pointer: bool,
    /// Imported memory is not copied, so imports may overlap and pointers reach it too.
    pub imports_in_place: bool,
    pub virtual_memory: bool,
    pub uneven_groups: bool,
    pub max_global_offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Device,
    Host,
    Shared,
}

#[derive(Clone, Copy, Debug)]
pub enum Memory {
    Pointer(u64),
    /// An OpenCL buffer. An argument's offset in it is a multiple of [`Memory::BUFFER_ALIGN`].
    Buffer(usize),
}

impl Memory {
    pub const BUFFER_ALIGN: u64 = 128;

    pub fn address(self) -> Option<u64> {
        match self {
            Self::Pointer(address) => Some(address),
            Self::Buffer(_) => None,
        }
    }
}

pub enum Argument {
    Value(Vec<u8>),
    /// With an offset in bytes.
    Memory(Memory, u64),
}

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub size: [u64; 2],
    pub group: [u64; 2],
    pub offset: [u64; 2],
}

/// Runs the seeds in child processes, and compares what they print.
pub fn compare<A: Api>(seeds: Range<u64>, open: impl Fn() -> A) {
    let seeds = chosen_seeds().unwrap_or(seeds);
    for first in seeds.clone().step_by(SEEDS_PER_PROCESS) {
        let batch = format!("{first}..{}", seeds.end.min(first + SEEDS_PER_PROCESS as u64));
        let [general, tuned] = ["0", "eager"].map(|mode| {
            let variables = [
                (SEEDS, &*batch),
                ("ZEOLITE_SPECIALIZE", mode),
                ("ZEOLITE_CPU_SPECIALIZE", ""),
                ("ZEOLITE_LOG", "warn,zeolite_selector=debug"),
            ];
            isolated(&variables, || seeds.clone().for_each(|seed| run(seed, &open)))
        });
        let has_tuned_code =
            !zeolite_settings::get().device.is_some_and(|d| d.to_string().starts_with("intel"));
        let ran_tuned = [&general, &tuned].map(|printed| printed.stderr.contains("is specialised"));
        assert_eq!(ran_tuned, [false, has_tuned_code], "tuned code ran in the wrong mode");
        let [general, tuned] = [&general, &tuned].map(|printed| {
            printed.stdout.lines().filter(|line| line.starts_with("seed")).collect::<Vec<_>>()
        });
        assert!(general.len() == tuned.len() && general.len() > LAUNCHES);
        if let Some((line, _)) = general.iter().zip(&tuned).find(|(one, other)| one != other) {
            let seed = line.split([' ', ',']).nth(1).and_then(|seed| seed.parse().ok()).unwrap();
            let program = Program::new(&mut SmallRng::seed_from_u64(seed));
            panic!("tuned code gives other bits: {line}\n{}\n{program}", program.options());
        }
    }
}

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var(SEEDS).ok()?;
    let bounds = text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
    Some(bounds.expect("TEST_SEEDS is FIRST..END"))
}

fn run<A: Api>(seed: u64, open: impl Fn() -> A) {
    println!("seed {seed}");
    let rng = &mut SmallRng::seed_from_u64(seed);
    let program = Program::new(rng);
    // The arrays own the imported memory, so they go after the context.
    let mut arrays;
    let api = &mut open();
    arrays = arrays::choose(seed, &program, api, rng);
    api.build(&program.to_string(), program.options());
    let side = SideArrays::new(&program, api, rng);
    let mut last = None;
    for number in 0..LAUNCHES {
        let (launch, effects) = Launch::new(&program, &arrays, api.abilities(), last.as_ref(), rng);
        let story = |arrays: &[Array]| {
            format!("seed {seed}, launch {number}: {launch:?}\n{arrays:?}\n{program}")
        };
        for (&(array, element), &value) in &effects.cells {
            arrays[array].expect(api, element, value);
        }
        let arguments = side.arguments(&program, &launch, &arrays, api);
        api.launch(&arguments, &launch.grid);

        let mut out = vec![0; 4 * effects.out.len()];
        api.read(side.out, 0, &mut out);
        let out = out.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        if let Some((at, (got, right))) =
            out.zip(effects.out).enumerate().find(|(_, (a, b))| a != b)
        {
            panic!("out[{at}] is {got:#x}, not {right:#x}, in {}", story(&arrays));
        }
        for index in 0..arrays.len() {
            if let Some(offset) = arrays[index].first_wrong_byte(api) {
                panic!("byte {offset:#x} of array {index} is wrong in {}", story(&arrays));
            }
        }
        let mut results = vec![0; launch.items() * REALS * program.real_bytes()];
        api.read(side.results, 0, &mut results);
        let digest = results.iter().fold(0u64, |sum, &byte| scramble(sum ^ u64::from(byte)));
        println!("seed {seed}, launch {number}, digest {digest:016x}");
        last = Some(launch);
    }
}

/// A one-to-one mixing of bits.
fn scramble(value: u64) -> u64 {
    let product = value.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 29
}

/// What a kernel gets beside the arrays that its pointers roam in.
struct SideArrays {
    out: Memory,
    results: Memory,
    reals: Memory,
    keys: Memory,
    table: Memory,
}

impl SideArrays {
    fn new(program: &Program, api: &mut impl Api, rng: &mut SmallRng) -> Self {
        let size = (8 * ITEMS * REGISTERS.max(REALS).max(POINTERS)) as u64;
        let [out, results, reals, keys, table] = [(); _].map(|()| api.allocate(Kind::Device, size));
        let values = (0..2 * ITEMS).flat_map(|_| program.real(rng.random_range(0.25..64.0)));
        api.write(reals, 0, &values.collect::<Vec<_>>());
        Self { out, results, reals, keys, table }
    }

    /// Fills the keys and the table. The order is that of [`Program`]'s parameters.
    fn arguments(
        &self,
        program: &Program,
        launch: &Launch,
        arrays: &[Array],
        api: &mut impl Api,
    ) -> Vec<Argument> {
        let places = launch.pointers.map(|pointer| {
            let view = &arrays[pointer.array].views[pointer.view];
            (view.memory, (pointer.base - view.elements.start) * program.element_bytes)
        });
        let stored = |wanted: Passing| -> Vec<u8> {
            let addresses =
                places.iter().zip(&program.pointers).map(|(&(memory, offset), pointer)| {
                    memory
                        .address()
                        .filter(|_| pointer.passing == wanted)
                        .map_or(0, |at| at + offset)
                });
            addresses.flat_map(u64::to_le_bytes).collect()
        };
        api.write(self.table, 0, &stored(Passing::InMemory));
        let keys = launch.pointers.iter().flat_map(|pointer| {
            let column = |item| program.column.of(item, launch.items() as u32);
            (0..ITEMS as u32).map(move |item| (pointer.start as u32).wrapping_add(column(item)))
        });
        api.write(self.keys, 0, &keys.flat_map(u32::to_le_bytes).collect::<Vec<_>>());

        let own = [self.out, self.results, self.reals, self.keys, self.table];
        let mut arguments: Vec<_> = own.map(|memory| Argument::Memory(memory, 0)).into();
        arguments.push(Argument::Value([vec![0; 8], stored(Passing::InStructure)].concat()));
        for (index, pointer) in program.pointers.iter().enumerate() {
            match pointer.passing {
                Passing::Direct => {
                    arguments.push(Argument::Memory(places[index].0, places[index].1))
                }
                Passing::AsInteger => arguments
                    .push(Argument::Value(stored(Passing::AsInteger)[8 * index..][..8].into())),
                Passing::InStructure | Passing::InMemory => {}
            }
            let start = launch.pointers[index].start.to_le_bytes();
            arguments.push(Argument::Value(start[..pointer.form.start_bytes()].into()));
        }
        arguments.extend(launch.numbers.map(|number| Argument::Value(number.to_le_bytes().into())));
        arguments.push(Argument::Value(program.real(launch.factor)));
        arguments
    }
}
