//! Source positions: `OpLine`, and the lines, scopes and inlined calls of the debug-information sets.
//!
//! None of it is read until a position is needed, and what is malformed only loses a position.

use crate::binary::{self, Id, Instruction};
use crate::reader::Reader;
use rustc_hash::FxHashMap;
use spirv::Op;
use std::sync::Arc;
use zeolite_ir::{Position, SourceFile, SourceLine};

// The instructions' numbers, which all the sets share.
const FUNCTION: u32 = 20;
const LEXICAL_BLOCK: u32 = 21;
const DISCRIMINATOR: u32 = 22;
const SCOPE: u32 = 23;
const NO_SCOPE: u32 = 24;
const INLINED_AT: u32 = 25;
const SOURCE: u32 = 35;
const LINE: u32 = 103;
const NO_LINE: u32 = 104;

/// Ends a walk through scopes or callers that name each other.
const MAX_CHAIN: usize = 200;

/// What the instructions of a block have said so far of the next one's position.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Cursor {
    /// The file, the line, and the set that tells how the line is encoded.
    line: Option<(Id, u32, Option<Id>)>,
    /// The scope and the call that it was inlined at.
    scope: Option<(Id, Option<Id>)>,
}

impl Cursor {
    /// `is_debug_set` tells the sets that are not semantic. Returns whether the cursor moved.
    pub fn follow(&mut self, instruction: Instruction, is_debug_set: impl Fn(Id) -> bool) -> bool {
        match (instruction.op, instruction.operands.0) {
            (Op::Line, &[file, line, ..]) => self.line = Some((file, line, None)),
            (Op::NoLine, _) => self.line = None,
            (Op::ExtInst, &[_, _, set, number, ref rest @ ..]) if is_debug_set(set) => {
                match (number, rest) {
                    (LINE, &[file, line, ..]) => self.line = Some((file, line, Some(set))),
                    (NO_LINE, _) => self.line = None,
                    (SCOPE, &[scope, ..]) => self.scope = Some((scope, rest.get(1).copied())),
                    (NO_SCOPE, _) => self.scope = None,
                    _ => return false,
                }
            }
            _ => return false,
        }
        true
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    /// Numbers are literals.
    OpenCl,
    /// Numbers are the ids of constants.
    Shader100,
    /// An inlined call has a column too.
    Shader200,
}

#[derive(Default)]
pub struct DebugInfo {
    strings: FxHashMap<Id, String>,
    /// By the string that names the file.
    texts: FxHashMap<Id, String>,
    constants: FxHashMap<Id, u32>,
    dialects: FxHashMap<Id, Dialect>,
    /// Each one's set, number and operands.
    entries: FxHashMap<Id, (Id, u32, Vec<u32>)>,
    files: FxHashMap<Id, Arc<SourceFile>>,
    positions: FxHashMap<(Id, Cursor), Position>,
}

impl DebugInfo {
    fn read(bytes: &[u8]) -> Self {
        let (mut info, words) = (Self::default(), binary::words(bytes).unwrap_or_default());
        let (mut words, mut last_source) = (&words[..], 0);
        while let Ok(Instruction { op, operands }) = Instruction::take(&mut words) {
            let string = |skip| operands.skip(skip).string().map(|s| s.0).unwrap_or_default();
            match (op, operands.0) {
                (Op::String, &[id, ..]) => _ = info.strings.insert(id, string(1)),
                (Op::Source, &[_, _, file, _, ..]) => {
                    last_source = file;
                    info.texts.insert(file, string(3));
                }
                (Op::SourceContinued, _) => {
                    *info.texts.entry(last_source).or_default() += &string(0)
                }
                (Op::Constant, &[_, id, value, ..]) => _ = info.constants.insert(id, value),
                (Op::ExtInstImport, &[id, ..]) => {
                    let dialect = match &*string(1) {
                        "OpenCL.DebugInfo.100" | "SPIRV.debug" => Dialect::OpenCl,
                        "NonSemantic.Shader.DebugInfo.100" => Dialect::Shader100,
                        "NonSemantic.Shader.DebugInfo.200" => Dialect::Shader200,
                        _ => continue,
                    };
                    info.dialects.insert(id, dialect);
                }
                (
                    Op::ExtInst | Op::ExtInstWithForwardRefsKHR,
                    &[_, id, set, number, ref rest @ ..],
                ) if info.dialects.contains_key(&set)
                    && matches!(number, FUNCTION..=DISCRIMINATOR | INLINED_AT | SOURCE) =>
                {
                    info.entries.insert(id, (set, number, rest.to_vec()));
                }
                _ => {}
            }
        }
        info
    }

