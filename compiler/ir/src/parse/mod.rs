//! Reads the text form: `text.parse::<Module>()`, or `::<Function>()` for a bare body.
//!
//! ```text
//! global table "table" internal constant size 8 align 4 immutable bytes 0100000002000000
//! kernel main "scale" global:0:8:noalias value:8:4 group 64 1 1 subgroup 16
//! function main "scale" export -> () {
//!     slot spare size 16 align 4
//! entry(data:ptr.global, factor:ptr.argument):
//!     id:i64 = globalid.0
//!     offset:i64 = shl id, 2:i64             ; constants carry their type
//!     at:ptr.global = ptradd data, offset
//!     x:f32 = load.4 at
//!     y:f32 = fmul +contract x, 0.5:f32
//!     small:bool = flt y, 1.0:f32
//!     branch small, done(y), done(x)
//! done(result:f32):
//!     store.4 at, result
//!     return
//! }
//! ```
//!
//! Any word will do as a name, and may be used before its definition. The result is not verified.

mod body;
mod line;
mod words;

use crate::*;
use line::{Line, Parsed};
use rustc_hash::FxHashMap;
use std::fmt;
use std::str::FromStr;
use zeolite_abi::{Argument, ArgumentKind, Signature};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    pub line: usize,
    pub message: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for ParseError {}

struct Names<'t, T>(FxHashMap<&'t str, T>);

impl<T> Default for Names<'_, T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<'t, T: Copy> Names<'t, T> {
    fn define(&mut self, line: Line, name: &'t str, item: T) -> Parsed<()> {
        match self.0.insert(name, item) {
            Some(_) => Err(line.error(format!("`{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    fn get(&self, name: &str) -> Option<T> {
        self.0.get(name).copied()
    }
}

#[derive(Default)]
struct Symbols<'t> {
    functions: Names<'t, Func>,
    globals: Names<'t, Global>,
}

impl<'t> Symbols<'t> {
    fn declare(lines: &[Line<'t>]) -> Parsed<Self> {
        let mut symbols = Self::default();
        let Self { functions, globals } = &mut symbols;
        for mut line in lines.iter().copied() {
            match (line.token(), line.token()) {
                (Some("function"), Some(name)) => {
                    functions.define(line, name, Func::new(functions.0.len()))?
                }
                (Some("global"), Some(name)) => {
                    globals.define(line, name, Global::new(globals.0.len()))?
                }
                _ => {}
            }
        }
        Ok(symbols)
    }
}

impl FromStr for Module {
    type Err = ParseError;

    fn from_str(text: &str) -> Parsed<Self> {
        let lines = Line::split(text);
        let symbols = Symbols::declare(&lines)?;
        let mut module = Module::default();
        let mut rest = &lines[..];
        while let Some(mut line) = rest.split_off_first().copied() {
            match line.token() {
                Some("global") => _ = module.globals.push(global(line, &symbols)?),
                Some("kernel") => module.kernels.push(kernel(line, &symbols)?),
                Some("function") => {
                    let end = rest.iter().position(|line| line.peek() == Some("}"));
                    let end = end.ok_or_else(|| line.error("the function has no closing brace"))?;
                    module.functions.push(function(line, &rest[..end], &symbols)?);
                    rest = &rest[end + 1..];
                }
                _ => return Err(line.error("expected `global`, `kernel` or `function`")),
            }
        }
        Ok(module)
    }
}

impl FromStr for Function {
    type Err = ParseError;

    /// The result types are those that the body returns.
    fn from_str(text: &str) -> Parsed<Self> {
        let mut f = body::parse(&Line::split(text), &Symbols::default())?;
        let returned = f.blocks.values().find_map(|block| match &block.terminator {
            Terminator::Return(values) => Some(values.iter().map(|&value| f.ty(value)).collect()),
            _ => None,
        });
        f.results = returned.unwrap_or_default();
        Ok(f)
    }
}

fn global(mut line: Line, symbols: &Symbols) -> Parsed<GlobalData> {
    line.token();
    let mut data = GlobalData {
        name: line.string()?,
        linkage: line.one_of(Linkage::ALL)?,
        space: line.one_of(Space::ALL)?,
        size: line.labelled("size")?,
        align: line.labelled("align")?,
        immutable: line.accept("immutable"),
        initial: if line.accept("bytes") { line.read("hex digits", hex_bytes)? } else { vec![] },
        relocations: vec![],
        origin: None,
    };
    while line.accept("at") {
        let offset = line.number()?;
        let target = line.read("a variable", |name| symbols.globals.get(name))?;
        data.relocations.push((offset, target, line.number()?));
    }
    line.finish().map(|()| data)
}

fn hex_bytes(digits: &str) -> Option<Vec<u8>> {
    let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    (0..digits.len()).step_by(2).map(byte).collect()
}

fn kernel(mut line: Line, symbols: &Symbols) -> Parsed<Kernel> {
    let function = line.read("a function", |name| symbols.functions.get(name))?;
    let mut signature = Signature { name: line.string()?, ..Signature::default() };
    while line.peek().is_some() {
        if line.accept("group") {
            signature.required_group_size = Some([line.number()?, line.number()?, line.number()?]);
        } else if line.accept("subgroup") {
            signature.required_sub_group_size = Some(line.number()?);
        } else {
            signature.arguments.push(line.read("`kind:offset:size`", argument)?);
        }
    }
    Ok(Kernel { signature, function })
}

fn argument(text: &str) -> Option<Argument> {
    use ArgumentKind::*;
    let plain = text.strip_suffix(":noalias");
    let [kind, offset, size] = plain.unwrap_or(text).split(':').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(Argument {
        name: String::new(),
        kind: words::find(kind, &[Value, Global, Constant, Local])?,
        offset: offset.parse().ok()?,
        size: size.parse().ok()?,
        restrict: plain.is_some(),
        handle: None,
    })
}

fn function<'t>(mut line: Line, lines: &[Line<'t>], symbols: &Symbols<'t>) -> Parsed<FuncData> {
    line.token();
    let (name, linkage) = (line.string()?, line.one_of(Linkage::ALL)?);
    let address = line.accept("address").then(|| function_address(&mut line)).transpose()?;
    let inlining = (line.peek() != Some("->")).then(|| line.one_of(Inlining::ALL)).transpose()?;
    line.expect("->")?;
    let mut body = body::parse(lines, symbols)?;
    body.inlining = inlining;
    while !line.accept("{") {
        body.results.push(line.read("a type", words::parse_type)?);
    }
    line.finish().map(|()| FuncData { name, linkage, body, address })
}

fn function_address(line: &mut Line) -> Parsed<FunctionAddress> {
    let (id, is_taken, mut by_value) = (line.number()?, line.accept("taken"), Vec::new());
    while line.accept("byvalue") {
        let param = line.number()?;
        by_value.push(ByValue {
            param,
            size: line.labelled("size")?,
            align: line.labelled("align")?,
        });
    }
    Ok(FunctionAddress { id, is_taken, by_value })
}
