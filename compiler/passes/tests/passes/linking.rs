//! Symbols across modules.

use crate::count_ops;
use zeolite_ir::*;
use zeolite_oracle::Interpreter;
use zeolite_passes::*;

fn module(text: &str) -> Module {
    text.parse().unwrap()
}

/// A kernel that calls `get`, and declares another function that it never calls.
const CALLER: &str = r#"
    kernel main "main"
    function get "get" import -> (i32) {
    entry():
        unreachable
    }
    function spare "spare" import -> () {
    entry():
        unreachable
    }
    function main "main" internal -> () {
    entry():
        call.get
        return
    }"#;

fn library(linkage: &str, ty: &str, value: u8) -> Module {
    module(&format!(
        r#"global cell "cell" internal global size 8 align 8 bytes {value:02x}
        function get "get" {linkage} -> ({ty}) {{
        entry():
            x:{ty} = load.4 cell:ptr.global
            return x
        }}"#
    ))
}

fn value_of_get(module: &Module) -> u64 {
    module.verify().unwrap();
    let (get, _) = module.functions.iter().find(|(_, data)| data.name == "get").unwrap();
    Interpreter::new(module).call(get, &[]).unwrap()[0]
}

#[test]
fn only_imports_in_use_are_missed() {
    assert_eq!(undefined_imports(&link(vec![module(CALLER)]).unwrap()), ["get"]);
    let linked = link(vec![module(CALLER), library("export", "i32", 7)]).unwrap();
    assert!(undefined_imports(&linked).is_empty());
    assert_eq!(value_of_get(&linked), 7);
    let flat = Inliner::new(&linked).flatten(&linked, linked.kernels[0].function).unwrap();
    assert_eq!(count_ops(&flat, |op| matches!(op, Op::Call(..))), 0);
}

#[test]
fn an_export_beats_link_once_and_the_first_link_once_beats_the_rest() {
    let weak = |value| library("linkonce", "i32", value);
    assert_eq!(value_of_get(&link(vec![weak(1), weak(2)]).unwrap()), 1);
    assert_eq!(
        value_of_get(&link(vec![weak(1), library("export", "i32", 2), weak(3)]).unwrap()),
        2
    );
}

#[test]
fn clashes_are_named() {
    let strong = || library("export", "i32", 1);
    assert_eq!(link(vec![strong(), strong()]).unwrap_err(), Error::Duplicate("get".into()));
    assert_eq!(
        link(vec![module(CALLER), module(CALLER)]).unwrap_err(),
        Error::Duplicate("main".into())
    );
    let mistyped = link(vec![module(CALLER), library("export", "f32", 1)]);
    assert_eq!(mistyped.unwrap_err(), Error::TypeMismatch("get".into()));
}
