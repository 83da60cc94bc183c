//! Calls between a module's own functions. Their results, of any number, are one structure.

use crate::operand::commas;
use crate::{Operand, Ty, Writer};

/// The type of a function that returns these.
pub fn result_type(results: &[Ty]) -> String {
    if results.is_empty() { "void".into() } else { format!("{{{}}}", commas(results.iter())) }
}

impl Writer {
    pub fn call_function(&mut self, name: &str, results: &[Ty], args: &[Operand]) -> Vec<Operand> {
        self.call_with(&format!("@{name}"), results, args, "")
    }

    /// Calls inline assembly whose results depend on its arguments alone.
    pub fn call_pure(&mut self, callee: &str, results: &[Ty], args: &[Operand]) -> Vec<Operand> {
        self.call_with(callee, results, args, " nounwind willreturn memory(none)")
    }

    /// As [`call_pure`](Self::call_pure), for what several threads must reach together.
    pub fn call_convergent(
        &mut self,
        callee: &str,
        results: &[Ty],
        args: &[Operand],
    ) -> Vec<Operand> {
        const ATTRIBUTES: &str = " convergent nounwind willreturn memory(none)";
        let &[ty] = results else { return self.call_with(callee, results, args, ATTRIBUTES) };
        let args = commas(args.iter());
        vec![self.value(ty, format_args!("call {ty} {callee}({args}){ATTRIBUTES}"))]
    }

    fn call_with(
        &mut self,
        callee: &str,
        results: &[Ty],
        args: &[Operand],
        attributes: &str,
    ) -> Vec<Operand> {
        let ty = result_type(results);
        let call = format!("call {ty} {callee}({}){attributes}", commas(args.iter()));
        if results.is_empty() {
            self.effect(format_args!("{call}"));
            return Vec::new();
        }
        let all = self.aggregate(format_args!("{call}"));
        let extract =
            |(index, &result)| self.value(result, format_args!("extractvalue {ty} {all}, {index}"));
        results.iter().enumerate().map(extract).collect()
    }
}

/// The instructions that end a function with these results, each given as its type and its name.
pub(crate) fn return_text(results: &[(Ty, String)]) -> String {
    let ty = result_type(&results.iter().map(|&(ty, _)| ty).collect::<Vec<_>>());
    let (mut text, mut all) = (String::new(), String::from("poison"));
    for (index, (field, name)) in results.iter().enumerate() {
        text += &format!("  %result{index} = insertvalue {ty} {all}, {field} {name}, {index}\n");
        all = format!("%result{index}");
    }
    text + &format!("  ret {ty} {all}\n")
}
