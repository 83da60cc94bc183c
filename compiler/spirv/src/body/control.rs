//! A function's parameters, blocks, phi nodes and branches.

use super::{Body, Local, Operand};
use crate::binary::{Id, Instruction, Operands};
use crate::error::{Result, error, refuse};
use crate::index::{Function, InstructionSet};
use crate::positions::Cursor;
use crate::types::Ty;
use rustc_hash::FxHashMap;
use spirv::{LoopControl, Op};
use zeolite_ir::{Access, Block, Cond, Edge, FloatFlags, Hint, Terminator, Type, Value, Values};

/// A switch tests this many cases in turn, and splits a longer list in two.
const LINEAR_CASES: usize = 3;

/// A block of the module.
#[derive(Default)]
struct SpirvBlock<'m> {
    phis: Vec<Operands<'m>>,
    /// Without the phi nodes.
    instructions: Vec<Instruction<'m>>,
    /// Made when the first edge leads to it.
    start: Option<Block>,
    translated: bool,
}

/// Blocks are translated as edges to them are found. Each thus comes after all its dominators,
/// whatever their order in the module, and unreachable ones are never read.
struct Flow<'m> {
    sources: FxHashMap<Id, SpirvBlock<'m>>,
    /// By phi node and predecessor.
    incoming: FxHashMap<(Id, Id), Id>,
    waiting: Vec<(Id, Block)>,
    entry: Id,
    current: Id,
    cursor: Cursor,
    result: Ty,
    /// Where a result that is in memory goes.
    result_address: Option<Value>,
}

impl<'m> Flow<'m> {
    fn new(mut words: &'m [u32], result: Ty) -> Result<Self> {
        let entry = Instruction::take(&mut words)?.operands.word(0)?;
        let (mut sources, mut incoming) = (FxHashMap::default(), FxHashMap::default());
        let (mut label, mut source) = (entry, SpirvBlock::default());
        while !words.is_empty() {
            let instruction = Instruction::take(&mut words)?;
            let operands = instruction.operands;
            match instruction.op {
                Op::Label => {
                    sources.insert(label, std::mem::take(&mut source));
                    label = operands.word(0)?;
                    if sources.contains_key(&label) {
                        refuse!(Invalid, "%{label} is defined twice");
                    }
                }
                Op::Phi if label == entry => refuse!(Invalid, "the first block has an OpPhi"),
                Op::Phi => {
                    let phi = operands.word(1)?;
                    for &[value, from] in operands.skip(2).0.as_chunks().0 {
                        incoming.insert((phi, from), value);
                    }
                    source.phis.push(operands);
                }
                _ => source.instructions.push(instruction),
            }
        }
        sources.insert(label, source);
        let waiting = Vec::new();
        Ok(Self {
            sources,
            incoming,
            waiting,
            entry,
            current: entry,
            cursor: Cursor::default(),
            result,
            result_address: None,
        })
    }

    fn source(&mut self, label: Id) -> Result<&mut SpirvBlock<'m>> {
        self.sources.get_mut(&label).ok_or_else(|| error!(Invalid, "%{label} is not a block"))
    }
}

