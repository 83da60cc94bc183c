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

/// `%there` and `%back` are pipes of `%i32`, the first as SYCL declares one.
const PIPES: &str = "OpCapability Pipes OpCapability PipeStorage %pipe = OpTypePipe ReadWrite
    %facts = OpTypeStruct %i32 %i32 %i32 %to_facts = OpTypePointer CrossWorkgroup %facts
    %initial = OpConstantComposite %facts %c4 %c4 %c1
    %there = OpVariable %to_facts CrossWorkgroup %initial
    %storage = OpTypePipeStorage %back = OpConstantPipeStorage %storage 4 4 1";

fn blocking(opcode: u32, storage: &str, pipe: &str, packet: &str) -> String {
    let first = 0x50000 + opcode;
    format!(
        "{pipe} = OpCreatePipeFromPipeStorage %pipe {storage}
         OpNop !{first} {pipe} {packet} %c4 %c4 OpNop\n"
    )
}

const READ: u32 = 5946;
const WRITE: u32 = 5947;

/// `%relay` takes a count. That often it reads a number, and writes back its sum so far.
fn relay() -> String {
    [
        PIPES,
        "%fetcher = OpTypeFunction %i32
         %fetch = OpFunction %i32 None %fetcher %start4 = OpLabel %in = OpVariable %private Function\n",
        &blocking(READ, "%there", "%p1", "%in"),
        "%got = OpLoad %i32 %in OpReturnValue %got OpFunctionEnd
         %relay = OpFunction %i32 None %unary %count = OpFunctionParameter %i32 %start5 = OpLabel
         %reply = OpVariable %private Function OpBranch %round %round = OpLabel
         %done = OpPhi %i32 %c0 %start5 %more %round %old = OpPhi %i32 %c0 %start5 %sum %round
         %new = OpFunctionCall %i32 %fetch %sum = OpIAdd %i32 %old %new OpStore %reply %sum\n",
        &blocking(WRITE, "%back", "%p2", "%reply"),
        "%more = OpIAdd %i32 %done %c1 %goes_on = OpULessThan %bool %more %count
         OpBranchConditional %goes_on %round %end %end = OpLabel OpReturnValue %more OpFunctionEnd",
    ]
    .join(" ")
}

#[test]
fn a_task_and_its_caller_wait_for_each_other() {
    // A kernel with a barrier calls the scheduler, and any other returns to it.
    for barrier in ["", "OpControlBarrier %group %group %c0\n"] {
        let exchange = |n: u32| {
            format!(
                "OpStore %packet %c{n} {} {barrier} {} %answer{n} = OpLoad %i32 %packet\n put %answer{n}\n",
                blocking(WRITE, "%there", &format!("%w{n}"), "%packet"),
                blocking(READ, "%back", &format!("%r{n}"), "%packet"),
            )
        };
        let body = [
            "%packet = OpVariable %private Function\n",
            &create("%p", "%relay"),
            &start("%p", "%c2"),
            &start("%p", "%c1"),
            &[3, 4, 5].map(exchange).concat(),
            &get("%i32", "%a", "%p"),
            &get("%i32", "%b", "%p"),
            "put %a\n put %b",
        ];
        assert_eq!(kernel(&declarations(&relay()), &body.concat()).run(1), [3, 7, 5, 2, 1]);
    }
}

#[test]
fn a_task_polls_memory_and_may_outlast_the_kernel() {
    let task = "%signature = OpTypeFunction %void %global
        %watch = OpFunction %void None %signature %flag = OpFunctionParameter %global
        %start4 = OpLabel OpAtomicStore %flag %c1 %c0 %c1 OpBranch %spin %spin = OpLabel
        %seen = OpAtomicLoad %i32 %flag %c1 %c0 %is_set = OpIEqual %bool %seen %c2
        OpBranchConditional %is_set %leave %spin
        %leave = OpLabel OpStore %flag %c9 OpReturn OpFunctionEnd";
    let body = [
        &create("%p", "%watch"),
        &start("%p", "%out"),
        "OpBranch %wait %wait = OpLabel %now = OpAtomicLoad %i32 %out %c1 %c0
         %has_begun = OpIEqual %bool %now %c1 OpBranchConditional %has_begun %on %wait
         %on = OpLabel\n put %c2",
    ];
    assert_eq!(kernel(&declarations(task), &body.concat()).run(1), [9]);
}
