//! Kernels in OpenCL C, as the body of `t(global uint *out, global const uint *in, int n)`.

use crate::assembler;
use crate::harness::{Compiled, Gpu};
use zeolite_abi::{LaunchHeader, Unit, Variant};
use zeolite_ir::{Module, Space};
use zeolite_oracle::{Interpreter, Launch, Run, launch_header};

/// The argument `n`.
const N: u64 = 37;
const GROUP_SIZE: u32 = 64;

/// Runs the body with each sub-group size, and returns the code for the last.
pub fn check(gpu: &'static Gpu, functions: &str, body: &str, sub_group_sizes: &[u32]) -> Compiled {
    let word = |index: u32| index.wrapping_mul(0x9E37_79B9).rotate_left(index).to_le_bytes();
    let input: Vec<u8> = (0..4096).flat_map(word).collect();
    let source = Source::new(gpu, "", functions, body, 2 * u64::from(GROUP_SIZE), &input);
    let run = |&size| {
        let compiled = source.compile(Some(size));
        assert!(source.simulate(&compiled) == source.interpret(size), "SIMD{size} is wrong");
        assembler::check(&compiled, &format!("SIMD{size}"));
        compiled
    };
    let mut sizes: Vec<u32> = sub_group_sizes.iter().map(|&size| gpu.nearest(size)).collect();
    sizes.dedup();
    sizes.iter().map(run).reduce(|_, last| last).unwrap()
}

/// The output is as long as the input, and starts as zeros.
pub struct Source<'a> {
    gpu: &'static Gpu,
    pub module: Module,
    header: LaunchHeader,
    input: &'a [u8],
}

fn arguments(out: u64, input: u64) -> Vec<u8> {
    [out, input, N].into_iter().flat_map(u64::to_le_bytes).collect()
}

impl<'a> Source<'a> {
    /// The body is given its global id as `g`, and its local id as `l`.
    pub fn new(
        gpu: &'static Gpu,
        options: &str,
        functions: &str,
        body: &str,
        items: u64,
        input: &'a [u8],
    ) -> Self {
        let text = format!(
            "{functions}
            kernel void t(global uint *out, global const uint *in, int n) {{
                int g = get_global_id(0), l = get_local_id(0); {body} }}"
        );
        let spirv =
            zeolite_clc::compile_program(&text, &format!("-cl-std=CL3.0 {options}")).unwrap().spirv;
        let (unit, options) =
            (Unit { spirv, ..Unit::default() }, zeolite_spirv::Options::parse(options));
        let mut module = zeolite_spirv::read(&unit, 0, &options).unwrap();
        zeolite_math::provide(&mut module, gpu.target);
        Self { gpu, module, header: launch_header(&[items], &[GROUP_SIZE]), input }
    }

    pub fn compile(&self, sub_group_size: Option<u32>) -> Compiled {
        Compiled::new(self.gpu, &self.module, sub_group_size, Variant::default()).unwrap()
    }

    pub fn simulate(&self, compiled: &Compiled) -> Vec<u8> {
        self.try_simulate(compiled, drop).unwrap()
    }

    /// `before` is told the output's address.
    pub fn try_simulate(
        &self,
        compiled: &Compiled,
        before: impl FnOnce(u64),
    ) -> zeolite_hal::Result<Vec<u8>> {
        let length = self.input.len();
        let place = |base| {
            before(base);
            let memory = [&vec![0; length], self.input].concat();
            Run { header: self.header, arguments: arguments(base, base + length as u64), memory }
        };
        Ok(compiled.launch(2 * length, 0, place)?[..length].to_vec())
    }

    pub fn interpret(&self, sub_group_size: u32) -> Vec<u8> {
        let mut interpreter = Interpreter::new(&self.module);
        let [out, input] = [vec![0; self.input.len()], self.input.to_vec()]
            .map(|bytes| interpreter.memory.allocate(Space::Global, bytes));
        let arguments = &arguments(out, input);
        let header = self.header;
        let launch =
            Launch { kernel: 0, header, arguments, dynamic_local_bytes: 0, sub_group_size };
        interpreter.launch(&launch).unwrap();
        interpreter.memory.bytes(out).to_vec()
    }
}
