//! Arithmetic, aggregates, memory and control flow.

use crate::harness::{Source, kernel};

#[test]
fn remainders_take_the_right_sign() {
    let declarations = "%m7 = OpConstant %i32 0xfffffff9
        %fm7 = OpConstant %f32 -7 %f3 = OpConstant %f32 3";
    let body = "%a = OpSRem %i32 %m7 %c3 %b = OpSMod %i32 %m7 %c3 %c = OpSMod %i32 %c3 %m7
        %x = OpFRem %f32 %fm7 %f3 %y = OpFMod %f32 %fm7 %f3
        %d = OpConvertFToS %i32 %x %e = OpConvertFToS %i32 %y
        put %a\n put %b\n put %c\n put %d\n put %e";
    assert_eq!(kernel(declarations, body).run(1), [-1, 2, -4, -1, 2].map(i32::cast_unsigned));
}

#[test]
fn each_float_comparison_has_its_truth_table() {
    let declarations = "%f1 = OpConstant %f32 1 %f2 = OpConstant %f32 2
        %nan = OpConstant %f32 0x1.8p+128";
    // Less, equal, greater.
    let tables = [
        ("Equal", [0, 1, 0]),
        ("NotEqual", [1, 0, 1]),
        ("LessThan", [1, 0, 0]),
        ("LessThanEqual", [1, 1, 0]),
        ("GreaterThan", [0, 0, 1]),
        ("GreaterThanEqual", [0, 1, 1]),
    ];
    for (name, [less, equal, greater]) in tables {
        for (family, for_nan) in [("Ord", 0), ("Unord", 1)] {
            let test = |(n, operands)| {
                format!(
                    "%t{n} = OpF{family}{name} %bool {operands} \
                     %r{n} = OpSelect %i32 %t{n} %c1 %c0\n put %r{n}\n"
                )
            };
            let body: String =
                (0..).zip(["%f1 %f2", "%f1 %f1", "%f2 %f1", "%nan %f1"]).map(test).collect();
            let results = kernel(declarations, &body).run(1);
            assert_eq!(results, [less, equal, greater, for_nan], "{family}{name}");
        }
    }
}

#[test]
fn bit_fields_may_be_empty_or_whole() {
    let declarations = "%x = OpConstant %i32 0x800000a5 %c32 = OpConstant %i32 32";
    let body = "%a = OpBitFieldSExtract %i32 %x %c4 %c4 %b = OpBitFieldUExtract %i32 %x %c0 %c32
        %c = OpBitFieldSExtract %i32 %x %c4 %c0 %d = OpBitFieldInsert %i32 %x %c15 %c3 %c2
        put %a\n put %b\n put %c\n put %d";
    assert_eq!(kernel(declarations, body).run(1), [0xffff_fffa, 0x8000_00a5, 0, 0x8000_00bd]);
}

#[test]
fn packed_dot_products_mind_signs_and_saturate() {
    let declarations = "%x = OpConstant %i32 0x000002ff %most = OpConstant %i32 0x7fffffff";
    let body = "%a = OpSDot %i32 %x %x PackedVectorFormat4x8Bit
        %b = OpSUDot %i32 %x %x PackedVectorFormat4x8Bit
        %c = OpSDotAccSat %i32 %x %x %most PackedVectorFormat4x8Bit
        put %a\n put %b\n put %c";
    assert_eq!(kernel(declarations, body).run(1), [5, -251, i32::MAX].map(i32::cast_unsigned));
}

#[test]
fn conversions_round_and_saturate_as_decorated() {
    let declarations = "OpDecorate %a FPRoundingMode RTP OpDecorate %narrow SaturatedConversion
        %x = OpConstant %f32 2.25 %big = OpConstant %i32 1000";
    let body =
        "%a = OpConvertFToS %i32 %x %narrow = OpSConvert %i8 %big %b = OpUConvert %i32 %narrow
        put %a\n put %b";
    assert_eq!(kernel(declarations, body).run(1), [3, 127]);
}

