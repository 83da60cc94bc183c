//! Assembles kernels of the form `void t(global uint *out)`, and runs them.

use std::io::Write;
use std::process::{Command, Stdio};
use zeolite_abi::{Target, Unit};
use zeolite_ir::{Module, Space};
use zeolite_oracle::{Interpreter, Launch, launch_header};
use zeolite_spirv::{Error, Options};

pub const SUB_GROUP_SIZE: u32 = 8;
const OUT_WORDS: usize = 64;

const TYPES: &str = "
    OpDecorate %ids BuiltIn GlobalInvocationId
    %void = OpTypeVoid  %bool = OpTypeBool  %f32 = OpTypeFloat 32
    %i8 = OpTypeInt 8 0  %i32 = OpTypeInt 32 0  %i64 = OpTypeInt 64 0
    %i32x4 = OpTypeVector %i32 4  %sizes = OpTypeVector %size 3
    %global = OpTypePointer CrossWorkgroup %i32  %private = OpTypePointer Function %i32
    %input = OpTypePointer Input %sizes  %ids = OpVariable %input Input
    %kernel = OpTypeFunction %void %global
    %true = OpConstantTrue %bool  %group = OpConstant %i32 2  %sub_group = OpConstant %i32 3";

/// `%c0` to `%c15` are `%i32` constants, and `%id` is the global id. In `body`, a line `put %x`
/// stores an `%i32` in the next word of this work-item's part of the output.
#[derive(Clone, Copy, Default)]
pub struct Source<'a> {
    pub declarations: &'a str,
    pub body: &'a str,
    pub narrow: bool,
}

impl Source<'_> {
    fn puts(self) -> usize {
        self.body.lines().filter(|line| line.trim().starts_with("put ")).count()
    }

    pub fn assemble(self) -> Vec<u8> {
        let (bits, puts, declarations) =
            (if self.narrow { 32 } else { 64 }, self.puts(), self.declarations);
        let constants: String = (0..16).map(|n| format!("%c{n} = OpConstant %i32 {n}\n")).collect();
        let mut place = 0..;
        let expand = |line: &str| match line.trim().strip_prefix("put ") {
            Some(value) => {
                let n = place.next().unwrap();
                format!("%put{n} = OpPtrAccessChain %global %own %c{n} OpStore %put{n} {value}\n")
            }
            None => format!("{line}\n"),
        };
        let body: String = self.body.lines().map(expand).collect();
        assemble(&format!(
            "OpCapability Kernel OpCapability Addresses %std = OpExtInstImport \"OpenCL.std\"
             OpMemoryModel Physical{bits} OpenCL OpEntryPoint Kernel %t \"t\"
             %size = OpTypeInt {bits} 0 {TYPES} {constants} {declarations}
             %t = OpFunction %void None %kernel %out = OpFunctionParameter %global %entry = OpLabel
             %loaded_ids = OpLoad %sizes %ids %wide_id = OpCompositeExtract %size %loaded_ids 0
             %id = OpUConvert %i32 %wide_id %first_own = OpIMul %i32 %id %c{puts}
             %own = OpPtrAccessChain %global %out %first_own
             {body} OpReturn OpFunctionEnd"
        ))
    }

    pub fn read(self) -> Result<Module, Error> {
        read(self.assemble())
    }

    pub fn refusal(self) -> String {
        self.read().expect_err("the module is refused").to_string()
    }

    /// What one group of this many work-items puts.
    pub fn run(self, items: u32) -> Vec<u32> {
        let mut words = run(self.read().unwrap(), items);
        words.truncate(self.puts() * items as usize);
        words
    }
}

pub fn assemble(text: &str) -> Vec<u8> {
    let mut child = Command::new("spirv-as")
        .args(["--target-env", "spv1.4", "--preserve-numeric-ids", "-o", "-", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("spirv-as, from spirv-tools, is installed");
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "spirv-as refused:\n{text}");
    output.stdout
}

pub fn read(spirv: Vec<u8>) -> Result<Module, Error> {
    zeolite_spirv::read(
        &Unit { spirv, ..Unit::default() },
        0,
        &Options { stack_bytes: 256, ..Options::default() },
    )
}

pub fn run(mut module: Module, items: u32) -> Vec<u32> {
    zeolite_math::provide(&mut module, Target::Gen9);
    let mut interpreter = Interpreter::new(&module);
    let out = interpreter.memory.allocate(Space::Global, vec![0; OUT_WORDS * 4]);
    let launch = Launch {
        kernel: 0,
        header: launch_header(&[items.into()], &[items]),
        arguments: &out.to_le_bytes(),
        dynamic_local_bytes: 0,
        sub_group_size: SUB_GROUP_SIZE,
    };
    interpreter.launch(&launch).unwrap();
    interpreter.memory.bytes(out).as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

pub fn kernel<'a>(declarations: &'a str, body: &'a str) -> Source<'a> {
    Source { declarations, body, narrow: false }
}
