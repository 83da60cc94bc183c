//! The LLVM IR text that passes between clang's front end and its SPIR-V back end.
//!
//! Clang prints one entity per line, or a function from `define` to a lone `}`, so a module can
//! be cut into symbols without parsing instructions.

mod alignment;
mod kernel_info;
mod number;

pub(crate) use alignment::repair_alignment;
pub use kernel_info::{AccessQualifier, AddressSpace, ArgumentInfo, KernelInfo};
pub(crate) use number::{Class, Number};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Variable,
    Declaration,
    Definition,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Symbol<'a> {
    /// As it follows the `@`, so in quotation marks if it is not plain.
    pub name: &'a str,
    pub kind: Kind,
    pub text: &'a str,
}

impl<'a> Symbol<'a> {
    /// The first line.
    pub fn header(&self) -> &'a str {
        self.text.lines().next().unwrap_or_default()
    }

    /// Whether the word stands between `define` and the name, or after a variable's `=`.
    pub fn is_marked(&self, word: &str) -> bool {
        let end = if self.kind == Kind::Variable { ['"', '[', '{'] } else { ['@'; 3] };
        let marks = self.header().split(end).next().unwrap_or_default();
        marks.split(' ').any(|mark| mark == word)
    }

    pub fn is_kernel(&self) -> bool {
        self.kind == Kind::Definition && self.is_marked("spir_kernel")
    }
}

#[derive(Debug, Default)]
pub(crate) struct Module<'a> {
    /// The target and the named types, which must come before their uses.
    pub head: Vec<&'a str>,
    pub symbols: Vec<Symbol<'a>>,
    /// Attribute groups and metadata.
    pub tail: Vec<&'a str>,
}

impl<'a> Module<'a> {
    pub fn parse(mut text: &'a str) -> Self {
        let mut module = Self::default();
        while !text.is_empty() {
            let kind = match text {
                _ if text.starts_with("define ") => Some(Kind::Definition),
                _ if text.starts_with("declare ") => Some(Kind::Declaration),
                _ if text.starts_with('@') => Some(Kind::Variable),
                _ => None,
            };
            let terminator = if kind == Some(Kind::Definition) { "\n}\n" } else { "\n" };
            let end = text.find(terminator).map_or(text.len(), |at| at + terminator.len());
            let (entity, rest) = text.split_at(end);
            text = rest;
            match (kind, entity.split_once('@')) {
                (Some(kind), Some((_, name))) => {
                    module.symbols.push(Symbol { name: leading_name(name), kind, text: entity });
                }
                _ if entity.starts_with([';', '\n']) => {}
                _ if entity.starts_with(['!', 'a']) => module.tail.push(entity),
                _ => module.head.push(entity),
            }
        }
        module
    }
}

/// The name that starts `text`, which follows an `@`.
pub(crate) fn leading_name(text: &str) -> &str {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.$-".contains(&byte);
    let end = match text.strip_prefix('"') {
        Some(quoted) => quoted.find('"').map(|at| at + 2),
        None => text.bytes().position(|byte| !plain(byte)),
    };
    &text[..end.unwrap_or(text.len())]
}

pub(crate) fn leading_number(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

/// The items of the list whose opening bracket starts `text`.
pub(crate) fn list_items(text: &str) -> Vec<&str> {
    let (mut items, mut start, mut depth, mut quoted) = (Vec::new(), 1, 0, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'(' | b'<' | b'[' | b'{' => depth += 1,
            b')' | b'>' | b']' | b'}' if depth > 1 => depth -= 1,
            b',' | b')' | b'}' if depth == 1 => {
                items.extend(Some(text[start..at].trim()).filter(|item| !item.is_empty()));
                start = at + 1;
                if byte != b',' {
                    break;
                }
            }
            _ => {}
        }
    }
    items
}

/// The value of an operand such as `i32 noundef 7`.
pub(crate) fn integer_operand(operand: &str) -> Option<u32> {
    operand.strip_prefix("i32 ")?.rsplit(' ').next()?.parse().ok()
}
