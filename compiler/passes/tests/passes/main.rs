mod algebra;
mod calls;
mod counted_loops;
mod differential;
mod indirect_calls;
mod linking;
mod scale;
mod shapes;

use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_oracle::Interpreter;

fn count_ops(f: &Function, test: impl Fn(Op) -> bool) -> usize {
    Cfg::new(f).insts(f).filter(|&inst| test(f.op(inst))).count()
}

/// Calls two functions with each list of arguments, and expects equal results.
#[track_caller]
fn assert_equivalent(
    before: &Function,
    after: &Function,
    inputs: impl IntoIterator<Item = Vec<u64>>,
) {
    after.verify(None).unwrap_or_else(|error| panic!("{error}\n{before}\n{after}"));
    let mut module = Module::default();
    let functions = [before, after].map(|body| {
        module.functions.push(FuncData::new(String::new(), Linkage::Internal, body.clone()))
    });
    let mut interpreter = Interpreter::new(&module);
    for args in inputs {
        let [expected, found] =
            functions.map(|function| interpreter.call(function, &args).unwrap());
        assert!(
            expected == found,
            "{args:x?} gives {found:x?}, not {expected:x?}\n{before}\n{after}"
        );
    }
}