#[test]
fn bit_casts_put_low_components_first() {
    let declarations = "%i8x8 = OpTypeVector %i8 8 %i32x2 = OpTypeVector %i32 2
        %x = OpConstant %i64 0x0807060504030201";
    let body = "%bytes = OpBitcast %i8x8 %x
        %turned = OpVectorShuffle %i8x8 %bytes %bytes 1 2 3 4 5 6 7 8
        %words = OpBitcast %i32x2 %turned %a = OpVectorExtractDynamic %i32 %words %id
        put %a";
    assert_eq!(kernel(declarations, body).run(2), [0x0504_0302, 0x0108_0706]);
}

#[test]
fn structures_are_padded_unless_packed() {
    let declarations = "OpDecorate %packed CPacked %i32x3 = OpTypeVector %i32 3
        %plain = OpTypeStruct %i8 %i32x3 %i8 %packed = OpTypeStruct %i8 %i32x3 %i8
        %to_plain = OpTypePointer Function %plain %to_packed = OpTypePointer Function %packed
        %x = OpConstantNull %to_plain %y = OpConstantNull %to_packed";
    let body = "%a = OpSizeOf %i32 %x %b = OpSizeOf %i32 %y\n put %a\n put %b";
    assert_eq!(kernel(declarations, body).run(1), [48, 18]);
}

#[test]
fn large_aggregates_are_values_in_phi_nodes_and_calls() {
    let declarations = "%length = OpConstant %i32 100 %array = OpTypeArray %i32 %length
        %zero = OpConstantNull %array %bumper = OpTypeFunction %array %array
        %bump = OpFunction %array None %bumper %given = OpFunctionParameter %array %start = OpLabel
        %old = OpCompositeExtract %i32 %given 99 %new = OpIAdd %i32 %old %c1
        %bumped = OpCompositeInsert %array %new %given 99 OpReturnValue %bumped OpFunctionEnd";
    let body = "%ten = OpCompositeInsert %array %c10 %zero 99 OpBranch %loop
        %loop = OpLabel %n = OpPhi %i32 %c0 %entry %next %loop
        %x = OpPhi %array %zero %entry %y %loop %y = OpPhi %array %ten %entry %z %loop
        %z = OpFunctionCall %array %bump %x %next = OpIAdd %i32 %n %c1
        %again = OpULessThan %bool %next %c4 OpBranchConditional %again %loop %exit
        %exit = OpLabel %a = OpCompositeExtract %i32 %x 99 %b = OpCompositeExtract %i32 %y 99
        %c = OpCompositeExtract %i32 %z 99
        put %a\n put %b\n put %c";
    assert_eq!(kernel(declarations, body).run(1), [11, 2, 12]);
}

#[test]
fn a_callee_changes_only_its_copy_of_a_by_value_argument() {
    let declarations = "OpDecorate %p FuncParamAttr ByVal %clearer = OpTypeFunction %void %private
        %clear = OpFunction %void None %clearer %p = OpFunctionParameter %private %start = OpLabel
        OpStore %p %c0 OpReturn OpFunctionEnd";
    let body = "%v = OpVariable %private Function %c9 %none = OpFunctionCall %void %clear %v
        %a = OpLoad %i32 %v\n put %a";
    assert_eq!(kernel(declarations, body).run(1), [9]);
}

#[test]
fn a_by_value_argument_that_is_only_read_does_not_follow_its_original() {
    let declarations = "OpDecorate %p FuncParamAttr ByVal OpDecorate %p FuncParamAttr NoWrite
        %taker = OpTypeFunction %i32 %private %private %take = OpFunction %i32 None %taker
        %p = OpFunctionParameter %private %q = OpFunctionParameter %private %start = OpLabel
        OpStore %q %c0 %old = OpLoad %i32 %p OpReturnValue %old OpFunctionEnd";
    let body =
        "%v = OpVariable %private Function %c9 %a = OpFunctionCall %i32 %take %v %v\n put %a";
    assert_eq!(kernel(declarations, body).run(1), [9]);
}

