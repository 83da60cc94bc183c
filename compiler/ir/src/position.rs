//! Where in the source an instruction comes from.

use crate::{Builder, Function, Value};
use cranelift_entity::EntityRef;
use std::sync::Arc;

/// Callers beyond this many are forgotten, which bounds the recursion of a drop.
const MAX_DEPTH: u32 = 200;

/// Parts of the paths of the headers that come with compilers.
const SYSTEM_FOLDERS: [&str; 6] = [
    "/include/sycl/",
    "/include/CL/",
    "/include/c++/",
    "/include/oneapi/",
    "/lib/clang/",
    "/libdevice/",
];

#[derive(Debug, PartialEq, Eq)]
pub struct SourceFile {
    pub name: String,
    /// Set if the module holds the source.
    pub text: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// `None` where only the function is known.
    pub file: Option<Arc<SourceFile>>,
    pub line: u32,
    pub function: Arc<str>,
}

impl SourceLine {
    /// Whether it has a file, and that is the program's own.
    pub fn is_own(&self) -> bool {
        let is_system = |name: &str| SYSTEM_FOLDERS.iter().any(|folder| name.contains(folder));
        self.file.as_ref().is_some_and(|file| !is_system(&file.name))
    }
}

/// A line, and the calls through which it was inlined. Copies compare equal.
#[derive(Clone, Debug)]
pub struct Position(Arc<Node>);

#[derive(Debug)]
enum Node {
    Line(SourceLine),
    Inlined { inner: Position, call: Position, depth: u32 },
}

impl PartialEq for Position {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Position {
    pub fn new(line: SourceLine) -> Self {
        Self(Arc::new(Node::Line(line)))
    }

    pub fn inlined_at(&self, call: &Self) -> Self {
        let depth = self.depth() + call.depth();
        if depth > MAX_DEPTH {
            return self.clone();
        }
        Self(Arc::new(Node::Inlined { inner: self.clone(), call: call.clone(), depth }))
    }

    fn depth(&self) -> u32 {
        match *self.0 {
            Node::Line(_) => 1,
            Node::Inlined { depth, .. } => depth,
        }
    }

    /// The instruction's own line, then those of its callers.
    pub fn lines(&self) -> impl Iterator<Item = &SourceLine> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            loop {
                match &*stack.pop()?.0 {
                    Node::Line(line) => return Some(line),
                    Node::Inlined { inner, call, .. } => stack.extend([call, inner]),
                }
            }
        })
    }

    /// The line to show if there is room for only one.
    pub fn main_line(&self) -> Option<&SourceLine> {
        let own = self.lines().find(|line| line.is_own());
        own.or_else(|| self.lines().find(|line| line.file.is_some()))
    }
}

impl Function {
    /// The reader gives positions only when it is asked to, so most builds have none.
    pub fn position(&self, inst: Value) -> Option<&Position> {
        self.positions.get(inst)?.as_ref()
    }

    pub fn set_position(&mut self, inst: Value, position: Option<Position>) {
        if position.is_some() {
            self.positions[inst] = position;
        }
    }

    /// Gives the position of `inst` to the values that were made since there were `count`.
    pub fn share_position(&mut self, inst: Value, count: usize) {
        if let Some(position) = self.position(inst).cloned() {
            for index in count..self.values.len() {
                self.positions[Value::new(index)].get_or_insert_with(|| position.clone());
            }
        }
    }

    pub fn forget_positions(&mut self) {
        self.positions.clear();
    }
}

impl Builder<'_> {
    /// What is built from now on stands for this instruction.
    pub fn stand_for(&mut self, inst: Value) {
        self.position = self.f.position(inst).cloned();
    }
}
