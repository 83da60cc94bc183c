use crate::ADD;
use std::ffi::c_void;
use zeolite_tests::*;

const LIBRARY: &str =
    "global int calls = 100; int twice(int x) { atomic_inc(&calls); return 2 * x; }";
const USER: &str = "int twice(int x); kernel void t(global int *p) { p[get_global_id(0)] = twice(get_global_id(0)); }";

fn unit(source: &str) -> Vec<u8> {
    compile::clang_15(source, "spir64", "-O0")
}

fn run_user(rig: &Rig, module: ze_module_handle_t) {
    let out = rig.buffer([0; 4]);
    rig.launch(Kernel::new(module, "t").argument(0, out.pointer()), 4, 2);
    assert_eq!(out[..], [0, 2, 4, 6]);
}

fn calls(rig: &Rig, module: ze_module_handle_t) -> i32 {
    let (mut size, mut value) = (0, 0);
    let pointer: *mut c_void = get!(zeModuleGetGlobalPointer(module, c"calls".as_ptr(), &mut size));
    rig.copy(chain(&mut value), pointer, size);
    value
}

#[test]
fn modules_link_statically() {
    let rig = Rig::default();
    let units = [unit(USER), unit(LIBRARY)];
    let (sizes, mut inputs) =
        (units.each_ref().map(Vec::len), units.each_ref().map(|unit| unit.as_ptr()));
    let mut flags = [c" -ze-opt-level=2 -igc_opts 'A=1, B=2'".as_ptr(), null()];
    let mut program = typed!(ze_module_program_exp_desc_t, ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
        count: 2, inputSizes: sizes.as_ptr(), pInputModules: inputs.as_mut_ptr(), pBuildFlags: flags.as_mut_ptr());
    let dummy = typed!(ze_module_desc_t, ZE_STRUCTURE_TYPE_MODULE_DESC, pNext: chain(&mut program), inputSize: 1, pInputModule: std::ptr::dangling());
    let module = rig.try_build(&dummy).unwrap();
    run_user(&rig, module);
    assert_eq!(calls(&rig, module), 104);
}

#[test]
fn dynamically_linked_modules_share_variables() {
    let rig = Rig::default();
    let (library, user) = (rig.module(&unit(LIBRARY)), unit(USER));
    for round in 1..3 {
        let (mut user, mut log) = (rig.module(&user), null_mut());
        let mut properties = typed!(ze_module_properties_t, ZE_STRUCTURE_TYPE_MODULE_PROPERTIES);
        check!(zeModuleGetProperties(user, &mut properties));
        assert_eq!(properties.flags, ZE_MODULE_PROPERTY_FLAG_IMPORTS);
        assert_eq!(Kernel::try_new(user, "t").err(), Some(ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED));
        check!(zeModuleDynamicLink(1, &mut user, &mut log) => ZE_RESULT_ERROR_MODULE_LINK_FAILURE);
        assert!(take_log(log).contains("twice"));

        check!(zeModuleDynamicLink(2, [library, user].as_mut_ptr(), null_mut()));
        run_user(&rig, user);
        assert_eq!(calls(&rig, library), 100 + 4 * round);
    }
}

#[test]
fn modules_may_import_from_each_other() {
    let rig = Rig::default();
    let first = "extern global int calls; int one(void) { return 1; } int twice(int x);
        kernel void t(global int *p) { p[get_global_id(0)] = twice(get_global_id(0)); atomic_inc(&calls); }";
    let second = "global int calls; int one(void); int twice(int x) { return (one() + 1) * x; }";
    let mut modules = [first, second].map(|source| rig.module(&unit(source)));
    check!(zeModuleDynamicLink(2, modules.as_mut_ptr(), null_mut()));
    run_user(&rig, modules[0]);
    assert_eq!(calls(&rig, modules[1]), 4);
}

