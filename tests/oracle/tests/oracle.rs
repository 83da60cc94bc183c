//! The interpreter against results worked out by hand, and the generator against its promises.

use zeolite_ir::{EntityRef, Func, FuncData, Inlining, Module, Op, Space};
use zeolite_oracle::{Case, Fault, Features, Interpreter, Launch, launch_header, seeds};

/// Runs a body that ends by jumping to `end` with an `i32`, and gives that of each work-item.
fn run(body: &str, items: u64, group_size: u32) -> Result<Vec<u32>, Fault> {
    let text = format!(
        "global tile \"tile\" internal local size 64 align 4
         kernel k \"k\" global:0:8
         function k \"k\" export -> () {{
         entry(out:ptr.global):
            id:i64 = globalid.0
            i:i32 = truncate id
            {body}
         end(result:i32):
            offset:i64 = shl id, 2:i64
            at:ptr.global = ptradd out, offset
            store.4 at, result
            return
         }}"
    );
    let module: Module = text.parse().unwrap();
    module.verify().unwrap();
    let mut interpreter = Interpreter::new(&module);
    interpreter.block_limit = 1000;
    let out = interpreter.memory.allocate(Space::Global, vec![0; items as usize * 4]);
    interpreter.launch(&Launch {
        kernel: 0,
        header: launch_header(&[items], &[group_size]),
        arguments: &out.to_le_bytes(),
        dynamic_local_bytes: 0,
        sub_group_size: 4,
    })?;
    let words = interpreter.memory.bytes(out).as_chunks().0;
    Ok(words.iter().copied().map(u32::from_le_bytes).collect())
}

#[test]
fn a_call_returns_bits() {
    let module: Module = "function f \"f\" export -> (f32, i8) {
        entry(x:f32, n:i8):
            root:f32 = sqrt x
            sum:i8 = add n, 200:i8
            return root, sum
        }"
    .parse()
    .unwrap();
    let results = Interpreter::new(&module).call(Func::new(0), &[9f32.to_bits().into(), 100]);
    assert_eq!(results.unwrap(), [3f32.to_bits().into(), 44]);
}

#[test]
fn work_items_meet_in_each_iteration_and_after_the_loop() {
    let body = "jump head(0:i32, 0:i32)
        head(turn:i32, sum:i32):
            inside:i32 = collective.subgroup.reduce.add 1:i32
            more:i32 = add sum, inside
            next:i32 = add turn, 1:i32
            done:bool = ult i, next
            branch done, after(), head(next, more)
        after():
            all:i32 = collective.subgroup.reduce.add 100:i32
            total:i32 = add more, all
            jump end(total)";
    assert_eq!(run(body, 4, 4).unwrap(), [404, 407, 409, 410]);
}

#[test]
fn a_group_scan_crosses_sub_groups_and_stops_at_a_short_group() {
    let body = "sum:i32 = collective.group.exclusive.add i\n jump end(sum)";
    assert_eq!(run(body, 9, 6).unwrap(), [0, 0, 1, 3, 6, 10, 0, 6, 13]);
}

#[test]
fn a_barrier_orders_local_memory() {
    let body = "own:i64 = shl id, 2:i64
        mine:ptr.local = ptradd tile:ptr.local, own
        store.4 mine, i
        barrier.group
        other:i64 = sub 20:i64, own
        theirs:ptr.local = ptradd tile:ptr.local, other
        value:i32 = load.4 theirs
        jump end(value)";
    assert_eq!(run(body, 6, 6).unwrap(), [5, 4, 3, 2, 1, 0]);
}

#[test]
fn faults_are_reported() {
    let load = |offset| {
        format!("p:ptr.global = ptradd out, {offset}:i64\n x:i32 = load.4 p\n jump end(x)")
    };
    let two_barriers = "low:bool = ult i, 4:i32\n branch low, a(), b()
        a():\n barrier.group\n jump end(i)\n b():\n barrier.group\n jump end(i)";
    for (body, message) in [
        (&*load(32), "offset 32 of a Global object of 32 bytes"),
        (&load(-4), "offset -4"),
        (&load(2), "not aligned to 4"),
        ("jump spin()\n spin():\n jump spin()", "does not end"),
        (two_barriers, "only a part of the group"),
    ] {
        let fault = run(body, 8, 8).unwrap_err().to_string();
        assert!(fault.contains(message), "{fault}");
    }
}

#[test]
fn random_kernels_are_valid_and_fully_specified_and_survive_the_text_form() {
    for seed in seeds(300) {
        let case = Case::generate(seed, Features::ALL);
        let parsed: Module = case.module.to_string().parse().unwrap();
        case.check_module(&parsed, [1, 8, 16, 32][seed as usize % 4]).unwrap();
    }
}

#[test]
fn random_kernels_have_every_kind_of_call() {
    let modules = (0..100).map(|seed| Case::generate(seed, Features::ALL).module);
    let (mut direct, mut indirect, mut recursive) = (0, 0, 0);
    for module in modules {
        let has = |test: fn(Func, &FuncData) -> bool| {
            u32::from(module.functions.iter().any(|(func, data)| test(func, data)))
        };
        direct += has(|_, data| data.body.inlining == Some(Inlining::NoInline));
        indirect += has(|_, data| data.is_dispatcher());
        recursive += has(|func, data| {
            let mut ops = data.body.values.values().map(|inst| inst.op);
            ops.any(|op| matches!(op, Op::Call(callee, _) if callee == func))
        });
    }
    assert!(direct > 30 && indirect > 5 && recursive > 2, "{direct} {indirect} {recursive}");
}

#[test]
fn a_run_that_does_nothing_fails_the_check() {
    let case = Case::generate(1, Features::NONE);
    let failure = case.check_on_host(&case.module, 8, |_, _| {}).unwrap_err().to_string();
    assert!(failure.contains("bytes differ"), "{failure}");
    std::fs::remove_file(failure.rsplit_once("original: ").unwrap().1).unwrap();
}

#[test]
fn a_case_shrinks_to_what_makes_it_fail() {
    let has_popcount = |case: &Case| case.module.to_string().contains("popcount");
    let lines = |case: &Case| case.module.to_string().lines().count();
    let cases = (0..).map(|seed| Case::generate(seed, Features::NONE)).filter(has_popcount);
    // Where the instruction is unused, any cut removes it.
    let shrinks = |mut case: Case| {
        let before = lines(&case);
        case.reduce(has_popcount);
        assert!(has_popcount(&case));
        lines(&case) < before / 3
    };
    assert!(cases.take(4).any(shrinks));
}
