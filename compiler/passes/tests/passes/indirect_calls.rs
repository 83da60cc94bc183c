//! Which functions a dispatcher calls.

use zeolite_ir::*;
use zeolite_oracle::Interpreter;
use zeolite_passes::*;

const CALLER: &str = r#"
    kernel main "main"
    function dispatcher "indirect.call" import -> (i32) {
    entry(address:i64):
        unreachable
    }
    function main "main" internal -> () {
    entry():
        call.dispatcher 16:i64
        return
    }"#;

/// Links the caller to one unit for each function, given as its name, linkage and address.
fn program(functions: &[&str]) -> Result<Module, Error> {
    let unit = |(value, function)| {
        format!("function f {function} -> (i32) {{\nentry():\nreturn {value}:i32\n}}")
    };
    let texts = [CALLER.into()].into_iter().chain(functions.iter().enumerate().map(unit));
    let mut module = link(texts.map(|text: String| text.parse().unwrap()).collect())?;
    assert!(define_indirect_calls(&mut module)?);
    module.verify().unwrap();
    Ok(module)
}

#[test]
fn an_import_whose_address_is_taken_needs_a_definition() {
    let import = r#""get" import address 16 taken"#;
    assert_eq!(undefined_imports(&program(&[import]).unwrap()), ["get"]);
    let module = program(&[import, r#""get" linkonce address 16"#]).unwrap();
    assert_eq!(Interpreter::new(&module).call(Func::new(0), &[16]).unwrap(), [1]);
    let pure = program(&[r#""__cxa_pure_virtual" import address 16 taken"#]).unwrap();
    assert!(undefined_imports(&pure).is_empty());
}

#[test]
fn a_virtual_function_may_be_exported_twice() {
    let [plain, taken] = ["", "taken"].map(|word| format!("\"_Z1f\" export address 16 {word}"));
    assert_eq!(program(&[&plain, &plain]).unwrap_err(), Error::Duplicate("_Z1f".into()));
    let module = program(&[&plain, &taken]).unwrap();
    assert_eq!(Interpreter::new(&module).call(Func::new(0), &[16]).unwrap(), [0]);
}

#[test]
fn two_functions_at_one_address_are_named() {
    let error = program(&[r#""a" export address 32"#, r#""b" internal address 32 taken"#]);
    assert_eq!(error.unwrap_err(), Error::SameAddress("a".into(), "b".into()));
}
