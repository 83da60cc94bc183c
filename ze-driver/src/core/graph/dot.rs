//! A graph in the language of Graphviz.

use super::super::Action;
use super::Graph;
use zeolite_hal::Operation;
use zeolite_process::lock;

/// The first line names the action, and the others give its details.
fn describe(action: &Action) -> Vec<String> {
    let lines = |name: &str, details: String| vec![name.into(), details];
    match action {
        Action::Launch(launch) => launch.describe(),
        Action::Device(Operation::Copy(copy)) | Action::ForeignCopy(_, copy) => {
            let (bytes, from, to) = (copy.bytes(), copy.from.address, copy.to.address);
            lines("copy", format!("{bytes} bytes from {from:#x} to {to:#x}"))
        }
        Action::Device(Operation::Fill { to, size, .. }) => {
            lines("fill", format!("{size} bytes at {to:#x}"))
        }
        Action::Device(Operation::Marker) => vec!["barrier".into()],
        Action::LaunchIndirect(..) => vec!["indirect launch".into()],
        Action::Batch(_) | Action::Device(Operation::Native(_)) => vec!["device operation".into()],
        Action::HostFunction(_) => vec!["host function".into()],
        Action::ResetEvent(_) => vec!["event reset".into()],
        Action::WriteTimestamp(_) | Action::CopyTimestamps(_) => vec!["timestamps".into()],
        _ => vec!["operation".into()],
    }
}

impl Graph {
    pub fn to_dot(&self, is_detailed: bool) -> String {
        let mut text = String::from("digraph {\n  node [shape=box];\n");
        for (index, node) in lock(&self.contents).nodes.iter().enumerate() {
            let mut lines = describe(&node.command.action);
            lines.truncate(if is_detailed { usize::MAX } else { 1 });
            text += &format!("  n{index} [label={:?}];\n", lines.join("\n"));
            node.after.iter().for_each(|earlier| text += &format!("  n{earlier} -> n{index};\n"));
        }
        text + "}\n"
    }
}