#[test]
fn each_module_has_its_own_variables_which_its_kernels_share() {
    let rig = Rig::default();
    let spirv = compile::opencl_c(
        "global int calls = 5; global int *global pointer = &calls;
        kernel void add() { *pointer += 1; }
        kernel void scale() { calls *= 10; }",
    );
    let [used, idle] = [(); 2].map(|()| rig.module(&spirv));
    ["add", "scale"].into_iter().for_each(|name| rig.launch(Kernel::new(used, name), 1, 1));
    assert_eq!([calls(&rig, used), calls(&rig, idle)], [60, 5]);
    check!(zeModuleGetGlobalPointer(used, c"absent".as_ptr(), null_mut(), null_mut()) => ZE_RESULT_ERROR_INVALID_GLOBAL_NAME);
    assert_eq!(Kernel::try_new(used, "absent").err(), Some(ZE_RESULT_ERROR_INVALID_KERNEL_NAME));
    let mut count = 0;
    check!(zeModuleGetKernelNames(used, &mut count, null_mut()));
    assert_eq!(count, 2);
}

#[test]
fn a_variable_is_found_by_its_export_name_and_by_its_host_name() {
    // The decoration is `HostAccessINTEL`, with the name "b".
    let spirv = compile::assemble(
        r#"OpCapability Addresses OpCapability Kernel OpCapability Linkage
        OpMemoryModel Physical64 OpenCL
        OpDecorate %it LinkageAttributes "a" Export OpNop !0x00050047 %it 6188 0 98
        %int = OpTypeInt 32 0 %pointer = OpTypePointer CrossWorkgroup %int
        %it = OpVariable %pointer CrossWorkgroup"#,
    );
    let rig = Rig::default();
    let module = rig.module(&spirv);
    let [a, b]: [*mut c_void; 2] =
        [c"a", c"b"].map(|name| get!(zeModuleGetGlobalPointer(module, name.as_ptr(), null_mut())));
    assert!(a == b && !a.is_null());
}

#[test]
fn specialization_constants_take_the_size_of_their_type() {
    let spirv = compile::assemble(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpCapability Int8
        OpCapability Int64
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %t "t"
        OpDecorate %small SpecId 1
        OpDecorate %large SpecId 2
        OpDecorate %kept SpecId 3
        %void = OpTypeVoid
        %char = OpTypeInt 8 0
        %long = OpTypeInt 64 0
        %pointer = OpTypePointer CrossWorkgroup %long
        %type = OpTypeFunction %void %pointer
        %small = OpSpecConstant %char 0
        %large = OpSpecConstant %long 0
        %kept = OpSpecConstant %long 500
        %t = OpFunction %void None %type
        %out = OpFunctionParameter %pointer
        %start = OpLabel
        %wide = OpUConvert %long %small
        %two = OpIAdd %long %wide %large
        %sum = OpIAdd %long %two %kept
        OpStore %out %sum
        OpReturn
        OpFunctionEnd"#,
    );
    let rig = Rig::default();
    let (mut small, mut large, out) = ([7u8, 0xff], 1u64 << 40, rig.buffer([0u64]));
    let (ids, mut values) =
        ([2, 1, 99], [chain(&mut large).cast_const(), chain(&mut small), null()]);
    let constants = ze_module_constants_t {
        numConstants: 3,
        pConstantIds: ids.as_ptr(),
        pConstantValues: values.as_mut_ptr(),
        ..Default::default()
    };
    let desc = ze_module_desc_t {
        pConstants: &constants,
        ..module_desc(ZE_MODULE_FORMAT_IL_SPIRV, &spirv)
    };
    rig.launch(Kernel::new(rig.try_build(&desc).unwrap(), "t").argument(0, out.pointer()), 1, 1);
    assert_eq!(out[0], (1 << 40) + 507);
}

