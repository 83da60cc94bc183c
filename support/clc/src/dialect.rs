//! The extensions and optional features of OpenCL C that a program sees.

/// What differs between devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    pub fp16: bool,
    pub fp64: bool,
    pub int64_atomics: bool,
    pub float_atomics: bool,
    pub images: bool,
    pub pipes: bool,
}

impl Capabilities {
    pub const ALL: Self = Self {
        fp16: true,
        fp64: true,
        int64_atomics: true,
        float_atomics: true,
        images: true,
        pipes: true,
    };
}

/// Each name here is a macro in the program, and no other extension's is.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Dialect {
    pub extensions: Vec<&'static str>,
    /// The `__opencl_c_*` features of OpenCL C 3.0.
    pub features: Vec<&'static str>,
}

const EXTENSIONS: &[&str] = &[
    "cl_khr_byte_addressable_store",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_integer_dot_product",
    "cl_khr_subgroups",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_rotate",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_intel_required_subgroup_size",
    "cl_intel_subgroups",
    "cl_intel_subgroups_char",
    "cl_intel_subgroups_long",
    "cl_intel_subgroups_short",
];

const FEATURES: &[&str] = &[
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_generic_address_space",
    "__opencl_c_int64",
    "__opencl_c_integer_dot_product_input_4x8bit",
    "__opencl_c_integer_dot_product_input_4x8bit_packed",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
];

const FP32_ATOMICS: &[&str] = &[
    "__opencl_c_ext_fp32_global_atomic_add",
    "__opencl_c_ext_fp32_global_atomic_min_max",
    "__opencl_c_ext_fp32_local_atomic_add",
    "__opencl_c_ext_fp32_local_atomic_min_max",
];

const FP64_ATOMICS: &[&str] = &[
    "__opencl_c_ext_fp64_global_atomic_add",
    "__opencl_c_ext_fp64_global_atomic_min_max",
    "__opencl_c_ext_fp64_local_atomic_add",
    "__opencl_c_ext_fp64_local_atomic_min_max",
];

impl Dialect {
    pub fn new(has: Capabilities) -> Self {
        let optional: [(bool, &[&str], &[&str]); 8] = [
            (true, EXTENSIONS, FEATURES),
            (has.fp16, &["cl_khr_fp16"], &[]),
            (has.pipes, &[], &["__opencl_c_pipes"]),
            (has.fp64, &["cl_khr_fp64"], &["__opencl_c_fp64"]),
            (
                has.int64_atomics,
                &["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"],
                &[],
            ),
            (has.float_atomics, &["cl_ext_float_atomics"], FP32_ATOMICS),
            (has.float_atomics && has.fp64 && has.int64_atomics, &[], FP64_ATOMICS),
            (
                has.images,
                &["cl_khr_3d_image_writes"],
                &[
                    "__opencl_c_images",
                    "__opencl_c_3d_image_writes",
                    "__opencl_c_read_write_images",
                ],
            ),
        ];
        let present = || optional.iter().filter(|(present, ..)| *present);
        Self {
            extensions: present().flat_map(|(_, names, _)| *names).copied().collect(),
            features: present().flat_map(|(_, _, names)| *names).copied().collect(),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.extensions.contains(&name) || self.features.contains(&name)
    }
}
