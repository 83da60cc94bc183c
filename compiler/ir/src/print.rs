//! The text form. Leaves are written where they are used, and garbage is left out.

use crate::analysis::Cfg;
use crate::*;
use std::fmt::{self, Debug, Display, Formatter};

/// An operation or type as one word: `Atomic(Update(Add), Relaxed, Device)` is written
/// `atomic.update.add.relaxed.device`.
pub(crate) fn word(item: impl Debug) -> String {
    let text = format!("{item:?}").to_lowercase();
    let parts = text.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(".")
}

impl Display for Type {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&word(self))
    }
}

impl Display for Op {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let memory = |name: &str, access: &Access| {
            format!("{name}.{}{}", access.align, if access.volatile { ".volatile" } else { "" })
        };
        out.write_str(&match self {
            Op::Builtin(builtin) => word(builtin),
            Op::Unary(op) => word(op),
            Op::Binary(op) => word(op),
            Op::Compare(cond) => word(cond),
            Op::Cast(op) => word(op),
            Op::Load(access) => memory("load", access),
            Op::Store(access) => memory("store", access),
            Op::Copy(access) => memory("copy", access),
            Op::Fill(access) => memory("fill", access),
            &Op::Call(callee, mut attributes) => {
                let set = attributes.flags().into_iter().filter(|(_, is_set)| **is_set);
                set.fold(format!("call.{callee}"), |text, (name, _)| text + "." + name)
            }
            other => word(other),
        })
    }
}

impl Function {
    fn operand(&self, value: Value) -> String {
        let ty = self.ty(value);
        match self.op(value) {
            Op::Const(bits) if ty.is_float() => match eval::float_value(ty, bits) {
                number if number.is_nan() => format!("{bits:#x}:{ty}"),
                number => format!("{number:?}:{ty}"),
            },
            Op::Const(bits) if ty.is_int() => format!("{}:{ty}", ty.signed(bits)),
            Op::Const(bits) => format!("{bits}:{ty}"),
            Op::Undef => format!("undef:{ty}"),
            Op::Slot(slot) => slot.to_string(),
            Op::Global(global) => format!("{global}:{ty}"),
            _ => value.to_string(),
        }
    }

    fn list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.operand(value)).collect::<Vec<_>>().join(", ")
    }

    fn edge(&self, edge: &Edge) -> String {
        format!("{}({})", edge.target, self.list(&edge.args))
    }

    fn inst_text(&self, value: Value) -> String {
        let Inst { op, ty, flags, args } = &self.values[value];
        let mut text = match (ty, op) {
            (Type::Void, Op::Call(..)) => format!("{value} = {op}"),
            (Type::Void, _) => op.to_string(),
            _ => format!("{value}:{ty} = {op}"),
        };
        let names = [
            (flags.contract, "contract"),
            (flags.approximate, "approx"),
            (flags.relaxed, "relaxed"),
        ];
        for (_, name) in names.iter().filter(|(set, _)| *set) {
            text += &format!(" +{name}");
        }
        format!("{text} {}", self.list(args))
    }

    fn terminator_text(&self, terminator: &Terminator) -> String {
        match terminator {
            Terminator::Jump(edge) => format!("jump {}", self.edge(edge)),
            Terminator::Branch(condition, [a, b]) => {
                format!("branch {}, {}, {}", self.operand(*condition), self.edge(a), self.edge(b))
            }
            Terminator::Return(values) => format!("return {}", self.list(values)),
            Terminator::Stop => "stop".into(),
            Terminator::Unreachable => "unreachable".into(),
        }
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let cfg = Cfg::new(self);
        let operands = cfg.operands(self);
        let used: std::collections::BTreeSet<Slot> = operands
            .filter_map(|value| if let Op::Slot(slot) = self.op(value) { Some(slot) } else { None })
            .collect();
        for slot in used {
            let SlotData { size, align } = self.slots[slot];
            writeln!(out, "    slot {slot} size {size} align {align}")?;
        }
        for &block in &cfg.order {
            let data = &self.blocks[block];
            let params: Vec<_> =
                data.params.iter().map(|&v| format!("{v}:{}", self.ty(v))).collect();
            let hint = if data.hint == Hint::None { String::new() } else { word(data.hint) + " " };
            writeln!(out, "{hint}{block}({}):", params.join(", "))?;
            for &inst in &data.insts {
                writeln!(out, "    {}", self.inst_text(inst).trim_end())?;
            }
            writeln!(out, "    {}", self.terminator_text(&data.terminator).trim_end())?;
        }
        Ok(())
    }
}

fn address_text(FunctionAddress { id, is_taken, by_value }: &FunctionAddress) -> String {
    let text = format!("address {id} {}", if *is_taken { "taken " } else { "" });
    by_value.iter().fold(text, |text, ByValue { param, size, align }| {
        format!("{text}byvalue {param} size {size} align {align} ")
    })
}

impl Display for Module {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for (global, data) in &self.globals {
            let GlobalData { name, size, align, .. } = data;
            let (linkage, space) = (word(data.linkage), word(data.space));
            write!(out, "global {global} {name:?} {linkage} {space} size {size} align {align}")?;
            if data.immutable {
                write!(out, " immutable")?;
            }
            if !data.initial.is_empty() {
                write!(out, " bytes ")?;
                data.initial.iter().try_for_each(|byte| write!(out, "{byte:02x}"))?;
            }
            for (offset, target, addend) in &data.relocations {
                write!(out, " at {offset} {target} {addend}")?;
            }
            writeln!(out)?;
        }
        for Kernel { signature, function } in &self.kernels {
            write!(out, "kernel {function} {:?}", signature.name)?;
            for argument in &signature.arguments {
                write!(out, " {}:{}:{}", word(argument.kind), argument.offset, argument.size)?;
                if argument.restrict {
                    write!(out, ":noalias")?;
                }
            }
            if let Some([x, y, z]) = signature.required_group_size {
                write!(out, " group {x} {y} {z}")?;
            }
            if let Some(size) = signature.required_sub_group_size {
                write!(out, " subgroup {size}")?;
            }
            writeln!(out)?;
        }
        for (func, FuncData { name, linkage, body, address }) in &self.functions {
            let results: Vec<_> = body.results.iter().map(Type::to_string).collect();
            let (linkage, results) = (word(linkage), results.join(", "));
            let inlining = body.inlining.map(|hint| word(hint) + " ").unwrap_or_default();
            let address = address.as_ref().map(address_text).unwrap_or_default();
            writeln!(
                out,
                "function {func} {name:?} {linkage} {address}{inlining}-> ({results}) {{\n{body}}}"
            )?;
        }
        Ok(())
    }
}
