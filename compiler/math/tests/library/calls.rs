use crate::{AVX512, CPU, Provided, import, type_name};
use zeolite_accuracy::functions;
use zeolite_ir::eval::{float_bits, float_value};
use zeolite_ir::*;

/// The names that one function's calls have afterwards. Each takes its arguments from `arguments`.
fn specialized(names: &[&str], arguments: fn(&mut Builder, usize) -> Vec<Value>) -> Vec<String> {
    let (mut module, mut f) = (Module::default(), Function::new(&[Type::F32; 2], &[]));
    let mut b = Builder::at_entry(&mut f);
    for (index, name) in names.iter().enumerate() {
        let args = arguments(&mut b, index);
        let callee = import(&mut module, name, &vec![Type::F32; args.len()], &[Type::F32]);
        b.call(callee, &args, &[Type::F32]);
    }
    b.ret(&[]);
    let caller = module.functions.push(FuncData::new("caller".into(), Linkage::Export, f));
    zeolite_math::specialize_calls(&mut module, CPU);
    zeolite_math::provide(&mut module, CPU);
    assert!(module.functions.values().all(|data| data.linkage != Linkage::Import));
    let callee = |inst: &Inst| match inst.op {
        Op::Call(callee, _) => Some(module.functions[callee].name.clone()),
        _ => None,
    };
    module.functions[caller].body.values.values().filter_map(callee).collect()
}

#[test]
fn only_a_sine_and_a_cosine_of_one_angle_are_paired() {
    let names = specialized(&["std.sin.f32", "std.cos.f32", "std.cos.f32"], |b, index| {
        vec![b.unary(UnOp::FNeg, b.f.params()[index / 2])]
    });
    assert_eq!(names, ["std.sin.f32.paired", "std.cos.f32.paired", "std.cos.f32"]);
}

#[test]
fn only_small_constant_exponents_become_products() {
    let names = specialized(&["std.pow.f32"; 4], |b, index| {
        vec![b.f.params()[0], b.float(Type::F32, [-1.5, 2.2, 40.0, f64::NAN][index])]
    });
    assert_eq!(names, ["std.pow.f32.halves.-3", "std.pow.f32", "std.pow.f32", "std.pow.f32"]);
}

#[test]
fn paired_forms_are_within_bounds() {
    for function in functions().iter().filter(|function| ["sin", "cos"].contains(&function.name)) {
        for (target, ty) in [(CPU, Type::F32), (CPU, Type::F64), (AVX512, Type::F32)] {
            let name = format!("std.{}.{}.paired", function.name, type_name(ty));
            let provided = Provided::new(target, &name, &[ty], &[ty]);
            let worst = function.measure(ty, 300, |rows| provided.run(rows));
            assert!(worst.ulps <= function.bound(ty), "{name}: {worst:?}");
        }
    }
}

#[test]
fn products_agree_with_powers() {
    let ty = Type::F32;
    let magnitudes = [0.0, 1e-44, 1e-20, 3e-9, 0.7, 1.0, 1.9, 9.0, 4e7, 1e20, 3e38, f64::INFINITY];
    let bases = magnitudes.into_iter().flat_map(|x| [x, -x]).chain([f64::NAN]);
    let rows: Vec<_> = bases.map(|x| vec![float_bits(ty, x), 0]).collect();
    for halves in -4..=10 {
        let provided = Provided::new(CPU, &format!("std.pow.f32.halves.{halves}"), &[ty; 2], &[ty]);
        for (row, result) in rows.iter().zip(provided.run(&rows)) {
            let (x, got) = (float_value(ty, row[0]), float_value(ty, result[0]));
            let exact = float_value(ty, float_bits(ty, x.powf(f64::from(halves) / 2.0)));
            let slack = if (exact as f32).abs() > 0.0 && exact.is_finite() { 4 } else { 0 };
            let is_close = result[0].abs_diff(float_bits(ty, exact)) <= slack;
            assert!(is_close || got.is_nan() && exact.is_nan(), "{x}^({halves}/2) = {got}");
        }
    }
}
