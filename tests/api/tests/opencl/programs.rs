use crate::rig::*;
use zeolite_tests::compile;

const STORE_V: &str = "kernel void t(global int *p) { *p = V; }";

fn binary_of(program: cl_program) -> Vec<u8> {
    let mut binary =
        vec![0; query!(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES) as usize)[0]];
    check!(clGetProgramInfo(
        program,
        CL_PROGRAM_BINARIES,
        8,
        from_mut(&mut binary.as_mut_ptr()).cast(),
        null_mut()
    ));
    binary
}

fn from_binary(rig: &Rig, binary: &[u8], expected: cl_int) -> cl_program {
    create!(clCreateProgramWithBinary(rig.context, 1, &rig.device, &binary.len(), &mut binary.as_ptr(), null_mut()) => expected)
}

pub fn compiled(rig: &Rig, source: &str) -> cl_program {
    let (program, header) =
        (rig.source(source), rig.source("inline int twice(int x) { return 2 * x; }"));
    let names = &mut c"lib/twice.h".as_ptr();
    check!(clCompileProgram(
        program,
        0,
        null(),
        c"-cl-std=CL3.0".as_ptr(),
        1,
        &header,
        names,
        None,
        null_mut()
    ));
    program
}

pub fn link(
    rig: &Rig,
    options: &std::ffi::CStr,
    inputs: &[cl_program],
    expected: cl_int,
) -> cl_program {
    let count = inputs.len() as cl_uint;
    create!(clLinkProgram(rig.context, 0, null(), options.as_ptr(), count, inputs.as_ptr(), None, null_mut()) => expected)
}

#[test]
fn options_stay_text() {
    let (rig, root) = (Rig::new(), tempfile::tempdir().unwrap());
    for (folder, name, text) in
        [("dir with spaces", "a.h", "#define f(x) (x + 1)"), ("lib-gpu", "b.h", "#define V M(6)")]
    {
        std::fs::create_dir(root.path().join(folder)).unwrap();
        std::fs::write(root.path().join(folder).join(name), text).unwrap();
    }
    let options =
        format!("-I \"{0}/dir with spaces\" -I{0}/lib-gpu -D M(x)=f(x)", root.path().display());
    let program = rig.source(&format!("#include \"a.h\"\n#include <b.h>\n{STORE_V}"));
    assert_eq!(rig.try_build(program, "-no-such-option"), CL_INVALID_BUILD_OPTIONS);
    assert!(rig.log(program).contains("-no-such-option"));
    assert_eq!(rig.results::<i32>(rig.build(program, &options), 1), [7]);
    assert_eq!(rig.try_build(program, &options), CL_INVALID_OPERATION, "it has a kernel");
}

#[test]
fn failures_are_explained() {
    let rig = Rig::new();
    let faults = [
        ("\n\nkernel void t(void) { nope; }", ":3:23: error"),
        ("int absent(void); kernel void t(global int *p) { *p = absent(); }", "absent"),
    ];
    for (source, words) in faults {
        let program = rig.source(source);
        assert_eq!(rig.try_build(program, ""), CL_BUILD_PROGRAM_FAILURE);
        assert!(rig.log(program).contains(words), "{}", rig.log(program));
        create!(clCreateKernel(program, c"t".as_ptr()) => CL_INVALID_PROGRAM_EXECUTABLE);
    }
}

#[test]
fn objects_and_libraries_link_through_their_binaries() {
    let rig = Rig::new();
    let helper = compiled(
        &rig,
        "#include \"lib/twice.h\"\nglobal int calls = 1; int helper(void) { return twice(++calls); }",
    );
    let main = compiled(
        &rig,
        "#include \"lib/twice.h\"\nint helper(void); kernel void t(global int *p) { *p = twice(helper()); }",
    );
    let failed = link(&rig, c"", &[main], CL_LINK_PROGRAM_FAILURE);
    assert!(rig.log(failed).contains("helper"));
    let library = link(&rig, c"-create-library", &[helper], CL_SUCCESS);
    let inputs = [main, library].map(|program| from_binary(&rig, &binary_of(program), CL_SUCCESS));
    let kernel = Kernel::of(link(&rig, c"", &inputs, CL_SUCCESS));
    assert_eq!([rig.results::<i32>(kernel, 1), rig.results(kernel, 1)], [[8], [12]]);
}