#[test]
fn a_switch_finds_each_case_whatever_the_order_of_blocks() {
    let body = "OpBranch %choose
        %odd = OpLabel OpBranch %join
        %dead = OpLabel OpBranch %join
        %four = OpLabel %late = OpIAdd %i32 %early %c1 OpBranch %join
        %choose = OpLabel %early = OpIMul %i32 %id %c2
        OpSwitch %id %join 7 %odd 1 %odd 4 %four 5 %odd 3 %odd 0xffffffff %four
        %join = OpLabel %a = OpPhi %i32 %c1 %odd %c15 %dead %late %four %c0 %choose
        put %a";
    assert_eq!(kernel("", body).run(9), [0, 1, 0, 1, 9, 1, 0, 1, 0]);
}

#[test]
fn a_builtin_may_be_read_through_a_cast() {
    let declarations = "OpDecorate %group_size BuiltIn WorkgroupSize
        %to_sizes = OpTypePointer CrossWorkgroup %sizes %to_size = OpTypePointer CrossWorkgroup %size
        %group_size = OpVariable %to_sizes CrossWorkgroup";
    let body = "%first = OpBitcast %to_size %group_size %p = OpPtrAccessChain %to_size %first %id
        %wide = OpLoad %size %p %a = OpUConvert %i32 %wide\n put %a";
    assert_eq!(kernel(declarations, body).run(3), [3, 1, 1]);
}

#[test]
fn operands_that_clang_gets_wrong_are_repaired() {
    let declarations = "%minus = OpConstant %i32 0x80000000 %long = OpConstant %i64 6
        %v = OpConstantComposite %i32x4 %c1 %c2 %minus %c3 %w = OpConstantComposite %i32x4 %c1 %c2 %c3 %c3
        OpDecorate %slot Alignment 4294967168";
    let body = "%slot = OpVariable %private Function
        %x = OpAny %bool %v %y = OpAny %bool %w %a = OpSelect %i32 %x %c1 %c0 %b = OpSelect %i32 %y %c1 %c0
        %c = OpBitwiseAnd %i32 %c3 %long
        put %a\n put %b\n put %c";
    let source = kernel(declarations, body);
    assert_eq!(source.run(1), [1, 0, 2]);
    let module = source.read().unwrap();
    assert!(module.functions.values().any(|f| f.body.slots.values().any(|slot| slot.align == 128)));
}

#[test]
fn pointers_of_32_bits_are_widened_in_memory_too() {
    let declarations = "%pair = OpTypeStruct %global %i32 %to_pair = OpTypePointer Function %pair
        %to_global = OpTypePointer Function %global %bytes = OpTypePointer Function %i8
        %minus_one = OpConstant %i32 0xffffffff";
    let body =
        "%v = OpVariable %to_pair Function %marked = OpBitcast %bytes %v OpLifetimeStart %marked 0
        %p = OpAccessChain %to_global %v %c0 %n = OpAccessChain %private %v %c1
        %after = OpPtrAccessChain %global %own %c1 OpStore %p %after OpStore %n %c7
        put %c0
        %kept = OpLoad %global %p %back = OpPtrAccessChain %global %kept %minus_one
        %seven = OpLoad %i32 %n OpStore %back %seven";
    assert_eq!(Source { declarations, body, narrow: true }.run(2), [7, 7]);
}

#[test]
fn what_cannot_be_widened_is_refused_by_name() {
    let declarations = "%to_global = OpTypePointer Function %global";
    for (body, name) in [
        ("%n = OpLoad %i32 %out %p = OpConvertUToPtr %global %n", "OpConvertUToPtr"),
        (
            "%v = OpVariable %to_global Function %p = OpBitcast %private %v OpStore %p %c0",
            "OpBitcast",
        ),
    ] {
        let refusal = Source { declarations, body, narrow: true }.refusal();
        assert!(refusal.contains("32-bit addressing") && refusal.contains(name), "{refusal}");
    }
}

