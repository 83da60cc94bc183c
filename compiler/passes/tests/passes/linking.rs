//! Symbols across modules, and the programs that cannot be flattened.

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
    let flat = Inliner::new(&linked).unwrap().flatten(&linked, linked.kernels[0].function).unwrap();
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

/// A kernel `f0`, where function `i` calls those that `callees(i)` lists and then stores.
pub fn call_graph(count: usize, callees: impl Fn(usize) -> Vec<usize>) -> Module {
    let mut text = String::from("kernel f0 \"main\" global:0:8\n");
    for index in 0..count {
        text +=
            &format!("function f{index} \"f{index}\" internal -> () {{\nentry(p:ptr.global):\n");
        text.extend(callees(index).iter().map(|callee| format!("call.f{callee} p\n")));
        text += "store.4.volatile p, 1:i32\nreturn\n}\n";
    }
    module(&text)
}

#[test]
fn recursion_is_refused_by_name() {
    let module = call_graph(3, |index| vec![[1, 2, 1][index]]);
    let error = Inliner::new(&module).err().unwrap();
    assert_eq!(error.to_string(), "recursion is not supported: `f1` calls `f2` calls `f1`");
}

#[test]
fn inlining_stops_at_the_limit() {
    let nest = |depth: usize| {
        call_graph(depth + 1, |index| vec![index + 1; if index < depth { 150 } else { 0 }])
    };
    let too_large = |name: &str| Error::TooLarge { name: name.into(), limit: MAX_INLINED_SIZE };
    let module = nest(3);
    let error = Inliner::new(&module).unwrap().flatten(&module, module.kernels[0].function);
    assert_eq!(error.unwrap_err(), too_large("f0"));
    assert_eq!(Inliner::new(&nest(40)).err(), Some(too_large("f36")));
}
