//! Writes a large function as several of bounded size.
//!
//! Much of LLVM's code generator takes time and memory that grow faster than the function: liveness,
//! coalescing, and instruction selection within a block. With parts, the whole is linear, and
//! threads can share the work.
//!
//! The first part keeps the function's name, and owns a frame. The others get the frame's address,
//! and go from one to the next by tail calls. A value that another part uses is stored in the frame
//! where it is defined, and loaded in each block that needs it. Results go back through the frame
//! too.

use super::partition::partition;
use super::{AGGREGATE, BlockText, Label, Writer};
use crate::Definition;
use crate::calls::return_text;
use crate::operand::{Elem, Operand, OperandKind, Ty};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

const FRAME_ALIGN: u64 = 64;
const ENTRY: Label = Label(0);

impl Writer {
    /// Defines the function, and then parts that take what exceeds about `limit` instructions.
    pub fn define_in_parts(
        mut self,
        name: &str,
        result: String,
        params: String,
        limit: usize,
    ) -> Vec<Definition> {
        let frame_bytes = self.alloca_bytes;
        if self.blocks.iter().map(BlockText::size).sum::<usize>() <= limit {
            return vec![Definition {
                name: name.into(),
                result,
                params,
                body: self.finish(),
                frame_bytes,
            }];
        }
        self.cut_long_blocks(limit.div_ceil(8));
        let roots = partition(&self, limit);
        let mut members = BTreeMap::<Label, Vec<Label>>::new();
        for &label in &self.order {
            if let Some(root) = roots[label.0] {
                members.entry(root).or_default().push(label);
            }
        }
        let outliner = Outliner::new(&self, name, &roots);
        let bytes = outliner.frame_bytes.max(1);
        let frame = format!("ptr dereferenceable({bytes}) align {FRAME_ALIGN} %frame");
        let mut parts = members.iter().map(|(&root, members)| Definition {
            name: outliner.name_of(root),
            result: "void".into(),
            params: frame.clone(),
            body: outliner.part(root, members),
            frame_bytes: 0,
        });
        let body =
            parts.next().expect("there is an entry block").body + &outliner.epilogue(&result);
        let frame_bytes = frame_bytes + bytes + FRAME_ALIGN;
        std::iter::once(Definition { name: name.into(), result, params, body, frame_bytes })
            .chain(parts)
            .collect()
    }

    fn cut_long_blocks(&mut self, length: usize) {
        let mut ends: Vec<Label> = (0..self.blocks.len()).map(Label).collect();
        let mut chained = Vec::new();
        for label in std::mem::take(&mut self.order) {
            self.order.push(label);
            let text = std::mem::take(&mut self.blocks[label.0].text);
            let mut written = 0;
            for line in text.split_inclusive('\n') {
                written += 1;
                if written > length && !line.contains(AGGREGATE) {
                    written = 1;
                    let next = self.add_block(&[]);
                    self.effect(format_args!("br label {next}"));
                    chained.push((self.current(), next));
                    self.order.push(next);
                }
                let current = self.current().0;
                self.blocks[current].text += line;
            }
            ends[label.0] = self.current();
        }
        for (from, _) in self.blocks.iter_mut().flat_map(|block| &mut block.incoming) {
            *from = ends[from.0];
        }
        for (from, next) in chained {
            self.blocks[next.0].incoming.push((from, Vec::new()));
        }
    }
}

/// An edge, as its target and its arguments.
type Exit<'a> = (Label, &'a [Operand]);

struct Outliner<'a> {
    w: &'a Writer,
    name: &'a str,
    /// By label.
    exits: Vec<Vec<Exit<'a>>>,
    /// By register, the root of the part that defines it.
    homes: Vec<Label>,
    /// The offsets in the frame of the registers that other parts use.
    slots: BTreeMap<u32, u64>,
    /// Those of the arguments for a root's parameters, which an edge sets while the old values
    /// may still be needed.
    argument_slots: BTreeMap<u32, u64>,
    frame_bytes: u64,
}

