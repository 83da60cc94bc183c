//! Damaged copies of a module with a little of everything: each is read or refused, with no panic.

use crate::harness::{Source, read};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

const DECLARATIONS: &str = "OpDecorate %p FuncParamAttr ByVal OpDecorate %n SpecId 1
    %i24 = OpTypeInt 24 0 %n = OpSpecConstant %i32 9 %length = OpSpecConstantOp %i32 IMul %n %n
    %f32x4 = OpTypeVector %f32 4 %boolx4 = OpTypeVector %bool 4 %array = OpTypeArray %i32 %length
    %small = OpTypeStruct %i8 %i32x4 %global %large = OpTypeStruct %i32 %array
    %to_large = OpTypePointer Function %large %constant = OpTypePointer UniformConstant %large
    %generic = OpTypePointer Generic %i32 %zeros = OpConstantNull %array %none = OpUndef %small
    %initial = OpConstantComposite %large %c1 %zeros %table = OpVariable %constant UniformConstant %initial
    %v = OpConstantComposite %i32x4 %c1 %c2 %c3 %c4 %type = OpTypeFunction %large %to_large
    %f = OpFunction %large None %type %p = OpFunctionParameter %to_large %start = OpLabel
    %whole = OpLoad %large %p OpReturnValue %whole OpFunctionEnd";

const BODY: &str = "%slot = OpVariable %to_large Function OpCopyMemory %slot %table
    %got = OpFunctionCall %large %f %slot %part = OpCompositeExtract %i32 %got 1 5
    %with = OpCompositeInsert %small %part %none 1 2 %w = OpCompositeExtract %i32x4 %with 1
    %x = OpConvertSToF %f32x4 %w %y = OpExtInst %f32x4 %std frexp %x %out
    %z = OpExtInst %f32x4 %std vloadn %wide_id %out 4 %d = OpDot %f32 %y %z
    %len = OpExtInst %f32 %std distance %y %z %mixed = OpExtInst %i32x4 %std shuffle2 %v %w %v
    %less = OpFOrdLessThan %boolx4 %x %y %any = OpAny %bool %less %s = OpSelect %i32x4 %less %v %mixed
    %cast = OpPtrCastToGeneric %generic %out %old = OpAtomicIAdd %i32 %cast %c1 %c0 %part
    %printed = OpExtInst %i32 %std printf %table %s %d %bits = OpBitcast %i32 %len
    %odd = OpUConvert %i24 %bits %even = OpSConvert %i32 %odd OpStore %out %odd
    %sum = OpGroupIAdd %i32 %group InclusiveScan %bits OpControlBarrier %group %group %c0
    OpSwitch %sum %join 1 %one 2 %one %one = OpLabel OpBranchConditional %any %one %join
    %join = OpLabel %a = OpPhi %i32 %old %entry %printed %one
    put %a";

#[test]
fn damaged_modules_give_errors() {
    let source = |narrow| Source { declarations: DECLARATIONS, body: BODY, narrow };
    let originals = [false, true].map(|narrow| source(narrow).assemble());
    for original in &originals {
        read(original.clone()).unwrap();
    }
    let mut refused = 0;
    for seed in zeolite_oracle::seeds(20_000) {
        let original = &originals[seed as usize % 2];
        let words = original.len() / 4;
        let (mut random, mut spirv) = (SmallRng::seed_from_u64(seed), original.clone());
        for _ in 0..random.random_range(1..4) {
            let (at, other) =
                (random.random_range(0..words) * 4, random.random_range(0..words) * 4);
            match random.random_range(0..4) {
                0 => spirv[at + random.random_range(0..4)] = random.random(),
                1 => spirv.copy_within(other..other + 4, at),
                // Another opcode or id.
                2 => {
                    spirv[at..at + 2].copy_from_slice(&random.random_range(0..420u16).to_le_bytes())
                }
                _ => spirv[at] = random.random_range(0..110),
            }
        }
        if seed % 50 == 0 {
            spirv.truncate(random.random_range(0..original.len()));
        }
        let outcome = std::panic::catch_unwind(|| read(spirv).is_err());
        refused += usize::from(outcome.unwrap_or_else(|_| panic!("ORACLE_SEEDS={seed}")));
    }
    assert!(refused > 0);
}
