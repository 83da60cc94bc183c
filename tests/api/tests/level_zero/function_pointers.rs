//! `SPV_INTEL_function_pointers`, from other producers and from the host.

use std::ffi::{CStr, c_void};
use zeolite_tests::*;

fn translated(source: &str, triple: &str, optimisation: &str) -> Vec<u8> {
    let source =
        format!("#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable\n{source}");
    let fixed = "-cc1 -cl-std=CLC++2021 -finclude-default-header -fdeclare-opencl-builtins \
                 -no-opaque-pointers -emit-llvm-bc -xclcpp - -o -";
    let arguments: Vec<_> = fixed.split(' ').chain(["-triple", triple, optimisation]).collect();
    let bitcode = compile::filter("clang-15", &arguments, source.as_bytes());
    let arguments =
        ["--spirv-ext=+SPV_INTEL_function_pointers,+SPV_KHR_linkonce_odr", "-", "-o", "-"];
    compile::filter("llvm-spirv-15", &arguments, &bitcode)
}

fn unit(source: &str) -> Vec<u8> {
    translated(source, "spir64", "-O0")
}

fn address(module: ze_module_handle_t, name: &CStr) -> u64 {
    let pointer: *mut c_void = get!(zeModuleGetFunctionPointer(module, name.as_ptr()));
    pointer as u64
}

/// Takes no address, and has an export of the same type that cannot be linked.
const CALLER: &str = r#"extern "C" {
    int next(int x) { return x + 1; }
    int twice(int x) { return 2 * x; }
    int absent(int x);
    int incomplete(int x) { return absent(x); }
    float other(float x) { return x; } }
    kernel void t(global ulong *p) { int i = get_global_id(0); p[i] = ((int (*)(int))p[i])(10 + i); }"#;

fn call_each<const N: usize>(
    rig: &Rig,
    module: ze_module_handle_t,
    addresses: [u64; N],
) -> Vec<u64> {
    let data = rig.buffer(addresses);
    rig.launch(Kernel::new(module, "t").argument(0, data.pointer()), N as u32, N as u32);
    data.to_vec()
}

#[test]
fn the_host_gets_the_addresses_of_exports() {
    let rig = Rig::default();
    let module = rig.module(&unit(CALLER));
    let [next, twice, kernel] = [c"next", c"twice", c"t"].map(|name| address(module, name));
    assert_eq!(call_each(&rig, module, [next, twice, twice, next]), [11, 22, 24, 14]);
    assert!(![0, next, twice].contains(&kernel));
    for name in [c"absent", c"unheard_of", c""] {
        check!(zeModuleGetFunctionPointer(module, name.as_ptr(), &mut null_mut()) => ZE_RESULT_ERROR_INVALID_FUNCTION_NAME);
    }
}

#[test]
fn a_dynamic_link_gives_indirect_calls_further_targets() {
    let rig = Rig::default();
    let library = r#"global int factor = 3; extern "C" int scale(int x) { return factor * x; }"#;
    let mut modules = [CALLER, library].map(|source| rig.module(&unit(source)));
    let (next, scale) = (address(modules[0], c"next"), address(modules[1], c"scale"));
    assert_eq!(call_each(&rig, modules[0], [next]), [11]);
    check!(zeModuleDynamicLink(2, modules.as_mut_ptr(), null_mut()));
    assert_eq!(call_each(&rig, modules[0], [next, scale]), [11, 33]);
}

#[test]
fn a_pointer_to_no_function_of_the_type_fails_the_launch() {
    let printed = process::isolated(&[], || {
        let rig = Rig::default();
        let module = rig.module(&unit(CALLER));
        for bad in [0, address(module, c"other")] {
            let (data, [done]) = (rig.buffer([address(module, c"next"), bad]), rig.events());
            let list = rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
            let kernel = Kernel::new(module, "t").argument(0, data.pointer()).group_size([2, 1, 1]);
            kernel.append_with(list, [1; 3], done, &mut []);
            assert_ne!(ze!(zeEventHostSynchronize(done, FOREVER)), ZE_RESULT_SUCCESS);
            assert_eq!(data[..], [11, bad]);
        }
    });
    assert_eq!(printed.stderr.matches("names no function").count(), 2, "{}", printed.stderr);
}