impl<'a> Outliner<'a> {
    fn new(w: &'a Writer, name: &'a str, roots: &[Option<Label>]) -> Self {
        let (mut exits, mut homes) = (vec![Vec::new(); w.blocks.len()], vec![ENTRY; w.types.len()]);
        for (index, block) in w.blocks.iter().enumerate() {
            let Some(root) = roots[index] else { continue };
            for (from, args) in &block.incoming {
                exits[from.0].push((Label(index), &args[..]));
            }
            let params = block.params.iter().filter_map(|&param| register_of(param));
            for register in params.chain(block.text.lines().filter_map(defined_by)) {
                homes[register as usize] = root;
            }
        }

        let mut frame_bytes: u64 = 0;
        let mut allocate = |register: u32| {
            let bytes = stored_bytes(w.types[register as usize]);
            let offset = frame_bytes.next_multiple_of(bytes.min(FRAME_ALIGN));
            frame_bytes = offset + bytes;
            offset
        };
        let (mut slots, mut argument_slots) = (BTreeMap::new(), BTreeMap::new());
        for (index, block) in w.blocks.iter().enumerate() {
            let Some(root) = roots[index] else { continue };
            for register in registers_in(&block.text).chain(passed_by(&exits[index])) {
                if homes[register as usize] != root {
                    slots.entry(register).or_insert_with(|| allocate(register));
                }
            }
        }
        let all_roots = (0..roots.len()).map(Label).filter(|&label| roots[label.0] == Some(label));
        for param in all_roots.flat_map(|root| w.params(root)).filter_map(|&p| register_of(p)) {
            argument_slots.insert(param, allocate(param));
        }
        Self { w, name, exits, homes, slots, argument_slots, frame_bytes }
    }

    fn name_of(&self, root: Label) -> String {
        format!("{}.part{}", self.name, root.0)
    }

    fn part(&self, root: Label, members: &[Label]) -> String {
        // The phi nodes' operands, by block. Those of other parts are the ways out of this one.
        let mut incoming = BTreeMap::<Label, Vec<(Label, &[Operand])>>::new();
        for &from in members {
            for &(target, args) in &self.exits[from.0] {
                incoming.entry(target).or_default().push((from, args));
            }
        }
        let mut text = String::from("start:\n");
        self.prologue(&mut text, root);
        for &label in members {
            let _ = writeln!(text, "b{}:", label.0);
            let arrivals = incoming.remove(&label).unwrap_or_default();
            self.phis(&mut text, label, root, &arrivals);
            self.block(&mut text, label, root);
        }
        for (target, arrivals) in incoming {
            let _ = writeln!(text, "b{}:", target.0);
            self.phis(&mut text, target, root, &arrivals);
            for param in self.params(target) {
                self.store(&mut text, param, self.argument_slots[&param], "out");
            }
            if Some(target) != self.w.exit {
                let tail = if root == ENTRY { "" } else { "musttail " };
                let _ = writeln!(text, "  {tail}call void @{}(ptr %frame)", self.name_of(target));
            }
            text += if root == ENTRY { "  br label %end\n" } else { "  ret void\n" };
        }
        text
    }

    /// Where the first part goes on when the last has returned.
    fn epilogue(&self, result: &str) -> String {
        let mut text = String::from("end:\n");
        let Some(exit) = self.w.exit else {
            return text + if result == "void" { "  ret void\n" } else { "  unreachable\n" };
        };
        let load = |param: u32| {
            self.load(&mut text, param, self.argument_slots[&param], "in", "");
            (self.w.types[param as usize], format!("%t{param}.in"))
        };
        let results: Vec<_> = self.params(exit).map(load).collect();
        text + &return_text(&results)
    }

    fn params(&self, label: Label) -> impl Iterator<Item = u32> {
        self.w.params(label).iter().filter_map(|&param| register_of(param))
    }

    fn prologue(&self, text: &mut String, root: Label) {
        if root == ENTRY {
            let bytes = self.frame_bytes.max(1);
            let _ = writeln!(text, "  %frame = alloca [{bytes} x i8], align {FRAME_ALIGN}");
            *text += &self.w.allocas;
            // The function's parameters and its stack slots have no line in any block.
            let lines = self.w.blocks.iter().flat_map(|block| block.text.lines());
            let params = (0..self.w.blocks.len()).flat_map(|index| self.params(Label(index)));
            let in_blocks: BTreeSet<u32> = lines.filter_map(defined_by).chain(params).collect();
            let others = self.slots.keys().filter(|register| !in_blocks.contains(register));
            others.for_each(|&register| self.export(text, register));
        }
        for param in self.params(root) {
            self.load(text, param, self.argument_slots[&param], "in", "");
        }
        let _ = writeln!(text, "  br label {root}");
    }

    fn phis(&self, text: &mut String, label: Label, root: Label, edges: &[(Label, &[Operand])]) {
        for (index, param) in self.params(label).enumerate() {
            let entered = (label == root).then(|| format!("[%t{param}.in, %start]"));
            let passed = edges.iter().map(|&(from, args)| match register_of(args[index]) {
                Some(register) if self.homes[register as usize] != root => {
                    format!("[%t{register}.{}, {from}]", from.0)
                }
                _ => format!("[{}, {from}]", args[index].bare()),
            });
            let operands: Vec<_> = entered.into_iter().chain(passed).collect();
            let ty = self.w.types[param as usize];
            let _ = writeln!(text, "  %t{param} = phi {ty} {}", operands.join(", "));
        }
    }