#[test]
fn kernels_share_a_task_sequence() {
    // The assembler does not know the extension, so its instructions are words between `OpNop`s.
    let kernel = |name: &str| {
        "%K = OpFunction %void None %type %K_out = OpFunctionParameter %pointer %K_start = OpLabel
        %K_x = OpLoad %int %K_out
        OpNop !0x00081813 %sequence %K_tasks %square 0 0 2 2
        OpNop !0x00031814 %K_tasks %K_x
        OpNop !0x00031814 %K_tasks %two
        OpNop !0x00041815 %int %K_first %K_tasks
        OpNop !0x00041815 %int %K_second %K_tasks
        OpNop !0x00021816 %K_tasks
        OpNop %K_y = OpISub %int %K_first %K_second OpStore %K_out %K_y OpReturn OpFunctionEnd\n"
            .replace("%K", &format!("%{name}"))
    };
    let declarations = r#"OpCapability Addresses OpCapability Kernel OpCapability !6162
        OpExtension "SPV_INTEL_task_sequence" OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %a "a" OpEntryPoint Kernel %b "b" OpName %a "a" !0x00021837 %sequence
        %void = OpTypeVoid %int = OpTypeInt 32 0 %two = OpConstant %int 2
        %pointer = OpTypePointer CrossWorkgroup %int
        %type = OpTypeFunction %void %pointer %unary = OpTypeFunction %int %int
        %square = OpFunction %int None %unary %x = OpFunctionParameter %int %start = OpLabel
        %xx = OpIMul %int %x %x OpReturnValue %xx OpFunctionEnd "#;
    let rig = Rig::default();
    let module =
        rig.module(&compile::assemble(&[declarations, &kernel("a"), &kernel("b")].concat()));
    let data = rig.buffer([3]);
    for name in ["a", "b"] {
        rig.launch(Kernel::new(module, name).argument(0, data.pointer()), 1, 1);
    }
    assert_eq!(data[0], (3 * 3 - 4) * (3 * 3 - 4) - 4);
}

#[test]
fn a_native_binary_loads_again_unless_it_is_damaged() {
    let rig = Rig::default();
    let (module, mut size) = (rig.module(&compile::opencl_c(ADD)), 0);
    check!(zeModuleGetNativeBinary(module, &mut size, null_mut()));
    let mut binary = vec![0; size];
    // As Unified Runtime does, give no true size with the buffer.
    check!(zeModuleGetNativeBinary(module, &mut 0, binary.as_mut_ptr()));
    let load = |binary: &[u8]| rig.try_build(&module_desc(ZE_MODULE_FORMAT_NATIVE, binary));

    let data = rig.buffer([1; 4]);
    rig.launch(
        Kernel::new(load(&binary).unwrap(), "t").argument(0, data.pointer()).argument(1, 2),
        4,
        4,
    );
    assert_eq!(data[..], [3; 4]);

    binary[size / 2] ^= 1;
    for damaged in [&binary[..], &binary[..10], b"\x7fELF and the rest"] {
        let error = load(damaged).unwrap_err();
        assert!(error.code == ZE_RESULT_ERROR_INVALID_NATIVE_BINARY && !error.log.is_empty());
    }
}

#[test]
fn a_released_native_binary_still_runs() {
    let (rig, binary) = (Rig::default(), include_bytes!("../../../released/0.1.0/module.bin"));
    let module = rig.try_build(&module_desc(ZE_MODULE_FORMAT_NATIVE, binary)).unwrap();
    let data = rig.buffer([0; 4]);
    rig.launch(Kernel::new(module, "t").argument(0, data.pointer()), 4, 4);
    assert_eq!(data[..], [42; 4]);
}

#[test]
fn every_kernel_of_a_large_module_runs() {
    let rig = Rig::default();
    let kernel = |n| {
        format!("kernel void k{n}(global float *p) {{ p[{n}] = round(exp(log(p[{n}] + {n}))); }}\n")
    };
    let (module, data) = (
        rig.module(&compile::opencl_c(&(0..100).map(kernel).collect::<String>())),
        rig.buffer([1f32; 100]),
    );
    for n in [0, 57, 99] {
        rig.launch(Kernel::new(module, &format!("k{n}")).argument(0, data.pointer()), 1, 1);
        assert_eq!(data[n], n as f32 + 1.0);
    }
}
