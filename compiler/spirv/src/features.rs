//! The capabilities and extensions that a module may declare.

use crate::error::{Result, refuse};
use spirv::Capability;

/// `GlobalVariableDecorationsINTEL`, which the registry has dropped and DPC++ still writes.
const OLD_HOST_ACCESS: u32 = 6146;

pub fn check_capability(number: u32) -> Result<()> {
    use Capability::*;
    let Some(capability) = Capability::from_u32(number) else {
        if number == OLD_HOST_ACCESS || crate::matrix_types::DRAFT_CAPABILITIES.contains(&number) {
            return Ok(());
        }
        refuse!(Unsupported, "unknown capability {number}");
    };
    match capability {
        Kernel | Addresses | Linkage | GenericPointer | UntypedPointersKHR => {}
        Int8 | Int16 | Int64 | Float16 | Float16Buffer | Float64 | Vector16 => {}
        ArbitraryPrecisionIntegersALTERA => {}
        Int64Atomics | AtomicFloat16AddEXT | AtomicFloat32AddEXT | AtomicFloat64AddEXT => {}
        AtomicFloat16MinMaxEXT | AtomicFloat32MinMaxEXT | AtomicFloat64MinMaxEXT => {}
        Groups | GroupUniformArithmeticKHR | SubgroupDispatch | GroupNonUniform => {}
        GroupNonUniformVote | GroupNonUniformArithmetic | GroupNonUniformBallot => {}
        GroupNonUniformShuffle | GroupNonUniformShuffleRelative | GroupNonUniformClustered => {}
        GroupNonUniformRotateKHR | SubgroupShuffleINTEL | SubgroupBufferBlockIOINTEL => {}
        DotProduct | DotProductInputAll | DotProductInput4x8Bit | DotProductInput4x8BitPacked => {}
        BitInstructions | BFloat16ConversionINTEL | FMAKHR | LongCompositesINTEL => {}
        CooperativeMatrixKHR | TensorFloat32RoundingINTEL => {}
        DenormPreserve | SignedZeroInfNanPreserve | RoundingModeRTE | FloatControls2 => {}
        GlobalVariableHostAccessINTEL | USMStorageClassesALTERA | SplitBarrierINTEL => {}
        TaskSequenceALTERA | ArithmeticFenceEXT | FPGARegALTERA => {}
        FunctionPointersINTEL | IndirectReferencesINTEL => {}
        ImageBasic | ImageReadWrite | LiteralSampler | Sampled1D | Image1D => {}
        SampledBuffer | ImageBuffer | SubgroupImageBlockIOINTEL => {}
        Pipes | PipeStorage | BlockingPipesALTERA | VectorAnyINTEL | LongVectorEXT => {}
        VariableLengthArrayINTEL | UntypedVariableLengthArrayINTEL => {}
        // Refused where they are used, so that a module which only declares them builds.
        DeviceEnqueue | VectorComputeINTEL => {}
        // Hints.
        ExpectAssumeKHR | FPFastMathModeINTEL | MemoryAccessAliasingINTEL | OptNoneEXT => {}
        UnstructuredLoopControlsINTEL | DebugInfoModuleINTEL | UniformDecoration => {}
        KernelAttributesINTEL | CacheControlsINTEL | RegisterLimitsINTEL | FPMaxErrorINTEL => {}
        SubgroupBufferPrefetchINTEL | RuntimeAlignedAttributeALTERA | LoopFuseALTERA => {}
        FPGALoopControlsALTERA | FPGAKernelAttributesINTEL | FPGAKernelAttributesv2INTEL => {}
        FPGAMemoryAttributesALTERA | FPGAMemoryAccessesALTERA | FPGABufferLocationALTERA => {}
        FPGAClusterAttributesALTERA | FPGAClusterAttributesV2ALTERA | FPGADSPControlALTERA => {}
        FPGAInvocationPipeliningAttributesALTERA | FPGAArgumentInterfacesALTERA => {}
        FPGALatencyControlALTERA | GlobalVariableFPGADecorationsALTERA => {}
        Shader | Matrix => {
            refuse!(Unsupported, "capability {capability:?}: this is a shader, not a kernel")
        }
        _ => refuse!(Unsupported, "capability {capability:?}"),
    }
    Ok(())
}

const EXTENSIONS: &[&str] = &[
    "EXT_arithmetic_fence",
    "EXT_long_vector",
    "EXT_optnone",
    "EXT_relaxed_printf_string_address_space",
    "EXT_shader_atomic_float16_add",
    "EXT_shader_atomic_float_add",
    "EXT_shader_atomic_float_min_max",
    "INTEL_arbitrary_precision_integers",
    "INTEL_arithmetic_fence",
    "INTEL_bfloat16_conversion",
    "INTEL_blocking_pipes",
    "INTEL_cache_controls",
    "INTEL_debug_module",
    "INTEL_fp_fast_math_mode",
    "INTEL_fp_max_error",
    "INTEL_fpga_argument_interfaces",
    "INTEL_fpga_buffer_location",
    "INTEL_fpga_cluster_attributes",
    "INTEL_fpga_dsp_control",
    "INTEL_fpga_invocation_pipelining_attributes",
    "INTEL_fpga_latency_control",
    "INTEL_fpga_loop_controls",
    "INTEL_fpga_memory_accesses",
    "INTEL_fpga_memory_attributes",
    "INTEL_fpga_reg",
    "INTEL_function_pointers",
    "INTEL_global_variable_decorations",
    "INTEL_global_variable_fpga_decorations",
    "INTEL_global_variable_host_access",
    "INTEL_joint_matrix",
    "INTEL_kernel_attributes",
    "INTEL_long_composites",
    "INTEL_long_constant_composite",
    "INTEL_loop_fuse",
    "INTEL_maximum_registers",
    "INTEL_memory_access_aliasing",
    "INTEL_optnone",
    "INTEL_runtime_aligned",
    "INTEL_split_barrier",
    "INTEL_subgroup_buffer_prefetch",
    "INTEL_subgroups",
    "INTEL_task_sequence",
    "INTEL_tensor_float32_conversion",
    "INTEL_tensor_float32_rounding",
    "INTEL_unstructured_loop_controls",
    "INTEL_usm_storage_classes",
    "INTEL_variable_length_array",
    "INTEL_vector_compute",
    "KHR_bit_instructions",
    "KHR_cooperative_matrix",
    "KHR_expect_assume",
    "KHR_float_controls",
    "KHR_float_controls2",
    "KHR_fma",
    "KHR_integer_dot_product",
    "KHR_linkonce_odr",
    "KHR_no_integer_wrap_decoration",
    "KHR_non_semantic_info",
    "KHR_relaxed_extended_instruction",
    "KHR_subgroup_rotate",
    "KHR_uniform_group_instructions",
    "KHR_untyped_pointers",
];

pub fn check_extension(name: &str) -> Result<()> {
    // Intel's FPGA extensions go by both vendors' names.
    let name_at_intel = name.replace("_ALTERA_", "_INTEL_");
    match name_at_intel.strip_prefix("SPV_") {
        Some(short) if EXTENSIONS.contains(&short) => Ok(()),
        _ => refuse!(Unsupported, "extension {name}"),
    }
}
