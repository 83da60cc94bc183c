//! `SPV_KHR_cooperative_matrix` as its specification has it. `tests/sycl` covers what DPC++ writes.

use zeolite_tests::*;

const TYPE: u32 = 4456;
const LOAD: u32 = 4457;
const STORE: u32 = 4458;
const MUL_ADD: u32 = 4459;
const LENGTH: u32 = 4460;
const LOAD_OFFSET: u32 = 6239;
const STORE_OFFSET: u32 = 6240;

/// An instruction that `spirv-as` may be too old to know. It must follow one with no operands.
fn raw(opcode: u32, operands: &str) -> String {
    format!("\nOpNoLine !{} {operands}\n", (operands.split(' ').count() as u32 + 1) << 16 | opcode)
}

/// `%A`, `%B` and `%C`, for a product of this shape.
fn types([m, n, k]: [usize; 3], factor: &str, sum: &str) -> String {
    raw(TYPE, &format!("%A {factor} %c3 %c{m} %c{k} %c0"))
        + &raw(TYPE, &format!("%B {factor} %c3 %c{k} %c{n} %c1"))
        + &raw(TYPE, &format!("%C {sum} %c3 %c{m} %c{n} %c2"))
}

/// A kernel of three pointers to words: `%a`, `%b` and `%c`. `%c0` to `%c129` are constants.
fn module(lanes: u32, declarations: &str, body: &str) -> Vec<u8> {
    let constants: String = (0..130).map(|n| format!("%c{n} = OpConstant %i32 {n}\n")).collect();
    compile::assemble(&format!(
        "OpCapability Kernel OpCapability Addresses OpCapability !6022
        OpMemoryModel Physical64 OpenCL OpEntryPoint Kernel %t \"t\"
        OpExecutionMode %t SubgroupSize {lanes}
        %void = OpTypeVoid  %i8 = OpTypeInt 8 0  %i32 = OpTypeInt 32 0
        %f16 = OpTypeFloat 16  %f32 = OpTypeFloat 32  %words = OpTypePointer CrossWorkgroup %i32
        %kernel = OpTypeFunction %void %words %words %words {constants} {declarations}
        %t = OpFunction %void None %kernel  %a = OpFunctionParameter %words
        %b = OpFunctionParameter %words  %c = OpFunctionParameter %words  %entry = OpLabel
        {body} OpReturn OpFunctionEnd"
    ))
}

/// Runs one sub-group, and returns what `c` holds afterwards.
fn run<T: Copy>(lanes: u32, spirv: &[u8], a: &[T], b: &[T], c: &[i32]) -> Vec<i32> {
    let rig = Rig::default();
    let (a, b, c) = (rig.buffer(a.to_vec()), rig.buffer(b.to_vec()), rig.buffer(c.to_vec()));
    let kernel = Kernel::new(rig.module(spirv), "t").argument(0, a.pointer());
    rig.launch(kernel.argument(1, b.pointer()).argument(2, c.pointer()), lanes, lanes);
    c.to_vec()
}

fn pattern(count: usize, step: usize) -> Vec<i8> {
    (0..count).map(|at| (at * step + at / 7) as i8).collect()
}

#[test]
fn products_of_bytes_saturate_in_any_shape() {
    for (lanes, shape @ [m, n, k]) in
        [(32, [16, 16, 32]), (16, [5, 12, 16]), (8, [12, 20, 12]), (32, [24, 8, 48])]
    {
        // Strides count words, which is what the pointers point to. A is signed, and B is not.
        let body = raw(LOAD, &format!("%A %x %a %c0 %c{}", k / 4))
            + &raw(LOAD, &format!("%B %y %b %c1 %c{}", k / 4))
            + &raw(LOAD, &format!("%C %z %c %c0 %c{n}"))
            + &raw(MUL_ADD, "%C %d %x %y %z !29")
            + &raw(STORE, &format!("%c %d %c0 %c{n}"));
        let (a, b) = (pattern(m * k, 37), pattern(k * n, 91));
        let c: Vec<i32> = (0..m * n).map(|at| [at as i32, i32::MAX, i32::MIN][at % 3]).collect();
        let expected = (0..m * n).map(|at| {
            let term = |i| i32::from(a[at / n * k + i]) * i32::from(b[at % n * k + i] as u8);
            c[at].saturating_add((0..k).map(term).sum())
        });
        let spirv = module(lanes, &types(shape, "%i8", "%i32"), &body);
        assert_eq!(run(lanes, &spirv, &a, &b, &c), expected.collect::<Vec<_>>(), "{shape:?}");
    }
}

