//! Task sequences. Debian's assembler does not know their instructions, so they are given as words.

use crate::harness::kernel;

/// `%square` and `%twice` take and return an `%i32`; `%make` returns a sequence of the second.
fn declarations(more: &str) -> String {
    let make = create("%made", "%twice");
    format!(
        "OpCapability !6162 OpExtension \"SPV_INTEL_task_sequence\" !0x00021837 %sequence
         %unary = OpTypeFunction %i32 %i32 %maker = OpTypeFunction %sequence
         %square = OpFunction %i32 None %unary %x = OpFunctionParameter %i32 %start1 = OpLabel
         %xx = OpIMul %i32 %x %x OpReturnValue %xx OpFunctionEnd
         %twice = OpFunction %i32 None %unary %y = OpFunctionParameter %i32 %start2 = OpLabel
         %yy = OpIAdd %i32 %y %y OpReturnValue %yy OpFunctionEnd
         %make = OpFunction %sequence None %maker %start3 = OpLabel {make}
         OpReturnValue %made OpFunctionEnd {more}"
    )
}

// Each starts with OpNop, which ends the operands of the instruction before.
fn create(result: &str, task: &str) -> String {
    format!("OpNop !0x00081813 %sequence {result} {task} 0 0 2 2 OpNop\n")
}

fn start(sequence: &str, argument: &str) -> String {
    format!("OpNop !0x00031814 {sequence} {argument} OpNop\n")
}

fn get(ty: &str, result: &str, sequence: &str) -> String {
    format!("OpNop !0x00041815 {ty} {result} {sequence} OpNop\n")
}

fn release(sequence: &str) -> String {
    format!("OpNop !0x00021816 {sequence} OpNop\n")
}

#[test]
fn results_come_in_order_from_sequences_that_outlive_their_maker() {
    let body = [
        &create("%p", "%square"),
        "%q = OpFunctionCall %sequence %make %r = OpFunctionCall %sequence %make\n",
        &[("%p", "%c3"), ("%q", "%c3"), ("%r", "%c7"), ("%p", "%c5")]
            .map(|(s, x)| start(s, x))
            .concat(),
        &[("%a", "%p"), ("%b", "%p"), ("%c", "%r"), ("%d", "%q")]
            .map(|(x, s)| get("%i32", x, s))
            .concat(),
        "put %a\n put %b\n put %c\n put %d",
    ];
    assert_eq!(kernel(&declarations(""), &body.concat()).run(1), [9, 25, 14, 6]);
}

#[test]
fn a_released_sequence_makes_room_and_tasks_may_nest() {
    let outer = [
        "%rounds = OpConstant %i32 50
         %outer = OpFunction %i32 None %unary %z = OpFunctionParameter %i32 %start4 = OpLabel\n",
        &create("%inner", "%square"),
        &start("%inner", "%z"),
        &get("%i32", "%zz", "%inner"),
        &release("%inner"),
        "OpReturnValue %zz OpFunctionEnd",
    ];
    let body = [
        &create("%p", "%outer"),
        "OpBranch %loop %loop = OpLabel %n = OpPhi %i32 %c0 %entry %next %loop\n",
        &start("%p", "%n"),
        &get("%i32", "%a", "%p"),
        "%next = OpIAdd %i32 %n %c1 %again = OpULessThan %bool %next %rounds
         OpBranchConditional %again %loop %exit %exit = OpLabel\n put %a",
    ];
    assert_eq!(kernel(&declarations(&outer.concat()), &body.concat()).run(1), [49 * 49]);
}

#[test]
fn structures_go_in_and_out_through_pointers() {
    let swap = "OpDecorate %result FuncParamAttr Sret OpDecorate %given FuncParamAttr ByVal
        %pair = OpTypeStruct %i32 %i32 %to_pair = OpTypePointer Function %pair
        %initial = OpConstantComposite %pair %c1 %c2 %swapper = OpTypeFunction %void %to_pair %to_pair
        %swap = OpFunction %void None %swapper %result = OpFunctionParameter %to_pair
        %given = OpFunctionParameter %to_pair %start4 = OpLabel %old = OpLoad %pair %given
        %low = OpCompositeExtract %i32 %old 0 %high = OpCompositeExtract %i32 %old 1
        %new = OpCompositeConstruct %pair %high %low OpStore %result %new OpReturn OpFunctionEnd";
    let body = [
        "%v = OpVariable %to_pair Function %initial\n",
        &create("%p", "%swap"),
        &start("%p", "%v"),
        &get("%pair", "%got", "%p"),
        "%a = OpCompositeExtract %i32 %got 0 %b = OpCompositeExtract %i32 %got 1\n put %a\n put %b",
    ];
    assert_eq!(kernel(&declarations(swap), &body.concat()).run(1), [2, 1]);
}
