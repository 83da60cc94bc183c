//! Signatures, constants, symbols, float flags, and what is refused.

use crate::harness::{assemble, kernel, read, run};
use zeolite_abi::{ArgumentKind, SpecConstant, Unit};
use zeolite_ir::{BinOp, Linkage, Op};
use zeolite_spirv::{ErrorKind, Options, limits};

#[test]
fn a_signature_places_each_argument_at_its_alignment() {
    let declarations = "OpEntryPoint Kernel %k \"k\" OpExecutionMode %k LocalSize 4 2 1
        OpExecutionMode %k SubgroupSize 16 OpExecutionMode %k VecTypeHint 0x40005
        OpName %p \"data\" OpDecorate %p FuncParamAttr NoAlias OpDecorate %s FuncParamAttr ByVal
        %i32x3 = OpTypeVector %i32 3 %pair = OpTypeStruct %i8 %i32
        %to_pair = OpTypePointer Function %pair %local = OpTypePointer Workgroup %i32
        %type = OpTypeFunction %void %i8 %i32x3 %global %to_pair %local
        %k = OpFunction %void None %type %b = OpFunctionParameter %i8 %v = OpFunctionParameter %i32x3
        %p = OpFunctionParameter %global %s = OpFunctionParameter %to_pair
        %l = OpFunctionParameter %local %start = OpLabel OpReturn OpFunctionEnd";
    let signature = kernel(declarations, "").read().unwrap().kernels.remove(1).signature;
    let places: Vec<_> = signature.arguments.iter().map(|a| (a.kind, a.offset, a.size)).collect();
    use ArgumentKind::*;
    assert_eq!(
        places,
        [(Value, 0, 1), (Value, 16, 16), (Global, 32, 8), (Value, 40, 8), (Local, 48, 8)]
    );
    assert!(signature.arguments[2].restrict && signature.arguments[2].name == "data");
    assert_eq!(signature.required_group_size, Some([4, 2, 1]));
    assert_eq!(signature.required_sub_group_size, Some(16));
    assert_eq!(signature.vector_type_hint.as_deref(), Some("float4"));
}

#[test]
fn specialization_reaches_operations_and_array_lengths() {
    let declarations = "OpDecorate %n SpecId 7 OpDecorate %flag SpecId 3
        %n = OpSpecConstant %i32 2 %flag = OpSpecConstantFalse %bool
        %square = OpSpecConstantOp %i32 IMul %n %n %length = OpSpecConstantOp %i32 Select %flag %square %n
        %array = OpTypeArray %i32 %length %to_array = OpTypePointer Function %array
        %null = OpConstantNull %to_array";
    let spirv = kernel(declarations, "%a = OpSizeOf %i32 %null\n put %a").assemble();
    let listed = zeolite_spirv::spec_constants(&spirv).unwrap();
    assert_eq!(listed, [SpecConstant { id: 3, bytes: 1 }, SpecConstant { id: 7, bytes: 4 }]);
    for (constants, size) in [(vec![], 8), (vec![(7, 5), (3, 1)], 100)] {
        let unit = Unit { spirv: spirv.clone(), constants, ..Unit::default() };
        assert_eq!(run(zeolite_spirv::read(&unit, 0, &Options::default()).unwrap(), 1)[0], size);
    }
}

#[test]
fn an_openmp_variable_gets_the_name_of_its_offload_entry() {
    let declarations = "OpName %a \"a\"
        OpDecorate %table LinkageAttributes \"__omp_offloading_entries_table\" Export
        %two = OpConstant %i32 2 %z = OpConstant %i8 90 %end = OpConstant %i8 0
        %text = OpTypeArray %i8 %two %to_text = OpTypePointer UniformConstant %text
        %entry = OpTypeStruct %global %to_text %to_entry = OpTypePointer CrossWorkgroup %entry
        %a = OpVariable %global CrossWorkgroup %letters = OpConstantComposite %text %z %end
        %name = OpVariable %to_text UniformConstant %letters
        %first = OpConstantComposite %entry %a %name
        %table = OpVariable %to_entry CrossWorkgroup %first";
    let module = kernel(declarations, "").read().unwrap();
    let [(name, variable)] = &module.host_names[..] else { panic!("{:?}", module.host_names) };
    assert_eq!([name, &module.globals[*variable].name], ["Z", "a"]);
}

#[test]
fn a_variable_may_start_as_an_address_within_itself() {
    let declarations = "%node = OpTypeStruct %global %i32 %to_node = OpTypePointer CrossWorkgroup %node
        %to_global = OpTypePointer CrossWorkgroup %global
        %inner = OpSpecConstantOp %global InBoundsPtrAccessChain %v %c0 %c1
        %initial = OpConstantComposite %node %inner %c13 %v = OpVariable %to_node CrossWorkgroup %initial";
    let body =
        "%link = OpAccessChain %to_global %v %c0 %p = OpLoad %global %link %a = OpLoad %i32 %p
        put %a";
    assert_eq!(kernel(declarations, body).run(1), [13]);
}