#[test]
fn arithmetic_applies_to_each_element() {
    let declarations = types([16; 3], "%f16", "%f32")
        + &raw(TYPE, "%I %i32 %c3 %c16 %c16 %c2")
        + "%half = OpConstant %f32 0.5  %halves = OpConstantComposite %C %half";
    let body = raw(LOAD_OFFSET, "%I %x %a %c2 %c3 %c0 %c20")
        + "%left = OpConvertSToF %A %x  %square = OpIMul %I %x %x  %right = OpConvertSToF %B %square"
        + &raw(MUL_ADD, "%C %product %left %right %halves")
        + "%less = OpFSub %C %product %halves  %scaled = OpMatrixTimesScalar %C %less %half
           %twice = OpFAdd %C %scaled %scaled  %whole = OpConvertFToS %I %twice"
        + &raw(LENGTH, "%i32 %length %I")
        + "%lengths = OpCompositeConstruct %I %length  %sum = OpIAdd %I %whole %lengths
           %first = OpCompositeExtract %i32 %sum 1  %blank = OpCompositeInsert %I %c0 %sum 1
           %again = OpCompositeInsert %I %first %blank 1"
        + &raw(STORE_OFFSET, "%c %c1 %c0 %again %c1 %c16");
    let a: Vec<i32> = pattern(18 * 20, 5).into_iter().map(|x| i32::from(x % 6)).collect();
    let x = |row: usize, column: usize| a[(row + 2) * 20 + column + 3];
    for lanes in [8, 16, 32] {
        let sum = |at: usize| (0..16).map(|i| x(at % 16, i) * x(i, at / 16).pow(2)).sum::<i32>();
        let expected = [-1; 16].into_iter().chain((0..256).map(|at| sum(at) + 256 / lanes as i32));
        let found = run(lanes, &module(lanes, &declarations, &body), &a, &a, &[-1; 17 * 16]);
        assert_eq!(found, expected.collect::<Vec<_>>(), "{lanes} lanes");
    }
}

#[test]
fn the_log_says_what_is_wrong_with_a_matrix() {
    let (rig, usual) = (Rig::default(), types([8, 16, 32], "%i8", "%i32"));
    let load = raw(LOAD, "%C %z %c %c0 %c16");
    for (declarations, body, reason) in [
        (raw(TYPE, "%C %i32 %c2 %c8 %c16 %c2"), load.clone(), "scope is not the sub-group"),
        (raw(TYPE, "%C %i32 %c3 %c8 %c129 %c2"), load.clone(), "8 by 129"),
        (usual.clone(), raw(LOAD, "%C %z %c %c5 %c16"), "layout 5"),
        (usual.clone(), raw(LOAD_OFFSET, "%C %z %c"), "OpCooperativeMatrixLoadOffsetINTEL"),
        (usual.clone(), load.clone() + &raw(MUL_ADD, "%C %d %z %z %z"), "do not make a product"),
        (usual, load + "OpStore %a %z", "private variable"),
    ] {
        let refusal = rig.try_module(&module(16, &declarations, &body)).expect_err(reason);
        assert!(refusal.log.contains(reason), "{}", refusal.log);
    }
}