#[test]
fn addresses_and_whole_copies_are_widened() {
    let declarations = "%pair = OpTypeStruct %global %i32 %to_pair = OpTypePointer Function %pair
        %bytes = OpTypePointer Function %i8 %to_global = OpTypePointer Function %global";
    let body = "%v = OpVariable %to_pair Function %w = OpVariable %to_pair Function
        %address = OpConvertPtrToU %i32 %out %after = OpIAdd %i32 %c4 %address
        %second = OpConvertUToPtr %global %after %both = OpCompositeConstruct %pair %second %c7
        OpStore %v %both %from = OpBitcast %bytes %v %to = OpBitcast %bytes %w
        OpCopyMemorySized %to %from %c8
        put %c1
        put %c2
        %copy = OpLoad %pair %w %p = OpCompositeExtract %global %copy 0
        %n = OpCompositeExtract %i32 %copy 1 OpStore %p %n";
    assert_eq!(Source { declarations, body, narrow: true }.run(1), [1, 7]);
}

#[test]
fn integers_of_odd_widths_wrap_and_keep_their_sign() {
    let declarations = "%i3 = OpTypeInt 3 0 %i24 = OpTypeInt 24 0 %three = OpConstant %i3 3
        %boolx3 = OpTypeVector %bool 3 %false = OpConstantFalse %bool %ones = OpConstant %i32 0xffffffff
        %truths = OpConstantComposite %boolx3 %true %false %true";
    let body = "%v = OpVariable %private Function %ones
        %five = OpBitcast %i3 %truths %sum = OpIAdd %i3 %five %five
        %a = OpUConvert %i32 %sum %b = OpSConvert %i32 %five
        %less = OpSLessThan %bool %five %three %c = OpSelect %i32 %less %c1 %c0
        %short = OpUConvert %i24 %c9 OpStore %v %short %d = OpLoad %i32 %v
        put %a\n put %b\n put %c\n put %d";
    assert_eq!(kernel(declarations, body).run(1), [2, 0xffff_fffd, 1, 0xff00_0009]);
}

/// `%minus` is -3 in 24 bits, and `%f` the intrinsic of two such integers that has this name.
fn with_odd_intrinsic(name: &str) -> String {
    format!(
        "OpDecorate %f LinkageAttributes \"llvm.{name}.i24\" Import %i24 = OpTypeInt 24 0
        %minus = OpConstant %i24 0xfffffd %two = OpConstant %i24 2 %pair = OpTypeStruct %i24 %i24
        %binary = OpTypeFunction %i24 %i24 %i24 %f = OpFunction %i24 None %binary
        %x = OpFunctionParameter %i24 %y = OpFunctionParameter %i24 OpFunctionEnd"
    )
}

#[test]
fn intrinsics_and_saturation_see_the_sign_of_an_odd_width() {
    let body = "%z = OpFunctionCall %i24 %f %minus %two %a = OpUConvert %i32 %z
        %byte = OpSatConvertSToU %i8 %minus %b = OpUConvert %i32 %byte
        put %a\n put %b";
    for (name, expected) in [("smax", 2), ("smin", 0xff_fffd), ("umin", 2), ("abs", 3)] {
        assert_eq!(kernel(&with_odd_intrinsic(name), body).run(1), [expected, 0], "{name}");
    }
}

#[test]
fn overflow_at_an_odd_width_is_refused() {
    for body in
        ["%z = OpFunctionCall %i24 %f %minus %minus", "%z = OpIAddCarry %pair %minus %minus"]
    {
        let refusal = kernel(&with_odd_intrinsic("uadd.sat"), body).refusal();
        assert!(refusal.contains("an integer of 24 bits"), "{refusal}");
    }
}