/// The table is laid out as one of virtual functions is.
#[test]
fn a_table_may_point_into_another_module() {
    let user = r#"typedef int (*Sides)();
        extern "C" void __cxa_pure_virtual();
        int triangle();
        static int square() { return 4; }
        constant Sides table[] = {square, triangle, (Sides)__cxa_pure_virtual};
        kernel void make(global long *p) { p[get_global_id(0)] = (long)table[get_global_id(0) % 2]; }
        kernel void use(global long *p) { p[get_global_id(0)] = ((Sides)p[get_global_id(0)])(); }"#;
    let rig = Rig::default();
    let sources = [user, "int triangle() { return 3; }"];
    let mut modules = sources.map(|source| rig.module(&unit(source)));
    assert_eq!(
        Kernel::try_new(modules[0], "use").err(),
        Some(ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED)
    );
    check!(zeModuleDynamicLink(2, modules.as_mut_ptr(), null_mut()));
    let places = rig.buffer([0u64; 4]);
    for name in ["make", "use"] {
        rig.launch(Kernel::new(modules[0], name).argument(0, places.pointer()), 4, 4);
    }
    assert_eq!(places[..], [4, 3, 4, 3]);
}

#[test]
fn addresses_fit_32_bit_pointers() {
    let source = "int next(int x) { return x + 1; } static int twice(int x) { return 2 * x; }
        kernel void t(global uint *p) {
            int i = get_global_id(0);
            p[i] = (uint)(i % 2 ? twice : next);
            p[i] = ((int (*)(int))((volatile global uint *)p)[i])(10 + i);
        }";
    let rig = Rig::default();
    let (module, data) = (rig.module(&translated(source, "spir", "-O0")), rig.buffer([0u32; 2]));
    rig.launch(Kernel::new(module, "t").argument(0, data.pointer()), 2, 2);
    assert_eq!(data[..], [11, 22]);
}

/// The callee takes a generic pointer where the call passes a global one.
#[test]
fn pointers_into_the_code_section_are_arguments_and_specialization_constants() {
    let spirv = compile::assemble(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpCapability Int64
        OpCapability GenericPointer
        OpCapability FunctionPointersINTEL
        OpCapability IndirectReferencesINTEL
        OpExtension "SPV_INTEL_function_pointers"
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %t "t"
        OpName %square "square"
        OpDecorate %square ReferencedIndirectlyINTEL
        %void = OpTypeVoid
        %long = OpTypeInt 64 0
        %global = OpTypePointer CrossWorkgroup %long
        %generic = OpTypePointer Generic %long
        %defined = OpTypeFunction %void %generic
        %called = OpTypeFunction %void %global
        %to_defined = OpTypePointer CodeSectionINTEL %defined
        %to_called = OpTypePointer CodeSectionINTEL %called
        %kernel = OpTypeFunction %void %global %to_called
        %pointer = OpConstantFunctionPointerINTEL %to_defined %double
        %cast = OpSpecConstantOp %to_called Bitcast %pointer
        %double = OpFunction %void None %defined
        %p = OpFunctionParameter %generic
        %1 = OpLabel
        %x = OpLoad %long %p
        %sum = OpIAdd %long %x %x
        OpStore %p %sum
        OpReturn
        OpFunctionEnd
        %square = OpFunction %void None %defined
        %q = OpFunctionParameter %generic
        %2 = OpLabel
        %y = OpLoad %long %q
        %product = OpIMul %long %y %y
        OpStore %q %product
        OpReturn
        OpFunctionEnd
        %t = OpFunction %void None %kernel
        %data = OpFunctionParameter %global
        %given = OpFunctionParameter %to_called
        %3 = OpLabel
        %4 = OpFunctionPointerCallINTEL %void %cast %data
        %5 = OpFunctionPointerCallINTEL %void %given %data
        OpReturn
        OpFunctionEnd"#,
    );
    let rig = Rig::default();
    let (module, data) = (rig.module(&spirv), rig.buffer([3u64]));
    let kernel = Kernel::new(module, "t").argument(0, data.pointer());
    rig.launch(kernel.argument(1, address(module, c"square")), 1, 1);
    assert_eq!(data[..], [36]);
}