    fn number(&self, word: u32, set: Option<Id>) -> u32 {
        match set.and_then(|set| self.dialects.get(&set)) {
            None | Some(Dialect::OpenCl) => word,
            Some(_) => self.constants.get(&word).copied().unwrap_or(0),
        }
    }

    /// `id` is a string or a `DebugSource`.
    fn file(&mut self, id: Id) -> Option<Arc<SourceFile>> {
        let id = match self.entries.get(&id) {
            Some((_, SOURCE, operands)) => *operands.first()?,
            _ => id,
        };
        let name = self.strings.get(&id).filter(|name| !name.is_empty())?;
        let new = || Arc::new(SourceFile { name: name.clone(), text: self.texts.remove(&id) });
        Some(self.files.entry(id).or_insert_with(new).clone())
    }

    /// A scope's source, and the name of the function around it.
    fn scope(&self, mut id: Id) -> Option<(Id, &str)> {
        let mut source = None;
        for _ in 0..MAX_CHAIN {
            let (_, number, operands) = self.entries.get(&id)?;
            let (own, parent) = match (*number, &operands[..]) {
                (FUNCTION, &[name, _, own, ..]) => {
                    return Some((source.unwrap_or(own), self.strings.get(&name)?));
                }
                (LEXICAL_BLOCK, &[own, _, _, parent, ..]) | (DISCRIMINATOR, &[own, _, parent]) => {
                    (own, parent)
                }
                _ => return None,
            };
            (source, id) = (source.or(Some(own)), parent);
        }
        None
    }

    fn line(&mut self, file: Option<Id>, line: u32, function: Arc<str>) -> Position {
        // Line zero is for code that stands for several lines.
        let file = file.filter(|_| line != 0).and_then(|file| self.file(file));
        Position::new(SourceLine { file, line, function })
    }

    /// A call's position, and the call that it was inlined at in turn.
    fn call(&mut self, id: Id) -> Option<(Position, Option<Id>)> {
        let &(set, INLINED_AT, ref operands) = self.entries.get(&id)? else { return None };
        let skipped = 1 + usize::from(self.dialects.get(&set) == Some(&Dialect::Shader200));
        let (line, outer) = (self.number(*operands.first()?, Some(set)), operands.get(skipped + 1));
        let (source, function) = self.scope(*operands.get(skipped)?)?;
        let (function, outer) = (function.into(), outer.copied());
        Some((self.line(Some(source), line, function), outer))
    }

    fn position(&mut self, cursor: Cursor, function: String) -> Position {
        let scope = cursor.scope.and_then(|(scope, _)| self.scope(scope));
        let function = scope.map_or_else(|| function.into(), |(_, name)| name.into());
        let (file, line) =
            cursor.line.map_or((None, 0), |(file, line, set)| (Some(file), self.number(line, set)));
        let mut position = self.line(file, line, function);
        let mut next = cursor.scope.and_then(|(_, call)| call);
        for _ in 0..MAX_CHAIN {
            let Some((call, outer)) = next.and_then(|id| self.call(id)) else { break };
            (position, next) = (position.inlined_at(&call), outer);
        }
        position
    }
}

impl Reader<'_> {
    pub fn position(&mut self, function: Id, cursor: Cursor) -> Position {
        let info = self.debug_info.get_or_insert_with(|| DebugInfo::read(self.bytes));
        if let Some(known) = info.positions.get(&(function, cursor)) {
            return known.clone();
        }
        let name = self.index.name(function).or_else(|| Some(self.index.symbol(function).ok()?.0));
        let position = info.position(cursor, name.unwrap_or_default());
        info.positions.insert((function, cursor), position.clone());
        position
    }

    /// Adds the line at the cursor to an error, if the module has lines.
    pub fn locate(&mut self, error: crate::Error, function: Id, cursor: Cursor) -> crate::Error {
        match self.position(function, cursor).main_line() {
            Some(SourceLine { file: Some(file), line, .. }) => error.at(&file.name, *line),
            _ => error,
        }
    }
}