#[test]
fn only_what_is_called_is_imported() {
    let declarations = "OpDecorate %used LinkageAttributes \"used\" Import
        OpDecorate %unused LinkageAttributes \"unused\" Import %type = OpTypeFunction %void
        %used = OpFunction %void None %type OpFunctionEnd %unused = OpFunction %void None %type OpFunctionEnd
        %x = OpConstant %f32 1";
    let body = "%none = OpFunctionCall %void %used %y = OpExtInst %f32 %std ldexp %x %c1";
    let module = kernel(declarations, body).read().unwrap();
    let imports = module.functions.values().filter(|f| f.linkage == Linkage::Import);
    assert_eq!(imports.map(|f| &f.name).collect::<Vec<_>>(), ["used", "std.ldexp.f32"]);
}

#[test]
fn fusing_follows_modes_and_decorations() {
    let body = "%x = OpConvertUToF %f32 %id %y = OpFMul %f32 %x %x";
    for (declarations, fuses) in [
        ("", true),
        ("OpExecutionMode %t ContractionOff", false),
        ("OpDecorate %y NoContraction", false),
        ("OpExecutionMode %t ContractionOff OpDecorate %y FPFastMathMode Fast", true),
    ] {
        let module = kernel(declarations, body).read().unwrap();
        let mut all = module.functions.values().flat_map(|f| f.body.values.values());
        let product = all.find(|inst| inst.op == Op::Binary(BinOp::FMul)).unwrap();
        assert_eq!(product.flags.contract, fuses, "{declarations}");
    }
}

#[test]
fn either_byte_order_is_read() {
    let mut spirv = kernel("", "put %c6").assemble();
    spirv.chunks_mut(4).for_each(<[u8]>::reverse);
    assert_eq!(run(read(spirv).unwrap(), 1)[0], 6);
}

#[test]
fn a_refusal_names_its_cause() {
    for (declarations, body, cause) in [
        ("OpExtension \"SPV_ACME_warp_drive\"", "", "extension SPV_ACME_warp_drive"),
        ("OpCapability !77777", "", "unknown capability 77777"),
        ("OpCapability Geometry", "", "capability Geometry"),
        ("OpDecorate %t VectorComputeFunctionINTEL", "", "ESIMD"),
        ("", "OpNop !0x0001fff0 OpNop", "unknown opcode 65520"),
        ("", "%x = OpDPdx %i32 %id", "OpDPdx, in function `t`"),
        ("%i128 = OpTypeInt 128 0", "%x = OpUConvert %i128 %id", "128 bits"),
        ("", "%x = OpIAdd %i32 %x %x", "is not defined"),
    ] {
        let refusal = kernel(declarations, body).refusal();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert!(
        read(assemble("OpCapability Kernel")).unwrap_err().to_string().contains("OpMemoryModel")
    );
}

#[test]
fn a_small_module_cannot_ask_for_much() {
    let deep: String =
        (0..=limits::NESTING).map(|n| format!("%s{} = OpTypeStruct %s{n}\n", n + 1)).collect();
    let deep = format!("%s0 = OpTypeStruct %i32 {deep} %type = OpTypeStruct %s{}", limits::NESTING);
    let vast = "%n = OpConstant %i64 0x7fffffffffffffff %type = OpTypeArray %i64 %n";
    for declarations in [&deep, "%type = OpTypeStruct %type", vast] {
        let error = kernel(declarations, "%x = OpUndef %type").read().unwrap_err();
        assert_eq!(error.kind, ErrorKind::Limit, "{error}");
    }

    let sparse = "%n = OpConstant %i64 0x100000000 %gap = OpTypeArray %i8 %n
        %type = OpTypeStruct %gap %i32 %zeros = OpConstantNull %gap
        %x = OpConstantComposite %type %zeros %c1";
    let error = kernel(sparse, "%a = OpCompositeExtract %i32 %x 1").read().unwrap_err();
    assert!(error.to_string().contains("initial values"), "{error}");
}

#[test]
fn a_unit_that_is_linked_with_no_other_skips_its_unused_exports() {
    let declarations =
        "OpDecorate %spare LinkageAttributes \"spare\" Export %type = OpTypeFunction %void
        %spare = OpFunction %void None %type %start = OpLabel OpEmitVertex OpReturn OpFunctionEnd";
    let unit = Unit { spirv: kernel(declarations, "").assemble(), ..Unit::default() };
    assert!(zeolite_spirv::read(&unit, 0, &Options::default()).is_err());
    let module = zeolite_spirv::read(&unit, 0, &Options { alone: true, ..Options::default() });
    assert!(module.unwrap().functions.values().any(|function| function.name == "spare"));
}

#[test]
fn hints_on_inlining_and_unrolling_reach_the_ir() {
    let declarations = "OpName %f \"f\" OpName %g \"g\" %type = OpTypeFunction %void
        %f = OpFunction %void DontInline %type %in_f = OpLabel OpReturn OpFunctionEnd
        %g = OpFunction %void Inline %type %in_g = OpLabel OpReturn OpFunctionEnd";
    let body = "%a = OpFunctionCall %void %f %b = OpFunctionCall %void %g OpBranch %head
        %head = OpLabel OpLoopMerge %exit %latch Unroll OpBranch %latch
        %latch = OpLabel OpBranchConditional %true %exit %head %exit = OpLabel";
    let text = kernel(declarations, body).read().unwrap().to_string();
    let text = text.parse::<zeolite_ir::Module>().unwrap().to_string();
    for words in ["\"f\" internal noinline ->", "\"g\" internal alwaysinline ->", "unroll "] {
        assert!(text.contains(words), "{text}");
    }
}
