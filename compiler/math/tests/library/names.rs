use crate::{CPU, import};
use zeolite_ir::Type::{F32, F64, I32};
use zeolite_ir::{Linkage, Module, Type};

#[test]
fn unknown_names_and_wrong_types_stay_imports() {
    let cases: [(&str, &[Type], &[Type]); 11] = [
        ("sin", &[F32], &[F32]),
        ("std.sine.f32", &[F32], &[F32]),
        ("std.sin.f32", &[F64], &[F64]),
        ("std.sin.f32", &[F32], &[F64]),
        ("std.sin.f32", &[], &[F32]),
        ("std.sin.i32", &[I32], &[I32]),
        ("std.pow.f32", &[F32, I32], &[F32]),
        ("std.ldexp.f32", &[F32, F32], &[F32]),
        ("std.length.f32.0", &[F32], &[F32]),
        ("std.cross.f32.2", &[F32; 4], &[F32; 2]),
        ("convert.f32.s32.rte.sat", &[F32], &[I32]),
    ];
    for (name, params, results) in cases {
        let mut module = Module::default();
        let function = import(&mut module, name, params, results);
        zeolite_math::provide(&mut module, CPU);
        assert_eq!(module.functions[function].linkage, Linkage::Import, "{name}");
        assert!(module.globals.is_empty(), "{name} left a table behind");
    }
}

#[test]
fn functions_share_one_table() {
    let mut module = Module::default();
    import(&mut module, "std.sin.f32", &[F32], &[F32]);
    import(&mut module, "std.tan.f64", &[F64], &[F64]);
    zeolite_math::provide(&mut module, CPU);
    assert_eq!(module.globals.len(), 1);
}