#[test]
fn without_clang_spirv_and_binaries_still_work() {
    let stored = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("opencl-binary");
    let rig = Rig::new();
    let program = rig.source(STORE_V);
    if rig.try_build(program, "-DV=5") == CL_SUCCESS {
        std::fs::write(&stored, binary_of(program)).unwrap();
    }
    isolated(&[("ZEOLITE_CLANG", "/no/such/clang")], || {
        assert!(rig.log(program).contains("install the package clang-22"));
        let mut binary = std::fs::read(&stored).unwrap();
        assert_eq!(rig.results::<i32>(Kernel::of(from_binary(&rig, &binary, CL_SUCCESS)), 1), [5]);
        binary[100] ^= 1;
        from_binary(&rig, &binary, CL_INVALID_BINARY);
        let spirv = compile::clang_15(&STORE_V.replace('V', "6"), "spir64", "-O2");
        let program =
            create!(clCreateProgramWithIL(rig.context, spirv.as_ptr().cast(), spirv.len()));
        assert_eq!(rig.results::<i32>(rig.build(program, ""), 1), [6]);
    });
}

#[test]
fn a_binary_that_was_compiled_ahead_of_time_runs() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("t.cl");
    std::fs::write(&source, STORE_V).unwrap();
    let command = zeolite_settings::install::private_folder().join("zeolite");
    let arguments = ["compile", source.to_str().unwrap(), "--options", "-DV=9", "-o", "-"];
    let (rig, binary) = (Rig::new(), compile::filter(command.to_str().unwrap(), &arguments, &[]));
    let program = from_binary(&rig, &binary, CL_SUCCESS);
    assert_eq!(rig.results::<i32>(rig.build(program, ""), 1), [9]);
    let saved = from_binary(&rig, &binary_of(program), CL_SUCCESS);
    assert_eq!(rig.results::<i32>(rig.build(saved, ""), 1), [9]);
    from_binary(&rig, &binary[..binary.len() - 1], CL_INVALID_BINARY);
}

#[test]
fn a_program_binary_is_a_native_binary_too() {
    let rig = Rig::new();
    let program = rig.source(STORE_V);
    assert_eq!(rig.try_build(program, "-DV=3"), CL_SUCCESS);
    let level_zero = zeolite_tests::Rig::default();
    let binary = binary_of(program);
    let description = zeolite_tests::module_desc(level_zero_sys::ZE_MODULE_FORMAT_NATIVE, &binary);
    let (module, data) = (level_zero.try_build(&description).unwrap(), level_zero.buffer([0]));
    level_zero.launch(zeolite_tests::Kernel::new(module, "t").argument(0, data.pointer()), 1, 1);
    assert_eq!(data[0], 3);
}

#[test]
fn intels_binaries_run_if_they_hold_spirv() {
    zeolite_tests::skip_unless!(compile::has_ocloc(), "ocloc is not installed");
    let (rig, source) = (Rig::new(), STORE_V.replace('V', "8"));
    for devices in ["tgllp", "skl,tgllp"] {
        let program = from_binary(&rig, &compile::ocloc(&source, devices, &[]), CL_SUCCESS);
        assert_eq!(rig.results::<i32>(rig.build(program, ""), 1), [8]);
        let saved = from_binary(&rig, &binary_of(program), CL_SUCCESS);
        assert_eq!(rig.results::<i32>(rig.build(saved, ""), 1), [8]);
    }
    from_binary(&rig, &compile::ocloc(&source, "tgllp", &["-exclude_ir"]), CL_INVALID_BINARY);
}

