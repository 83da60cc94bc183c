//! Intel's machine code on the GPU that it is for. With no SPIR-V beside it, nothing else can run.

use std::ffi::c_void;
use zeolite_tests::*;

const WITHOUT_SPIRV: [&str; 5] = ["--format", "zebin", "-exclude_ir", "-options", "-cl-std=CL2.0"];

/// The device's name for `ocloc`, if it is an Intel GPU that that knows.
fn ocloc_name(rig: &Rig) -> Option<String> {
    let (properties, selector) = describe(rig.device);
    let name = format!("{:#06x}", properties.deviceId);
    let is_known = selector.starts_with("intel") && compile::ocloc_knows(&name);
    if !is_known {
        report_skip("the device is not an Intel GPU that ocloc knows");
    }
    is_known.then_some(name)
}

fn load(rig: &Rig, binary: &[u8]) -> Result<ze_module_handle_t, BuildError> {
    rig.try_build(&module_desc(ZE_MODULE_FORMAT_NATIVE, binary))
}

const KERNELS: &str = "
    constant int table[4] = {10, 20, 30, 40};
    global int seed = 5, zeros[64];
    global int *global to_seed = &seed;
    typedef struct { int a, b, c; } Triple;

    kernel void inputs(global int *out, int unused, Triple three, local int *given, short small) {
        local int own[64];
        int i = get_local_id(0);
        own[i] = table[i % 4];
        given[i] = three.c + small + i;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = own[i ^ 1] + given[i ^ 1] + *to_seed + zeros[i];
    }

    kernel void ids(global int *out) {
        out[get_global_linear_id()] = get_global_id(0) + 100 * get_group_id(1)
            + 1000 * get_local_size(0) + 10000 * get_num_groups(0) + 100000 * get_work_dim();
    }

    kernel void private_array(global int *data) {
        int array[600], i = get_global_id(0);
        for (int j = 0; j < data[i] + 500; j++) array[j] = i * j;
        data[i] = array[data[i]];
    }";

#[test]
fn every_kind_of_input_reaches_a_kernel() {
    let rig = Rig::default();
    let Some(name) = ocloc_name(&rig) else { return };
    let binary = compile::ocloc(KERNELS, &name, &WITHOUT_SPIRV);
    let (module, mut size) = (load(&rig, &binary).unwrap(), 0);
    check!(zeModuleGetNativeBinary(module, &mut size, null_mut()));
    assert_eq!(size, binary.len());

    let seed: *mut c_void = get!(zeModuleGetGlobalPointer(module, c"seed".as_ptr(), &mut size));
    rig.copy(seed, chain(&mut 7000), size);
    let out = rig.buffer([0; 128]);
    let kernel = Kernel::new(module, "inputs").argument(0, out.pointer()).argument(1, 0);
    check!(zeKernelSetArgumentValue(kernel.0, 3, 256, null()));
    rig.launch(kernel.argument(2, [1, 2, 300]).argument(4, -2i16), 128, 64);
    let expected = (0..128).map(|i| (i % 64) ^ 1).map(|i| 10 * (i % 4 + 1) + 298 + i + 7000);
    assert_eq!(out[..], Vec::from_iter(expected));

    // The last groups in each row are smaller.
    let kernel = Kernel::new(module, "ids").argument(0, out.pointer());
    let mut range = ze_zeolite_kernel_range_desc_t {
        dimensions: 2,
        globalSize: [21, 6, 1],
        globalOffset: [3, 0, 0],
        groupSize: [8, 2, 1],
        ..Default::default()
    };
    let mut hint = typed!(ze_scheduling_hint_exp_desc_t, ZE_STRUCTURE_TYPE_SCHEDULING_HINT_EXP_DESC, pNext: chain(&mut range));
    check!(zeKernelSchedulingHintExp(kernel.0, &mut hint));
    rig.run(|list| kernel.append(list, [1; 3]));
    let id = |x, y| x + 3 + 100 * (y / 2) + if x < 16 { 8000 } else { 5000 } + 230_000;
    assert_eq!(out[..126], Vec::from_iter((0..126).map(|i| id(i % 21, i / 21))));

    let data = rig.buffer(0..96);
    rig.launch(Kernel::new(module, "private_array").argument(0, data.pointer()), 96, 48);
    assert_eq!(data[..], Vec::from_iter((0..96).map(|i| i * i)));
}

#[test]
fn code_that_needs_more_falls_back_on_its_spirv() {
    const PRINTS: &str = r#"kernel void t(global int *p) { if (*p) printf("%d", *p); *p = 3; }"#;
    let rig = Rig::default();
    let Some(name) = ocloc_name(&rig) else { return };
    let error = load(&rig, &compile::ocloc(PRINTS, &name, &WITHOUT_SPIRV)).unwrap_err();
    assert_eq!(error.code, ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);
    assert!(error.log.contains("printf_buffer"), "{}", error.log);

    let module = load(&rig, &compile::ocloc(PRINTS, &name, &WITHOUT_SPIRV[..2])).unwrap();
    let data = rig.buffer([0]);
    rig.launch(Kernel::new(module, "t").argument(0, data.pointer()), 1, 1);
    assert_eq!(data[..], [3]);
}

#[test]
fn only_the_code_for_this_gpu_is_taken() {
    let rig = Rig::default();
    let Some(name) = ocloc_name(&rig) else { return };
    let other = if name.starts_with("0x9a") { "rkl" } else { "tgllp" };
    let error = load(&rig, &compile::ocloc(super::ADD, other, &WITHOUT_SPIRV)).unwrap_err();
    assert!(error.log.contains("no SPIR-V"), "{}", error.log);
}
