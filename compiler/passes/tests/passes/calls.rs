//! Which calls stay, and what is known across them.

use crate::count_ops;
use zeolite_abi::{CpuIsa, CpuTarget, CpuVendor, Target, Variant};
use zeolite_ir::*;
use zeolite_passes::*;

const CPU: Target = Target::Cpu(CpuTarget { isa: CpuIsa::Avx2, vendor: CpuVendor::Other });

/// A kernel `f0`, where function `i` calls those that `callees(i)` lists and then stores.
pub fn call_graph(count: usize, callees: impl Fn(usize) -> Vec<usize>) -> Module {
    let mut text = String::from("kernel f0 \"main\" global:0:8\n");
    for index in 0..count {
        text +=
            &format!("function f{index} \"f{index}\" internal -> () {{\nentry(p:ptr.global):\n");
        text.extend(callees(index).iter().map(|callee| format!("call.f{callee} p\n")));
        text += "store.4.volatile p, 1:i32\nreturn\n}\n";
    }
    text.parse().unwrap()
}

fn optimized(module: &Module, target: Target, tuned: bool) -> Result<OptimizedKernel, Error> {
    let Kernel { signature, function } = &module.kernels[0];
    let config = PassConfig::new(signature, target, Variant { tuned, ..Variant::default() });
    optimize_kernel(&mut Inliner::new(module), module, *function, &config)
}

/// A kernel that makes `calls` to a function of this text, which has a generic pointer `p`.
fn calling(hint: &str, body: &str, calls: &str) -> Module {
    let text = format!(
        r#"kernel main "main" global:0:8 local:8:8
        function callee "callee" internal {hint} -> () {{
        entry(p:ptr.generic):
            {body}
            return
        }}
        function main "main" internal -> () {{
        entry(g:ptr.global, l:ptr.local):
            global:ptr.generic = space g
            local:ptr.generic = space l
            {calls}
            return
        }}"#
    );
    text.parse().unwrap()
}

fn callees(hint: &str, length: usize, sites: usize, target: Target, tuned: bool) -> usize {
    let stores: String = (0..length)
        .map(|n| format!("p{n}:ptr.generic = ptradd p, {}:i64\nstore.4 p{n}, 1:i32\n", 4 * n))
        .collect();
    let module = calling(hint, &stores, &"call.callee global\n".repeat(sites));
    optimized(&module, target, tuned).unwrap().callees().count()
}

#[test]
fn only_a_large_function_with_many_calls_stays() {
    assert_eq!(callees("", 10, 200, CPU, false), 0);
    assert_eq!(callees("", 1000, 1, CPU, false), 0);
    assert_eq!(callees("", 100, 20, CPU, false), 0);
    assert_eq!(callees("", 100, 40, CPU, false), 1);
    assert_eq!(callees("", 100, 40, CPU, true), 0);
    assert_eq!(callees("", 1000, 20, CPU, true), 1);
    assert_eq!(callees("", 1000, 20, Target::nvidia(90), false), 1);
    assert_eq!(callees("", 100, 20, Target::Gen9, false), 0);
    assert_eq!(callees("", 1000, 20, Target::Gen9, false), 1);
}

#[test]
fn the_source_has_the_last_word() {
    assert_eq!(callees("noinline", 1, 1, CPU, true), 1);
    assert_eq!(callees("alwaysinline", 100, 40, CPU, false), 0);
}

#[test]
fn barriers_and_waits_are_always_inlined() {
    let wait = "jump spin()
        spin():
            flag:i32 = atomic.load.acquire.device p
            set:bool = ne flag, 0:i32
            branch set, done(), spin()
        done():";
    for body in ["barrier.group", wait] {
        let module = calling("noinline", body, "call.callee global");
        assert_eq!(optimized(&module, CPU, false).unwrap().callees().count(), 0);
    }
}

#[test]
fn a_callee_is_copied_for_each_address_space() {
    let calls = "call.callee global\ncall.callee local\ncall.callee global";
    let kernel = optimized(&calling("noinline", "store.4 p, 1:i32", calls), CPU, false).unwrap();
    let spaces = kernel.callees().map(|(_, data)| data.body.ty(data.body.params()[0]).space());
    assert_eq!(spaces.flatten().collect::<Vec<_>>(), [Space::Local, Space::Global]);
}

#[test]
fn a_call_without_effect_goes() {
    let module = calling("noinline", "", "call.callee global");
    assert_eq!(count_ops(optimized(&module, CPU, false).unwrap().body(), |_| true), 0);
}

#[test]
fn code_does_not_grow_with_the_paths_through_the_call_graph() {
    let nest = |depth: usize| {
        call_graph(depth + 1, |index| vec![index + 1; if index < depth { 150 } else { 0 }])
    };
    let kernel = optimized(&nest(40), CPU, false).unwrap();
    let size: usize = kernel.functions.values().map(|data| count_ops(&data.body, |_| true)).sum();
    assert!(size < 40 * 200, "{size}");

    let too_large = Error::TooLarge { name: "f0".into(), limit: MAX_INLINED_SIZE };
    let module = nest(3);
    let flat = Inliner::new(&module).flatten(&module, module.kernels[0].function);
    assert_eq!(flat.err(), Some(too_large));
}
