//! The kernels in `tests/cases`, from other people's front ends and between guard pages.

use std::ffi::c_void;
use zeolite_tests::cases::{Case, INTS};
use zeolite_tests::*;

const BYTES: usize = 4 * INTS;

/// Memory that ends, and starts, at a page that nothing may touch.
fn guarded(rig: &Rig) -> *mut c_void {
    const PAGE: usize = 4096;
    if !rig.is_cpu() {
        return rig.allocate(ZE_MEMORY_TYPE_DEVICE, BYTES);
    }
    let reserved: *mut c_void = get!(zeVirtualMemReserve(rig.context, null(), BYTES + 2 * PAGE));
    let mut desc = typed!(ze_physical_mem_desc_t, ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, size: BYTES);
    let (start, physical) = (
        reserved.wrapping_byte_add(PAGE),
        get!(zePhysicalMemCreate(rig.context, rig.device, &mut desc)),
    );
    check!(zeVirtualMemMap(
        rig.context,
        start,
        BYTES,
        physical,
        0,
        ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE
    ));
    check!(zePhysicalMemDestroy(rig.context, physical));
    start
}

fn run_case(name: &str, other_group_sizes: &[u32]) {
    let (rig, Case { ref source, global, local, expected, .. }) =
        (Rig::default(), Case::read(name));
    let (out, input) = (guarded(&rig), guarded(&rig));
    rig.copy(input, rig.buffer(0..INTS as i32).pointer(), BYTES);
    let mut modules = vec![
        ("clang-15 -O0", compile::clang_15(source, "spir64", "-O0")),
        ("clang-22 -O0", compile::clang_22(source, "-O0")),
        ("clang-22 -O2", compile::clang_22(source, "-O2")),
    ];
    // Optimised, this kernel has a `freeze`, which llvm-spirv 15 cannot translate.
    if name != "untaken_spin_then_modulo" {
        modules.push(("clang-15 -O2", compile::clang_15(source, "spir64", "-O2")));
    }
    for (front_end, spirv) in modules {
        let module =
            rig.try_module(&spirv).unwrap_or_else(|error| panic!("{front_end}: {error:?}"));
        let kernel = Kernel::new(module, "t").argument(0, out).argument(1, input);
        for &size in [local].iter().chain(other_group_sizes) {
            let result = rig.buffer([0; INTS]);
            rig.copy(out, result.pointer(), BYTES);
            rig.launch(kernel, global, size);
            rig.copy(result.pointer(), out, BYTES);
            let wrong = (0..INTS).find(|&i| result[i] != expected[i]);
            assert_eq!(
                wrong.map(|i| (i, result[i], expected[i])),
                None,
                "{front_end}, groups of {size}"
            );
        }
    }
}

macro_rules! cases {
    ($($name:ident: $other_group_sizes:expr,)*) => {$(
        #[test]
        fn $name() {
            run_case(stringify!($name), &$other_group_sizes);
        }
    )*};
}

cases! {
    barrier_uneven_loop: [],
    large_private_across_barrier: [1, 4, 64],
    private_struct_alignment: [1, 4, 6, 12],
    rotate_small_constant: [1, 2, 8, 128],
    switch_goto_cycles: [1, 4, 64],
    untaken_spin_then_modulo: [6, 12],
    vec3_at_buffer_end: [1, 3, 12, 24, 48],
}
