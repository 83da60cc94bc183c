use crate::{CPU, Provided, type_name};
use zeolite_ir::Type;
use zeolite_ir::eval::{float_bits, float_value};

const INFINITY: f64 = f64::INFINITY;

fn check(ty: Type, name: &str, width: usize, args: &[f64], expected: &[f64]) {
    let name = format!("std.{name}.{}.{width}", type_name(ty));
    let provided = Provided::new(CPU, &name, &vec![ty; args.len()], &vec![ty; expected.len()]);
    let row = args.iter().map(|&x| float_bits(ty, x)).collect();
    let got = provided.run(&[row]).remove(0);
    let close = got.iter().zip(expected).all(|(&got, &x)| got.abs_diff(float_bits(ty, x)) <= 2);
    let got: Vec<_> = got.iter().map(|&bits| float_value(ty, bits)).collect();
    assert!(close, "{name}{args:?} = {got:?}");
}

#[test]
fn lengths_and_directions_hold_over_the_whole_range() {
    for (ty, exponents) in [(Type::F16, -24..12), (Type::F32, -149..124), (Type::F64, -1074..1020)]
    {
        for exponent in exponents.step_by(7) {
            let unit = f64::from(exponent).exp2();
            let p = [2.0 * unit, -3.0 * unit, 6.0 * unit];
            check(ty, "length", 3, &p, &[7.0 * unit]);
            check(ty, "distance", 3, &[p, [0.0; 3]].concat(), &[7.0 * unit]);
            check(ty, "normalize", 3, &p, &[2.0 / 7.0, -3.0 / 7.0, 6.0 / 7.0]);
        }
    }
}

#[test]
fn a_huge_vector_keeps_its_small_components() {
    for (ty, huge, small) in [(Type::F32, 66, -39), (Type::F32, 127, 5), (Type::F64, 600, -400)] {
        let [x, y] = [huge, small].map(|exponent| 2f64.powi(exponent));
        check(ty, "normalize", 2, &[x, y / 3.0], &[1.0, y / 3.0 / x]);
    }
}

#[test]
fn zero_and_infinite_vectors_have_the_specified_directions() {
    for ty in [Type::F32, Type::F64] {
        check(ty, "normalize", 2, &[0.0, -0.0], &[0.0, -0.0]);
        check(ty, "normalize", 2, &[-INFINITY, 5.0], &[-1.0, 0.0]);
        check(ty, "normalize", 4, &[INFINITY; 4], &[0.5; 4]);
        check(ty, "normalize", 1, &[-3.0], &[-1.0]);
        check(ty, "length", 2, &[1.0, -INFINITY], &[INFINITY]);
    }
    check(Type::F32, "fast_normalize", 2, &[0.0, 0.0], &[0.0, 0.0]);
    check(Type::F32, "fast_distance", 2, &[4.0, 6.0, 1.0, 2.0], &[5.0]);
}

#[test]
fn cross_products_ignore_the_fourth_component() {
    let args = [1.0, 2.0, 3.0, 9.0, 4.0, 5.0, 7.0, 9.0];
    check(Type::F32, "cross", 4, &args, &[-1.0, 5.0, -3.0, 0.0]);
}