#[test]
fn built_ins_that_clang_leaves_as_imports_are_known() {
    let declarations = "OpDecorate %max LinkageAttributes \"_Z10atomic_maxPU3AS1Vjj\" Import
        OpDecorate %convert LinkageAttributes \"_Z18convert_double_rtnj\" Import
        %f64 = OpTypeFloat 64 %updater = OpTypeFunction %i32 %global %i32
        %converter = OpTypeFunction %f64 %i32 %high = OpConstant %i32 0x80000000
        %max = OpFunction %i32 None %updater %p = OpFunctionParameter %global
        %x = OpFunctionParameter %i32 OpFunctionEnd
        %convert = OpFunction %f64 None %converter %y = OpFunctionParameter %i32 OpFunctionEnd";
    let body = "put %c5
        %old = OpFunctionCall %i32 %max %out %high %real = OpFunctionCall %f64 %convert %high
        %bits = OpBitcast %i64 %real %top = OpShiftRightLogical %i64 %bits %c63 %sign = OpUConvert %i32 %top
        put %old\n put %sign";
    let declarations = format!("%c63 = OpConstant %i32 63 {declarations}");
    assert_eq!(kernel(&declarations, body).run(1), [0x8000_0000, 5, 0]);
}

#[test]
fn vectors_have_any_length() {
    let declarations = "OpCapability VectorAnyINTEL OpExtension \"SPV_INTEL_vector_compute\"
        %one = OpTypeVector %i32 1 %five = OpTypeVector %i32 5 %long = OpTypeVector %i32 200
        %pair = OpTypeStruct %five %long %to_pair = OpTypePointer Function %pair
        %to_long = OpTypePointer Function %long %zeros = OpConstantNull %long
        %last = OpConstant %i32 199";
    let body = "%place = OpVariable %to_pair Function %member = OpAccessChain %to_long %place %c1
        %a = OpVectorInsertDynamic %long %zeros %c7 %last %b = OpIAdd %long %a %a OpStore %member %b
        %whole = OpLoad %pair %place %c = OpCompositeExtract %long %whole 1
        %d = OpVectorShuffle %five %a %c 0 199 1 2 399 %e = OpVectorShuffle %one %d %d 4
        %x = OpCompositeExtract %i32 %d 1 %y = OpCompositeExtract %i32 %e 0
        %size_of = OpSizeOf %i32 %place
        put %x\n put %y\n put %size_of";
    assert_eq!(kernel(declarations, body).run(1), [7, 14, 2048]);
}

#[test]
fn variable_length_arrays_lie_apart_until_they_are_released() {
    let body = "%length = OpIAdd %i32 %id %c9 %a = OpVariableLengthArrayINTEL %private %length
        %mark = OpSaveMemoryINTEL %private %b = OpVariableLengthArrayINTEL %private %length
        %a8 = OpPtrAccessChain %private %a %c8 OpStore %a8 %c5 OpStore %b %c6
        OpRestoreMemoryINTEL %mark %c = OpVariableLengthArrayINTEL %private %length
        %x = OpLoad %i32 %a8 %y = OpLoad %i32 %c
        put %x\n put %y";
    assert_eq!(kernel("OpCapability VariableLengthArrayINTEL", body).run(2), [5, 6, 5, 6]);
}

#[test]
fn work_item_functions_may_be_imports() {
    let declarations = "OpDecorate %get LinkageAttributes \"_Z14get_local_sizej\" Import
        OpDecorate %sum LinkageAttributes \"_Z21work_group_reduce_maxj\" Import
        %of_dimension = OpTypeFunction %i64 %i32 %of_number = OpTypeFunction %i32 %i32
        %get = OpFunction %i64 None %of_dimension %p = OpFunctionParameter %i32 OpFunctionEnd
        %sum = OpFunction %i32 None %of_number %q = OpFunctionParameter %i32 OpFunctionEnd";
    let body = "%dimension = OpIMul %i32 %id %c3 %wide = OpFunctionCall %i64 %get %dimension
        %x = OpUConvert %i32 %wide %y = OpFunctionCall %i32 %sum %dimension
        put %x\n put %y";
    assert_eq!(kernel(declarations, body).run(2), [2, 3, 1, 3]);
}
