//! Calls between a module's own functions. Their results, of any number, are one structure.

use crate::operand::commas;
use crate::{Operand, Ty, Writer};

/// The type of a function that returns these.
pub fn result_type(results: &[Ty]) -> String {
    if results.is_empty() { "void".into() } else { format!("{{{}}}", commas(results.iter())) }
}

impl Writer {
    pub fn call_function(&mut self, name: &str, results: &[Ty], args: &[Operand]) -> Vec<Operand> {
        let ty = result_type(results);
        let call = format!("call {ty} @{name}({})", commas(args.iter()));
        let Some(&first) = results.first() else {
            self.effect(format_args!("{call}"));
            return Vec::new();
        };
        // Only its name is used.
        let all = self.value(first, format_args!("{call}")).bare();
        let extract =
            |(index, &result)| self.value(result, format_args!("extractvalue {ty} {all}, {index}"));
        results.iter().enumerate().map(extract).collect()
    }

    pub fn ret(&mut self, results: &[Operand]) {
        let ty = result_type(&results.iter().map(|result| result.ty).collect::<Vec<_>>());
        let mut all = String::from(if results.is_empty() { "" } else { "poison" });
        for (index, result) in results.iter().enumerate() {
            let insert = format_args!("insertvalue {ty} {all}, {result}, {index}");
            let more = self.value(result.ty, insert);
            all = more.bare().to_string();
        }
        self.effect(format_args!("ret {ty} {all}"));
    }
}
