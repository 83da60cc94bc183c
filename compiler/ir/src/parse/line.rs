//! The tokens of one line.

use super::ParseError;
use super::words::find;
use std::fmt::{Debug, Display};
use std::str::FromStr;

/// Commas and parentheses only help the eye; a semicolon starts a comment.
fn is_gap(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | '(' | ')')
}

#[derive(Clone, Copy)]
pub struct Line<'t> {
    number: usize,
    rest: &'t str,
}

pub type Parsed<T> = Result<T, ParseError>;

impl<'t> Line<'t> {
    /// The lines that hold a token.
    pub fn split(text: &'t str) -> Vec<Self> {
        let lines = (1..).zip(text.lines()).map(|(number, rest)| Self { number, rest });
        lines.filter(|line| line.peek().is_some()).collect()
    }

    pub fn error(&self, message: impl Display) -> ParseError {
        ParseError { line: self.number, message: message.to_string() }
    }

    pub fn peek(mut self) -> Option<&'t str> {
        self.token()
    }

    pub fn token(&mut self) -> Option<&'t str> {
        let text = self.rest.trim_start_matches(is_gap);
        let (token, rest) =
            text.split_at(text.find(|c| is_gap(c) || c == ';').unwrap_or(text.len()));
        self.rest = rest;
        (!token.is_empty()).then_some(token)
    }

    pub fn accept(&mut self, token: &str) -> bool {
        self.peek() == Some(token) && self.token().is_some()
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        self.read(token, |found| (found == token).then_some(()))
    }

    pub fn finish(self) -> Parsed<()> {
        self.peek().map_or(Ok(()), |token| Err(self.error(format!("unexpected `{token}`"))))
    }

    pub fn read<T>(&mut self, what: &str, convert: impl FnOnce(&'t str) -> Option<T>) -> Parsed<T> {
        let token = self.token().ok_or_else(|| self.error(format!("expected {what}")))?;
        convert(token).ok_or_else(|| self.error(format!("expected {what}, found `{token}`")))
    }

    pub fn number<T: FromStr>(&mut self) -> Parsed<T> {
        self.read("a number", |token| token.parse().ok())
    }

    pub fn labelled<T: FromStr>(&mut self, label: &str) -> Parsed<T> {
        self.expect(label)?;
        self.number()
    }

    pub fn one_of<T: Debug + Copy>(&mut self, candidates: &[T]) -> Parsed<T> {
        self.read(&format!("one of {candidates:?}"), |token| find(token, candidates))
    }

    /// The part of the line between the next parentheses.
    pub fn parenthesised(&mut self) -> Parsed<Self> {
        let inside = self.rest.trim_start().strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let (inside, rest) = inside.ok_or_else(|| self.error("expected a list in parentheses"))?;
        self.rest = rest;
        Ok(Self { rest: inside, ..*self })
    }

    /// A quoted string, escaped as Rust's `Debug` does it.
    pub fn string(&mut self) -> Parsed<String> {
        let (text, rest) = unquote(self.rest).ok_or_else(|| self.error("expected a string"))?;
        self.rest = rest;
        Ok(text)
    }
}

fn unquote(source: &str) -> Option<(String, &str)> {
    let mut chars = source.trim_start().strip_prefix('"')?.chars();
    let mut text = String::new();
    loop {
        text.push(match chars.next()? {
            '"' => return Some((text, chars.as_str())),
            '\\' => match chars.next()? {
                '0' => '\0',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'u' => {
                    let digits: String = chars.by_ref().skip(1).take_while(|&c| c != '}').collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                other => other,
            },
            other => other,
        });
    }
}