#[test]
fn a_released_program_binary_still_runs() {
    let rig = Rig::new();
    let program =
        from_binary(&rig, include_bytes!("../../../released/0.1.0/program.bin"), CL_SUCCESS);
    assert_eq!(rig.results::<i32>(rig.build(program, ""), 1), [42]);
}

#[test]
fn a_hot_kernel_takes_other_arguments() {
    const ITEMS: usize = 1 << 14;
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void t(global int *to, global const int *from, int n) {
            int i = get_global_id(0);
            to[i] = 1;
            for (int k = 0; k < n; k++) to[i] += from[i];
        }",
    );
    let (to, ones) = (rig.buffer(&[0; ITEMS]), rig.buffer(&[1; ITEMS]));
    for (from, n, expected) in [(ones, 20, 21), (to, 20, 1 << 20), (ones, 9, 10), (to, 5, 32)] {
        kernel.argument(0, to).argument(1, from).argument(2, n);
        // Long enough for the device to compile it again for these arguments.
        let start = std::time::Instant::now();
        while start.elapsed().as_millis() < 400 {
            rig.launch(kernel, &[ITEMS], &[64]);
            assert_eq!(rig.read::<i32>(to), [expected; ITEMS]);
        }
    }
}

#[test]
fn specialization_constants_are_checked_and_applied() {
    let spirv = compile::assemble(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %t "t"
        OpDecorate %value SpecId 9
        %int = OpTypeInt 32 0
        %void = OpTypeVoid
        %pointer = OpTypePointer CrossWorkgroup %int
        %signature = OpTypeFunction %void %pointer
        %value = OpSpecConstant %int 1
        %t = OpFunction %void None %signature
        %p = OpFunctionParameter %pointer
        %entry = OpLabel
        OpStore %p %value
        OpReturn
        OpFunctionEnd"#,
    );
    let rig = Rig::new();
    let program = create!(clCreateProgramWithIL(rig.context, spirv.as_ptr().cast(), spirv.len()));
    let set = |id, size| {
        cl!(clSetProgramSpecializationConstant(program, id, size, from_ref(&42u64).cast()))
    };
    assert_eq!(
        [set(8, 4), set(9, 8), set(9, 4)],
        [CL_INVALID_SPEC_ID, CL_INVALID_VALUE, CL_SUCCESS]
    );
    assert_eq!(rig.results::<i32>(rig.build(program, ""), 1), [42]);
}

/// `TEST_ROUNDS` sets the number of rounds.
#[test]
fn a_variable_may_start_as_the_address_of_an_element() {
    let rig = Rig::new();
    let source = "global int numbers[3] = {1, 2, 3};
        global struct { int tag; long parts[3]; } record = {4, {5, 6, 7}};
        constant short table[4] = {8, 9, 10, 11};
        global int *global number = &numbers[1];
        global long *global parts[2] = {&record.parts[1], &record.parts[2]};
        constant short *constant entry = table + 2;
        kernel void t(global int *out) {
            *number += 20;
            vstore4((int4)(numbers[1], (int)*parts[0], (int)*parts[1], *entry), 0, out);
        }";
    let out = rig.buffer(&[0; 4]);
    rig.launch(rig.build(rig.source(source), "-cl-std=CL3.0").argument(0, out), &[1], &[1]);
    assert_eq!(rig.read::<i32>(out), [22, 6, 7, 10]);
}

#[test]
fn many_threads_build_and_run_at_once() {
    let rounds = std::env::var("TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let shared = &Rig::new();
    for round in 0..rounds {
        std::thread::scope(|scope| {
            for value in round * 64..(round + 1) * 64 {
                scope.spawn(move || {
                    let own = value % 2 == 1;
                    let rig = if own { Rig::new() } else { shared.with_queue(0) };
                    let kernel = rig.kernel(&STORE_V.replace('V', &value.to_string()));
                    assert_eq!(rig.results::<i32>(kernel, 1), [value]);
                    check!(clReleaseKernel(kernel.0));
                    check!(clReleaseCommandQueue(rig.queue));
                    if own {
                        check!(clReleaseContext(rig.context));
                    }
                });
            }
        });
    }
}
