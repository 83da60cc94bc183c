use crate::{AVX512, CPU, Provided, type_name};
use zeolite_abi::Target;
use zeolite_accuracy::{Function, Kind, fast_functions, functions};
use zeolite_ir::Type;
use zeolite_ir::eval::{float_bits, float_value};

fn check(target: Target, ty: Type, functions: Vec<Function>) {
    let samples = std::env::var("MATH_SAMPLES").map_or(300, |text| text.parse().unwrap());
    let mut failures = Vec::new();
    for function in functions {
        let suffix = if function.relaxed { ".relaxed" } else { "" };
        let name = format!("std.{}.{}{suffix}", function.name, type_name(ty));
        let types = |kinds: &[Kind]| -> Vec<_> { kinds.iter().map(|kind| kind.ty(ty)).collect() };
        let provided =
            Provided::new(target, &name, &types(function.params), &types(function.results));
        let worst = function.measure(ty, samples, |rows| provided.run(rows));
        let line = format!("{name}: {:.2} ulp: {}", worst.ulps, worst.case);
        println!("{line}");
        if worst.ulps > function.bound(ty) {
            failures.push(line);
        }
    }
    assert!(failures.is_empty(), "{target:?}:\n{}", failures.join("\n"));
}

#[test]
fn half_precision_is_within_bounds() {
    check(CPU, Type::F16, functions());
}

#[test]
fn single_precision_is_within_bounds() {
    check(CPU, Type::F32, functions().into_iter().chain(fast_functions()).collect());
}

#[test]
fn double_precision_is_within_bounds() {
    check(CPU, Type::F64, functions());
}

#[test]
fn avx512_forms_are_within_bounds() {
    check(AVX512, Type::F32, functions().into_iter().chain(fast_functions()).collect());
    check(AVX512, Type::F64, functions());
}

#[test]
fn gpu_forms_are_within_bounds() {
    let all = functions().into_iter().chain(fast_functions()).collect();
    check(Target::nvidia(90), Type::F32, all);
}

/// Checks cases of arguments and an exact result, in single and double precision.
fn gives(name: &str, cases: &[(Vec<f64>, f64)]) {
    for (target, ty) in [CPU, AVX512].into_iter().flat_map(|t| [(t, Type::F32), (t, Type::F64)]) {
        let name = format!("std.{name}.{}", type_name(ty));
        let provided = Provided::new(target, &name, &vec![ty; cases[0].0.len()], &[ty]);
        for (args, expected) in cases {
            let row = args.iter().map(|&x| float_bits(ty, x)).collect();
            let got = float_value(ty, provided.run(&[row])[0][0]);
            assert_eq!(got.to_bits(), expected.to_bits(), "{target:?}: {name}{args:?} = {got}");
        }
    }
}

/// Programs truncate these to integers, so being one ulp low would be one too few.
#[test]
fn whole_results_are_exact() {
    let powers = (2..=30).flat_map(|base| (0..24).map(move |n| (f64::from(base), n)));
    let powers = powers.map(|(base, n)| (vec![base, n.into()], base.powi(n)));
    gives("pow", &powers.filter(|&(_, power)| power < 16e6).collect::<Vec<_>>());
    let each = |last: i32, case: fn(i32) -> (f64, f64)| -> Vec<_> {
        (1..=last).map(case).map(|(x, y)| (vec![x], y)).collect()
    };
    gives("log10", &each(10, |n| (10f64.powi(n), n.into())));
    gives("log2", &each(100, |n| (2f64.powi(n), n.into())));
    gives("exp2", &each(100, |n| (n.into(), 2f64.powi(n))));
    gives("cbrt", &each(250, |n| (f64::from(n).powi(3), n.into())));
    gives("tgamma", &each(11, |n| (n.into(), (1..n).product::<i32>().into())));
}

#[test]
fn common_functions_follow_their_definitions() {
    gives("sign", &[(vec![-3.0], -1.0), (vec![-0.0], -0.0), (vec![f64::NAN], 0.0)]);
    gives("step", &[(vec![1.0, 0.5], 0.0), (vec![1.0, 1.0], 1.0)]);
    gives("smoothstep", &[(vec![1.0, 5.0, 2.0], 0.15625), (vec![1.0, 5.0, 9.0], 1.0)]);
    gives("mix", &[(vec![2.0, 10.0, 0.25], 4.0)]);
    gives("fclamp", &[(vec![7.0, 1.0, 5.0], 5.0), (vec![f64::NAN, 1.0, 5.0], 1.0)]);
    gives("degrees", &[(vec![std::f64::consts::PI], 180.0)]);
    gives("half_recip", &[(vec![4.0], 0.25)]);
}

/// Through single precision, the tiny addend would be lost and the tie go the other way.
#[test]
fn half_fma_rounds_once() {
    let fma = Provided::new(CPU, "std.fma.f16", &[Type::F16; 3], &[Type::F16]);
    let row = [683.0, 3.0, 2f64.powi(-24)].map(|x| float_bits(Type::F16, x));
    assert_eq!(float_value(Type::F16, fma.run(&[row.into()])[0][0]), 2050.0);
}
