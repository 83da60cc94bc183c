//! Whole functions, and how they are shared out among modules that can be compiled side by side.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

/// A function, in the pieces of its text.
pub struct Definition {
    pub name: String,
    pub result: String,
    pub params: String,
    pub body: String,
    /// What its `alloca`s may take.
    pub frame_bytes: u64,
}

/// Modules of at least `lines` lines each, but for the last, which call each other by hidden
/// symbols. Every function gets the `attributes`.
pub fn group_into_modules(
    definitions: &[Definition],
    attributes: &str,
    lines: usize,
) -> Vec<String> {
    let by_name: HashMap<&str, usize> =
        definitions.iter().enumerate().map(|(index, known)| (&*known.name, index)).collect();
    let (mut modules, mut first, mut size) = (Vec::new(), 0, 0);
    for (last, definition) in definitions.iter().enumerate() {
        size += definition.body.lines().count();
        if size < lines && last + 1 < definitions.len() {
            continue;
        }
        let (mut text, mut callees) = (String::new(), BTreeSet::new());
        for Definition { name, result, params, body, .. } in &definitions[first..=last] {
            let _ = write!(
                text,
                "define hidden {result} @{name}({params}) {attributes} {{\n{body}}}\n"
            );
            let called = body.split('@').skip(1).filter_map(|rest| rest.split_once('('));
            callees.extend(called.filter_map(|(callee, _)| by_name.get(callee).copied()));
        }
        for callee in callees.into_iter().filter(|callee| !(first..=last).contains(callee)) {
            let Definition { name, result, params, .. } = &definitions[callee];
            let _ = writeln!(text, "declare hidden {result} @{name}({params}) {attributes}");
        }
        modules.push(text);
        (first, size) = (last + 1, 0);
    }
    modules
}