    fn block(&self, text: &mut String, label: Label, root: Label) {
        self.params(label).for_each(|param| self.export(text, param));
        let is_foreign = |register: u32| self.homes[register as usize] != root;
        let (suffix, mut loaded) = (label.0.to_string(), BTreeSet::new());
        let mut lines = self.w.blocks[label.0].text.lines().peekable();
        while let Some(line) = lines.next() {
            let exits = if lines.peek().is_none() { &self.exits[label.0][..] } else { &[] };
            for register in registers_in(line).chain(passed_by(exits)) {
                if is_foreign(register) && loaded.insert(register) {
                    // Nothing changes the slot while this part runs, so it need never be spilled.
                    let note = ", !invariant.load !{}";
                    self.load(text, register, self.slots[&register], &suffix, note);
                }
            }
            let mut pieces = line.split("%t");
            text.extend(pieces.next());
            for (register, rest) in pieces.map(split_number) {
                let _ = match is_foreign(register) {
                    true => write!(text, "%t{register}.{suffix}{rest}"),
                    false => write!(text, "%t{register}{rest}"),
                };
            }
            text.push('\n');
            if let Some(register) = defined_by(line) {
                self.export(text, register);
            }
        }
    }

    fn export(&self, text: &mut String, register: u32) {
        if let Some(&offset) = self.slots.get(&register) {
            self.store(text, register, offset, "kept");
        }
    }

    fn store(&self, text: &mut String, register: u32, offset: u64, suffix: &str) {
        let (ty, name) = (self.w.types[register as usize], format!("%t{register}.{suffix}"));
        let (stored, place) = (stored_type(ty), place(text, &name, ty, offset));
        let cast = if is_long_mask(ty) { "sext" } else { "bitcast" };
        let _ = writeln!(text, "  {name} = {cast} {ty} %t{register} to {stored}");
        let _ = writeln!(text, "  store {stored} {name}, {place}");
    }

    fn load(&self, text: &mut String, register: u32, offset: u64, suffix: &str, note: &str) {
        let (ty, name) = (self.w.types[register as usize], format!("%t{register}.{suffix}"));
        let (stored, place) = (stored_type(ty), place(text, &name, ty, offset));
        let _ = writeln!(text, "  {name}.bits = load {stored}, {place}{note}");
        let cast = if is_long_mask(ty) { "trunc" } else { "bitcast" };
        let _ = writeln!(text, "  {name} = {cast} {stored} {name}.bits to {ty}");
    }
}

/// Computes a slot's address, and returns it with its alignment.
fn place(text: &mut String, name: &str, ty: Ty, offset: u64) -> String {
    let _ = writeln!(text, "  {name}.at = getelementptr i8, ptr %frame, i64 {offset}");
    format!("ptr {name}.at, align {}", stored_bytes(ty).min(FRAME_ALIGN))
}

/// LLVM 22 selects the wrong bytes by a mask that it makes from an integer of more than 64 bits.
fn is_long_mask(ty: Ty) -> bool {
    ty.elem == Elem::Int(1) && ty.lanes > 64
}

/// A mask is kept as an integer, or a long one as bytes.
fn stored_type(ty: Ty) -> Ty {
    match ty.elem {
        _ if is_long_mask(ty) => ty.with_elem(Elem::Int(8)),
        Elem::Int(1) => Ty::int(ty.lanes),
        _ => ty,
    }
}

fn stored_bytes(ty: Ty) -> u64 {
    let stored = stored_type(ty);
    u64::from(stored.elem_bytes() * stored.lanes).next_power_of_two()
}

fn register_of(operand: Operand) -> Option<u32> {
    match operand.form {
        OperandKind::Register(register) => Some(register),
        _ => None,
    }
}

fn passed_by(exits: &[Exit]) -> impl Iterator<Item = u32> {
    exits.iter().flat_map(|(_, args)| *args).filter_map(|&arg| register_of(arg))
}

fn registers_in(text: &str) -> impl Iterator<Item = u32> {
    text.split("%t").skip(1).map(|piece| split_number(piece).0)
}

fn defined_by(line: &str) -> Option<u32> {
    line.strip_prefix("  %t").map(|rest| split_number(rest).0)
}

fn split_number(text: &str) -> (u32, &str) {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    (digits.parse().expect("only registers begin with %t"), rest)
}
