//! Jobs from SPIR-V text to their outputs. Needs `spirv-as`.

use std::io::Write;
use std::process::{Command, Stdio};
use zeolite_abi::*;
use zeolite_compiler::Compiler;

fn unit(header: &str, functions: &str) -> Unit {
    let text = format!(
        "OpCapability Addresses OpCapability Kernel OpCapability Linkage
        OpMemoryModel Physical64 OpenCL
        {header}
        %void = OpTypeVoid  %int = OpTypeInt 32 0  %seven = OpConstant %int 7
        %pointer = OpTypePointer CrossWorkgroup %int
        %takes_pointer = OpTypeFunction %void %pointer
        {functions}"
    );
    let mut command = Command::new("spirv-as");
    command
        .args(["--target-env", "spv1.2", "-o", "-", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().expect("spirv-tools is installed");
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    Unit { spirv: output.stdout, ..Unit::default() }
}

/// `count` kernels that each call the imported `fill`.
fn kernels(count: usize) -> Unit {
    let entries: String =
        (0..count).map(|n| format!("OpEntryPoint Kernel %k{n} \"k{n}\"\n")).collect();
    let body = |n| {
        format!(
            "%k{n} = OpFunction %void None %takes_pointer  %p{n} = OpFunctionParameter %pointer
            %l{n} = OpLabel  %c{n} = OpFunctionCall %void %fill %p{n}  OpReturn OpFunctionEnd\n"
        )
    };
    let import = "%fill = OpFunction %void None %takes_pointer  %p = OpFunctionParameter %pointer  OpFunctionEnd\n";
    unit(
        &format!("{entries} OpDecorate %fill LinkageAttributes \"fill\" Import"),
        &(import.to_owned() + &(0..count).map(body).collect::<String>()),
    )
}

fn library() -> Unit {
    unit(
        "OpDecorate %fill LinkageAttributes \"fill\" Export
        OpDecorate %cell LinkageAttributes \"cell\" Export",
        "%cell = OpVariable %pointer CrossWorkgroup %seven
        %fill = OpFunction %void None %takes_pointer  %p = OpFunctionParameter %pointer
        %l = OpLabel  %x = OpLoad %int %cell  OpStore %p %x  OpReturn OpFunctionEnd",
    )
}

fn program(units: Vec<Unit>) -> Program {
    Program {
        target: Target::Cpu(CpuTarget { isa: CpuIsa::Avx2, vendor: CpuVendor::Other }),
        units,
    }
}

fn run(job: &Job) -> Result<Output, String> {
    Compiler::default().run(job).map_err(|error| error.to_string())
}

fn build(program: &Program) -> Result<ModuleImage, String> {
    match run(&Job::Build(program.clone()))? {
        Output::Build(image) => Ok(image),
        other => panic!("{other:?}"),
    }
}

fn compile_kernel(program: &Program, kernel: u32) -> Result<Output, String> {
    run(&Job::Kernel { program: program.clone(), kernel, variant: Variant::default() })
}

#[test]
fn a_missing_import_is_listed_and_leaves_no_code() {
    let program = program(vec![kernels(1)]);
    let image = build(&program).unwrap();
    assert_eq!((image.imports, &image.kernels[0].code), (vec!["fill".to_owned()], &None));
    assert_eq!(compile_kernel(&program, 0).unwrap_err(), "undefined symbols: fill");
}

#[test]
fn a_kernel_job_in_another_worker_gives_the_code_of_the_build() {
    let program = program(vec![kernels(2), library()]);
    let image = build(&program).unwrap();
    let cell = &image.variables[0];
    assert_eq!(
        (cell.name.as_str(), cell.initial[0], cell.origin.map(|(unit, _)| unit)),
        ("cell", 7, Some(1))
    );
    assert_eq!(
        compile_kernel(&program, 1),
        Ok(Output::Kernel(image.kernels[1].code.clone().unwrap().into()))
    );
}

#[test]
fn a_module_of_many_kernels_leaves_their_code_for_later() {
    let program = program(vec![kernels(9), library()]);
    assert!(build(&program).unwrap().kernels.iter().all(|kernel| kernel.code.is_none()));
    assert!(matches!(compile_kernel(&program, 8), Ok(Output::Kernel(_))));
    assert_eq!(compile_kernel(&program, 9).unwrap_err(), "the program has no kernel 9");
}

#[test]
fn logs_name_the_module_or_the_symbol() {
    let damaged = build(&program(vec![kernels(1), Unit::default()])).unwrap_err();
    assert!(damaged.starts_with("module 2 of 2: "), "{damaged}");
    let twice = build(&program(vec![kernels(1), library(), library()])).unwrap_err();
    assert_eq!(twice, "symbol `fill` is defined more than once");
}
