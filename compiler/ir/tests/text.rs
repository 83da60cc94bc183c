//! The text form and the verifier.

use zeolite_ir::{Function, Module};

const MODULE: &str = r#"global g0 "a \"table\"\u{1}" internal constant size 16 align 8 immutable bytes 01ff at 8 g1 -4
global g1 "" export global size 4 align 4
kernel f0 "main" global:0:8:noalias value:8:4 group 8 2 1 subgroup 16
function f0 "main" export -> () {
    slot s0 size 16 align 4
b0(v1:ptr.global, v2:ptr.argument):
    v3:f32 = load.4.volatile v2
    v4 = call.f1 v3, g0:ptr.constant
    v5:f32 = result.0 v4
    v6:f32 = collective.subgroup.clustered.4.fadd v5
    v7:i32 = atomic.update.smin.relaxed.device v1, -7:i32
    fill.4 s0, undef:i8, 16:i64
    v9:bool = flt v6, 0x7fc00001:f32
    branch v9, b1(v6), b2()
cold b1(v10:f32):
    stop
b2():
    barrier.group
    return
}
function f1 "half" linkonce -> (f32) {
b0(v0:f32, v1:ptr.constant):
    v2:f32 = fmul +contract +relaxed v0, -0.5:f32
    return v2
}
"#;

#[test]
fn text_survives_a_round_trip() {
    let module: Module = MODULE.parse().unwrap();
    module.verify().unwrap();
    assert_eq!(module.to_string(), MODULE);
}

#[test]
fn parse_errors_name_the_line_and_the_word() {
    for (text, message) in [
        ("a():\n x:i32 = add y, 1:i32\n return", "line 2: expected a value, found `y`"),
        ("a():\n\n frob\n return", "line 3: expected an operation, found `frob`"),
        ("a():\n jump a()\na():\n stop", "line 3: `a` is defined twice"),
        ("a():\n stop now", "line 2: unexpected `now`"),
    ] {
        assert_eq!(text.parse::<Function>().unwrap_err().to_string(), message);
    }
}

#[test]
fn the_verifier_rejects_each_kind_of_fault() {
    for (text, message) in [
        ("a():\n jump a()", "leads to the entry"),
        ("a():\n jump b(1:i8)\nb(x:i16):\n stop", "takes [I16], not [I8]"),
        ("a():\n x:i8 = add x, 1:i8\n stop", "dominates"),
        (
            "a(c:bool):\n branch c, b(), d()\nb():\n x:i64 = localid.0\n jump d()\nd():\n return x",
            "dominates",
        ),
        ("a(x:i32):\n branch x, b(), b()\nb():\n stop", "takes [Bool]"),
        ("a(x:f32):\n y:f32 = add x, x\n stop", "do not suit"),
        ("a(x:f64):\n y:f16 = floatresize x\n stop", "do not suit"),
        ("a(p:ptr.constant):\n store.4 p, 0:i32\n stop", "do not suit"),
        ("a(p:ptr.global):\n x:i32 = load.3 p\n stop", "do not suit"),
        ("a(p:ptr.local):\n q:ptr.global = space p\n stop", "do not suit"),
        ("a(x:i32):\n y:i32 = result.0 x\n stop", "no call"),
    ] {
        let error = text.parse::<Function>().unwrap().verify(None).unwrap_err().to_string();
        assert!(error.contains(message), "{text}\ngave: {error}");
    }
}
