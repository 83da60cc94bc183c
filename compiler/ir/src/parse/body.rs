//! A function's slots, blocks and instructions.

use super::line::{Line, Parsed};
use super::words::{find, parse_op, parse_type};
use super::{Names, Symbols};
use crate::*;

pub fn parse<'t>(lines: &[Line<'t>], symbols: &Symbols<'t>) -> Parsed<Function> {
    let (values, blocks) = (Names::default(), Names::default());
    let mut body = Body { f: Function::new(&[], &[]), symbols, values, blocks, current: None };
    // Operands wait until every name is known.
    let pending: Vec<_> = lines.iter().map(|&line| body.declare(line)).collect::<Parsed<_>>()?;
    for (mut line, pending) in pending {
        match pending {
            Pending::Nothing => {}
            Pending::Operands(inst) => body.f.values[inst].args = body.operands(&mut line)?,
            Pending::Terminator(block) => {
                body.f.blocks[block].terminator = body.terminator(&mut line)?
            }
        }
        line.finish()?;
    }
    Ok(body.f)
}

/// What the rest of a line holds.
enum Pending {
    Nothing,
    Operands(Value),
    Terminator(Block),
}

struct Body<'t, 's> {
    f: Function,
    symbols: &'s Symbols<'t>,
    values: Names<'t, Value>,
    blocks: Names<'t, Block>,
    /// The block that has begun and has no terminator yet.
    current: Option<Block>,
}

fn typed_name(text: &str) -> Option<(&str, Type)> {
    let (name, ty) = text.split_once(':')?;
    Some((name, parse_type(ty)?))
}

impl<'t> Body<'t, '_> {
    fn declare(&mut self, mut line: Line<'t>) -> Parsed<(Line<'t>, Pending)> {
        let pending = match (self.current, line.peek()) {
            (None, Some("slot")) => self.slot(&mut line).map(|()| Pending::Nothing)?,
            (None, _) => self.block(&mut line).map(|()| Pending::Nothing)?,
            (Some(block), Some("jump" | "branch" | "return" | "stop" | "unreachable")) => {
                self.current = None;
                Pending::Terminator(block)
            }
            (Some(block), _) => Pending::Operands(self.inst(&mut line, block)?),
        };
        Ok((line, pending))
    }

    fn slot(&mut self, line: &mut Line<'t>) -> Parsed<()> {
        line.expect("slot")?;
        let name = line.read("a name", Some)?;
        let address = self.f.add_slot(line.labelled("size")?, line.labelled("align")?);
        self.values.define(*line, name, address)
    }

    fn block(&mut self, line: &mut Line<'t>) -> Parsed<()> {
        let block = if self.blocks.0.is_empty() { self.f.entry() } else { self.f.add_block(&[]) };
        let mut name = line.read("a block", Some)?;
        if let (Some(hint), Err(_)) = (find(name, Hint::ALL), line.clone().parenthesised()) {
            self.f.blocks[block].hint = hint;
            name = line.read("a block", Some)?;
        }
        self.blocks.define(*line, name, block)?;
        self.current = Some(block);
        let mut params = line.parenthesised()?;
        while params.peek().is_some() {
            let (name, ty) = params.read("`name:type`", typed_name)?;
            self.values.define(params, name, self.f.add_param(block, ty))?;
        }
        line.expect(":")
    }

    fn inst(&mut self, line: &mut Line<'t>, block: Block) -> Parsed<Value> {
        let mut ahead = *line;
        let mut result = None;
        if let (Some(name), Some("=")) = (ahead.token(), ahead.token()) {
            let read = |name: &'t str| match name.contains(':') {
                true => typed_name(name),
                false => Some((name, Type::Void)),
            };
            result = Some(read(name).ok_or_else(|| line.error(format!("`{name}` has no type")))?);
            *line = ahead;
        }
        let op = line.read("an operation", |word| match word.strip_prefix("call.") {
            Some(rest) => {
                let (mut parts, mut attributes) = (rest.split('.'), CallAttributes::default());
                let callee = self.symbols.functions.get(parts.next()?)?;
                for part in parts {
                    *attributes.flags().into_iter().find(|(name, _)| *name == part)?.1 = true;
                }
                Some(Op::Call(callee, attributes))
            }
            None => parse_op(word),
        })?;
        let flags = FloatFlags {
            contract: line.accept("+contract"),
            approximate: line.accept("+approx"),
            relaxed: line.accept("+relaxed"),
        };
        let ty = result.map_or(Type::Void, |(_, ty)| ty);
        let inst = self.f.values.push(Inst { flags, ..Inst::new(op, ty, &[]) });
        self.f.blocks[block].insts.push(inst);
        if let Some((name, _)) = result {
            self.values.define(*line, name, inst)?;
        }
        Ok(inst)
    }

    fn operand(&mut self, line: &mut Line) -> Parsed<Value> {
        line.read("a value", |token| {
            let Some((text, ty)) = typed_name(token) else { return self.values.get(token) };
            Some(match self.symbols.globals.get(text) {
                Some(global) => self.f.leaf(Op::Global(global), ty),
                None if text == "undef" => self.f.undef(ty),
                None => self.f.constant(ty, constant_bits(text, ty)?),
            })
        })
    }

    fn operands(&mut self, line: &mut Line) -> Parsed<Values> {
        std::iter::from_fn(|| line.peek().map(|_| self.operand(line))).collect()
    }

    fn edge(&mut self, line: &mut Line) -> Parsed<Edge> {
        let target = line.read("a block", |name| self.blocks.get(name))?;
        Ok(Edge { target, args: self.operands(&mut line.parenthesised()?)? })
    }

    fn terminator(&mut self, line: &mut Line) -> Parsed<Terminator> {
        Ok(match line.token() {
            Some("jump") => Terminator::Jump(self.edge(line)?),
            Some("branch") => {
                Terminator::Branch(self.operand(line)?, [self.edge(line)?, self.edge(line)?])
            }
            Some("return") => Terminator::Return(self.operands(line)?),
            Some("stop") => Terminator::Stop,
            _ => Terminator::Unreachable,
        })
    }
}

fn constant_bits(text: &str, ty: Type) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None if ty.is_float() => text.parse().ok().map(|value| eval::float_bits(ty, value)),
        None => text.parse::<i128>().ok().map(|value| value as u64),
    }
}
