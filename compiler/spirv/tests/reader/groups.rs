//! Operations of groups and sub-groups. Sub-groups here have eight work-items.

use crate::harness::kernel;

#[test]
fn intel_shuffles_read_across_two_values() {
    let body = "%next = OpIAdd %i32 %id %c8
        %a = OpSubgroupShuffleDownINTEL %i32 %id %next %c3 %b = OpSubgroupShuffleUpINTEL %i32 %id %next %c3
        put %a\n put %b";
    let expected: Vec<u32> = (0..8).flat_map(|id| [id + 3, id + 5]).collect();
    assert_eq!(kernel("", body).run(8), expected);
}

#[test]
fn ballots_have_the_same_width_in_a_short_sub_group() {
    let declarations = "%ones = OpConstant %i32 0xffffffff
        %all = OpConstantComposite %i32x4 %ones %ones %ones %ones";
    let body = "%low = OpBitwiseAnd %i32 %id %c1 %odd = OpIEqual %bool %low %c1
        %bits = OpGroupNonUniformBallot %i32x4 %sub_group %odd
        %a = OpGroupNonUniformBallotBitCount %i32 %sub_group ExclusiveScan %bits
        %b = OpGroupNonUniformBallotFindMSB %i32 %sub_group %all
        put %a\n put %b";
    let expected = (0..11).flat_map(|id| [id % 8 / 2, 7]);
    assert_eq!(kernel(declarations, body).run(11), expected.collect::<Vec<_>>());
}

#[test]
fn a_scope_may_be_a_variable() {
    let body = "%v = OpVariable %private Function %group %wide = OpLoad %i32 %v
        OpStore %v %sub_group %narrow = OpLoad %i32 %v
        %a = OpGroupIAdd %i32 %wide Reduce %c1 %b = OpGroupIAdd %i32 %narrow Reduce %c1
        put %a\n put %b";
    assert_eq!(kernel("", body).run(16), [16, 8].repeat(16));
}

#[test]
fn a_block_write_interleaves_the_work_items() {
    let declarations = "%i32x2 = OpTypeVector %i32 2";
    let body = "%later = OpIAdd %i32 %id %c8 %pair = OpCompositeConstruct %i32x2 %id %later
        OpSubgroupBlockWriteINTEL %out %pair";
    let words = crate::harness::run(kernel(declarations, body).read().unwrap(), 8);
    assert_eq!(words[..16], (0..16).collect::<Vec<_>>());
}

#[test]
fn a_group_copy_gathers_with_its_stride() {
    let declarations = "%five = OpTypeArray %i32 %c5 %ten = OpTypeArray %i32 %c10 %event = OpTypeEvent
        %numbers = OpConstantComposite %ten %c0 %c1 %c2 %c3 %c4 %c5 %c6 %c7 %c8 %c9
        %to_ten = OpTypePointer CrossWorkgroup %ten %source = OpVariable %to_ten CrossWorkgroup %numbers
        %to_five = OpTypePointer Workgroup %five %tile = OpVariable %to_five Workgroup
        %local = OpTypePointer Workgroup %i32 %no_event = OpConstantNull %event";
    let body = "%e = OpGroupAsyncCopy %event %group %tile %source %c5 %c2 %no_event
        OpGroupWaitEvents %group %c1 %e
        %at = OpISub %i32 %c4 %id %p = OpAccessChain %local %tile %at %a = OpLoad %i32 %p
        put %a";
    assert_eq!(kernel(declarations, body).run(3), [8, 6, 4]);
}