impl<'m> Body<'_, 'm> {
    pub fn translate(mut self, id: Id, flags: FloatFlags) -> Result<()> {
        (self.function, self.flags) = (id, flags);
        let function = self.reader.index.function(id)?;
        let mut flow = Flow::new(function.body, self.reader.ty(function.result_type)?)?;
        self.locals.reserve(function.body.len() / 6);
        self.parameters(function, &mut flow)?;
        flow.waiting.push((flow.entry, self.b.block));
        while let Some((label, block)) = flow.waiting.pop() {
            flow.current = label;
            self.b.block = block;
            flow.cursor = Cursor::default();
            self.block(&mut flow).map_err(|error| self.reader.locate(error, id, flow.cursor))?;
        }
        Ok(())
    }

    fn parameters(&mut self, function: &Function, flow: &mut Flow<'m>) -> Result<()> {
        let mut params = Values::from_slice(self.b.f.params()).into_iter();
        for parameter in &function.parameters {
            let ty = self.reader.ty(parameter.ty)?;
            let lanes = params.by_ref().take(ty.lanes.len()).collect();
            self.define(parameter.id, Local::Value(Operand { ty, lanes }))?;
        }
        if flow.result.in_memory {
            flow.result_address = params.next();
        }

        // Producers wrap each kernel in a function that only forwards its arguments.
        let entry = &flow.source(flow.entry)?.instructions;
        let mut effects = entry.iter().filter(|&&i| !self.has_no_effect(i)).map(|i| i.op);
        if (effects.next(), effects.next()) == (Some(Op::FunctionCall), Some(Op::Return)) {
            let ids = function.parameters.iter().map(|parameter| parameter.id);
            self.spare_copies = ids.filter(|&id| self.is_own_copy(id)).collect();
        }
        Ok(())
    }

    fn block(&mut self, flow: &mut Flow<'m>) -> Result<()> {
        let source = flow.source(flow.current)?;
        source.translated = true;
        let start = self.b.block;
        self.move_to(Cursor::default());
        self.phis(&source.phis)?;
        let mut latch_hint = Hint::None;
        for instruction in std::mem::take(&mut source.instructions) {
            let Instruction { op, operands } = instruction;
            let within = |error: crate::Error| error.within(instruction.name());
            let before = self.b.f.values.len();
            let sets = &self.reader.index.sets;
            let is_debug_set = |set| matches!(sets.get(&set), Some(InstructionSet::Ignored));
            if flow.cursor.follow(instruction, is_debug_set) {
                self.move_to(flow.cursor);
            }
            match op {
                Op::LoopMerge => self.b.f.blocks[start].hint = loop_hint(operands.get(2)),
                Op::LoopControlINTEL => latch_hint = loop_hint(operands.get(0)),
                Op::Branch | Op::BranchConditional | Op::Switch => {
                    self.hint_headers(flow, operands, latch_hint);
                    return self.branch(flow, instruction).map_err(within);
                }
                Op::Return | Op::ReturnValue => return self.leave(flow, operands).map_err(within),
                Op::Unreachable => return Ok(()),
                _ => self.instruction(instruction).map_err(within)?,
            }
            self.reader.spend(self.b.f.values.len() - before)?;
        }
        refuse!(Invalid, "block %{} does not end in a branch or a return", flow.current)
    }

    fn move_to(&mut self, cursor: Cursor) {
        if self.reader.options.positions {
            self.b.position = Some(self.reader.position(self.function, cursor));
        }
    }

    fn note_decision(&mut self, value: Value) {
        if self.reader.options.for_checks {
            self.b.inst(zeolite_ir::Op::Decides, Type::Void, &[value]);
        }
    }

    fn phis(&mut self, phis: &[Operands]) -> Result<()> {
        let mut params = self.b.switch_to(self.b.block).into_iter();
        let mut defined = Vec::new();
        for phi in phis {
            let ty = self.reader.ty(phi.word(0)?)?;
            let lanes = params.by_ref().take(ty.lanes.len()).collect();
            defined.push((phi.word(1)?, Operand { ty, lanes }));
        }
        // A value in memory needs bytes of its own. Phi nodes may take each other's values, so all
        // are saved before any is overwritten.
        for _ in ["save", "overwrite"] {
            for (_, Operand { ty, lanes }) in defined.iter_mut().filter(|(_, o)| o.ty.in_memory) {
                lanes[0] = self.load(ty, lanes[0], Access::aligned(1))[0];
            }
        }
        defined.into_iter().try_for_each(|(id, operand)| self.define(id, Local::Value(operand)))
    }

    /// A latch names its loop's header among its targets.
    fn hint_headers(&mut self, flow: &Flow, targets: Operands, hint: Hint) {
        if hint != Hint::None {
            let sources = targets.0.iter().take(3).filter_map(|label| flow.sources.get(label));
            for header in sources.filter(|source| source.translated).filter_map(|s| s.start) {
                self.b.f.blocks[header].hint = hint;
            }
        }
    }

    fn edge(&mut self, flow: &mut Flow<'m>, label: Id) -> Result<Edge> {
        if label == flow.entry {
            refuse!(Invalid, "a branch to the first block");
        }
        let mut args = Values::new();
        for phi in flow.source(label)?.phis.clone() {
            let [ty, id] = phi.first()?;
            let Some(&value) = flow.incoming.get(&(id, flow.current)) else {
                refuse!(Invalid, "OpPhi %{id} has no value for block %{}", flow.current);
            };
            let ty = self.reader.ty(ty)?;
            args.extend(self.operand_as(value, &ty)?);
        }
        let target = match flow.source(label)?.start {
            Some(target) => target,
            None => {
                let types: Vec<Type> = args.iter().map(|&arg| self.b.ty(arg)).collect();
                let target = self.b.f.add_block(&types);
                flow.source(label)?.start = Some(target);
                flow.waiting.push((label, target));
                target
            }
        };
        Ok(Edge { target, args })
    }

    fn branch(&mut self, flow: &mut Flow<'m>, instruction: Instruction) -> Result<()> {
        let operands = instruction.operands;
        let terminator = match instruction.op {
            Op::Branch => Terminator::Jump(self.edge(flow, operands.word(0)?)?),
            Op::BranchConditional => {
                let [condition, if_true, if_false] = operands.first()?;
                let condition = self.scalar_as(condition, Type::Bool)?;
                self.note_decision(condition);
                Terminator::Branch(
                    condition,
                    [self.edge(flow, if_true)?, self.edge(flow, if_false)?],
                )
            }
            _ => return self.switch(flow, operands),
        };
        self.b.terminate(terminator);
        Ok(())
    }

    fn switch(&mut self, flow: &mut Flow<'m>, operands: Operands) -> Result<()> {
        let [selector, default] = operands.first()?;
        let (mask, selector) = (self.operand(selector)?.ty.mask()?, self.scalar(selector)?);
        let ty = self.b.ty(selector);
        if !ty.is_int() {
            refuse!(Invalid, "the selector is not an integer");
        }
        self.note_decision(selector);
        let mut targets = FxHashMap::default();
        let mut target = |body: &mut Self, label| -> Result<Block> {
            if let Some(&block) = targets.get(&label) {
                return Ok(block);
            }
            let edge = body.edge(flow, label)?;
            let mut block = edge.target;
            if !edge.args.is_empty() {
                block = body.b.f.add_block(&[]);
                body.b.f.blocks[block].terminator = Terminator::Jump(edge);
            }
            targets.insert(label, block);
            Ok(block)
        };
        let default = target(self, default)?;
        let wide = ty == Type::I64;
        let mut cases = Vec::new();
        for case in operands.skip(2).0.chunks(2 + usize::from(wide)).map(Operands) {
            let label = case.word(1 + usize::from(wide))?;
            cases.push((case.number(wide)? & mask, target(self, label)?));
        }
        cases.sort_by_key(|&(value, _)| value);
        self.search(selector, &cases, default);
        Ok(())
    }

    fn search(&mut self, selector: Value, cases: &[(u64, Block)], default: Block) {
        if cases.len() > LINEAR_CASES {
            let (low, high) = cases.split_at(cases.len() / 2);
            let halves = [low, high].map(|half| (half, self.b.f.add_block(&[])));
            let is_low = self.b.compare_imm(Cond::ULt, selector, high[0].0);
            self.b.branch(is_low, halves[0].1, halves[1].1);
            for (half, block) in halves {
                self.b.block = block;
                self.search(selector, half, default);
            }
            return;
        }
        for &(value, target) in cases {
            let (found, next) =
                (self.b.compare_imm(Cond::Eq, selector, value), self.b.f.add_block(&[]));
            self.b.branch(found, target, next);
            self.b.block = next;
        }
        self.b.jump(default, &[]);
    }

    fn leave(&mut self, flow: &Flow, operands: Operands) -> Result<()> {
        let mut values = match operands.get(0) {
            Some(value) => self.operand_as(value, &flow.result)?,
            None => self.fit(Values::new(), &flow.result)?,
        };
        if let Some(address) = flow.result_address {
            self.store(&flow.result, address, &values, Access::aligned(1));
            values.clear();
        }
        self.b.ret(&values);
        Ok(())
    }
}

fn loop_hint(control: Option<u32>) -> Hint {
    let control = LoopControl::from_bits_truncate(control.unwrap_or(0));
    if control.contains(LoopControl::DONT_UNROLL) {
        Hint::NoUnroll
    } else if control.contains(LoopControl::UNROLL) {
        Hint::Unroll
    } else {
        Hint::None
    }
}
