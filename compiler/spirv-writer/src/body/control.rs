//! A function's blocks, phi nodes and branches.

use super::Body;
use crate::mangling::source_name;
use crate::module::{Id, Section};
use crate::types::{Operand, Type, Value};
use crate::writer::Signature;
use crate::{Result, refuse};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{LoopControl, Op};
use zeolite_llvm::bitcode::{self as llvm, Block, Opcode, TypeKind};

/// SPIR-V's limit on one `OpSwitch`.
const MAX_CASES: usize = 16_383;

struct Flow<'m> {
    /// The reachable blocks, each after its dominators.
    order: Vec<Block<'m>>,
    targets: FxHashMap<Block<'m>, Target<'m>>,
    /// By phi node and predecessor.
    incoming: FxHashMap<(llvm::Value<'m>, Block<'m>), llvm::Value<'m>>,
    /// Blocks that only the loops' `OpLoopMerge` name.
    merges: Vec<Id>,
    has_loops: bool,
}

#[derive(Default)]
struct Target<'m> {
    label: Id,
    phis: Vec<(llvm::Value<'m>, Value)>,
    /// For each block that branches here: its label, and what it gives the phi nodes.
    edges: Vec<(Id, Vec<Id>)>,
    /// Where in the code the phi nodes go.
    position: usize,
    /// If it heads a loop with a hint: that, and the label of the block that branches back.
    hint: Option<(LoopControl, Id)>,
}

fn reverse_postorder(entry: Block) -> Vec<Block> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::from_iter([entry]));
    let mut path = vec![(entry, entry.successors())];
    while let Some((block, successors)) = path.last_mut() {
        match successors.next_back() {
            Some(next) if seen.insert(next) => path.push((next, next.successors())),
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

impl<'m> Body<'_, 'm> {
    /// Adds the function's blocks to `output`.
    pub fn translate(
        mut self,
        function: llvm::Value<'m>,
        entry: Block<'m>,
        signature: &Signature,
        parameters: Vec<Value>,
        output: &mut Section,
    ) -> Result<()> {
        self.name = source_name(function.name());
        let mut flow = self.plan(entry)?;
        self.values.extend(function.parameters().zip(parameters));
        for index in 0..flow.order.len() {
            self.block(&mut flow, index, signature)?;
        }
        for label in std::mem::take(&mut flow.merges) {
            self.start_block(label);
            self.code.put(Op::Unreachable, &[]);
        }

        let mut copied = 0;
        for block in &flow.order {
            let Target { phis, edges, position, .. } = &flow.targets[block];
            output.0.extend(&self.code.0[copied..*position]);
            copied = *position;
            output.0.append(&mut self.variables.0);
            for (index, phi) in phis.iter().flat_map(|(_, value)| value.leaves()).enumerate() {
                let pairs: Vec<Id> =
                    edges.iter().flat_map(|(from, ids)| [ids[index], *from]).collect();
                output.put(Op::Phi, &[&[self.module().value_type_id(phi.ty), phi.id], &pairs]);
            }
        }
        output.0.extend(&self.code.0[copied..]);
        Ok(())
    }

    fn plan(&mut self, entry: Block<'m>) -> Result<Flow<'m>> {
        let order = reverse_postorder(entry);
        let (mut targets, mut incoming) = (FxHashMap::default(), FxHashMap::default());
        let mut has_loops = false;
        for &block in &order {
            let mut target = Target { label: self.module().new_id(), ..Target::default() };
            for phi in block.instructions().take_while(|inst| inst.opcode() == Opcode::Phi) {
                let shape = self.module().shape(phi.ty())?;
                let value = shape.map(&mut |leaf| Operand { id: self.module().new_id(), ..leaf });
                self.values.insert(phi, value.clone());
                target.phis.push((phi, value));
                incoming.extend(phi.incoming().map(|(from, value)| ((phi, from), value)));
            }
            let latch = target.label;
            targets.insert(block, target);
            // In this order, only a branch back to a loop's header leads to a known block.
            if let Some(header) = block.successors().find(|next| targets.contains_key(next)) {
                has_loops = true;
                if let Some(control) = self.loop_hint(block.terminator()) {
                    targets.entry(header).or_default().hint = Some((control, latch));
                }
            }
        }
        Ok(Flow { order, targets, incoming, merges: Vec::new(), has_loops })
    }

    fn loop_hint(&self, branch: llvm::Value<'m>) -> Option<LoopControl> {
        self.writer.source.attached(branch, "llvm.loop")?.items().skip(1).find_map(|property| {
            let mut items = property.items();
            match (items.next()?.text(), items.next().and_then(llvm::Value::bits)) {
                (b"llvm.loop.unroll.disable", _) | (b"llvm.loop.unroll.count", Some(1)) => {
                    Some(LoopControl::DONT_UNROLL)
                }
                (name, _) => name.starts_with(b"llvm.loop.unroll.").then_some(LoopControl::UNROLL),
            }
        })
    }

    fn block(&mut self, flow: &mut Flow<'m>, index: usize, signature: &Signature) -> Result<()> {
        let block = flow.order[index];
        let target = flow.targets.get_mut(&block).expect("it is in the order");
        self.start_block(target.label);
        (target.position, self.trapped) = (self.code.0.len(), false);
        if let Some((control, latch)) = target.hint {
            // A kernel's control flow need not be structured, so any block may be the merge block.
            let [merge, rest] = self.new_labels();
            self.code.put(Op::LoopMerge, &[&[merge, latch, control.bits()]]);
            self.code.put(Op::Branch, &[&[rest]]);
            self.start_block(rest);
            flow.merges.push(merge);
        }
        for inst in block.instructions().skip(target.phis.len()) {
            self.writer.position = inst.position().or(self.writer.position);
            match inst.opcode() {
                Opcode::Br => self.branch(flow, block)?,
                Opcode::Switch => self.switch(flow, block)?,
                Opcode::Ret => {
                    let value =
                        inst.operands().next().map(|value| self.value(value)).transpose()?;
                    self.leave(signature, &value.unwrap_or(Value::NONE));
                }
                // Another driver goes on after the report, and would drop it before `unreachable`.
                Opcode::Unreachable if self.trapped => {
                    let value = signature.result.map(&mut |leaf| self.module().undefined(leaf.ty));
                    self.leave(signature, &value);
                }
                Opcode::Unreachable => self.statement(Op::Unreachable, &[]),
                // In a loop it would need new memory for each trip.
                Opcode::Alloca if index > 0 && flow.has_loops => {
                    refuse!(
                        "'__builtin_alloca' must come before the branches of a function with loops"
                    )
                }
                Opcode::IndirectBr => refuse!("'goto' through an address is not supported"),
                Opcode::CallBr => refuse!("'asm goto' is not supported"),
                _ => match self.instruction(inst)? {
                    Value::Parts(none) if none.is_empty() && inst.ty().kind() == TypeKind::Void => {
                    }
                    value => drop(self.values.insert(inst, value)),
                },
            }
        }
        Ok(())
    }

    fn leave(&mut self, signature: &Signature, value: &Value) {
        let ids: Vec<Id> =
            self.conform(value, &signature.result).leaves().iter().map(|x| x.id).collect();
        match ids[..] {
            [] => self.statement(Op::Return, &[]),
            [only] => self.statement(Op::ReturnValue, &[only]),
            _ => {
                let whole = self.emit(Op::CompositeConstruct, signature.result_type, &ids);
                self.statement(Op::ReturnValue, &[whole.id]);
            }
        }
    }

    /// Gives the phi nodes of `to` their values for a branch that ends this block. Returns its
    /// label.
    fn edge(&mut self, flow: &mut Flow<'m>, from: Block<'m>, to: Block<'m>) -> Result<Id> {
        let target = flow.targets.get_mut(&to).expect("a successor is reachable");
        if !target.phis.is_empty() && target.edges.last().is_none_or(|edge| edge.0 != self.label) {
            let mut ids = Vec::new();
            for (phi, shape) in &target.phis {
                let value = self.value(flow.incoming[&(*phi, from)])?;
                ids.extend(self.conform(&value, shape).leaves().iter().map(|leaf| leaf.id));
            }
            target.edges.push((self.label, ids));
            if 2 * target.edges.len() > crate::writer::MAX_OPERANDS {
                refuse!("too many branches lead to one statement");
            }
        }
        Ok(target.label)
    }

    fn branch(&mut self, flow: &mut Flow<'m>, block: Block<'m>) -> Result<()> {
        let inst = block.terminator();
        let is_conditional = inst.operand_count() > 1;
        let condition = is_conditional.then(|| self.operand(inst.operand(0))).transpose()?;
        let labels = block.successors().map(|to| self.edge(flow, block, to));
        match (condition, &labels.collect::<Result<Vec<_>>>()?[..]) {
            (Some(condition), &[a, b]) if a != b => {
                self.statement(Op::BranchConditional, &[condition.id, a, b]);
            }
            (_, labels) => self.statement(Op::Branch, &labels[..1]),
        }
        Ok(())
    }

    /// A long switch becomes a chain of shorter ones, and one on a wide integer a chain of tests.
    fn switch(&mut self, flow: &mut Flow<'m>, block: Block<'m>) -> Result<()> {
        let inst = block.terminator();
        let selector = self.typed(inst.operand(0))?;
        let selector = self.int(&selector);
        let cases: Vec<_> = inst.cases().collect();
        let default = block.successors().next().expect("a switch has a default");
        let mut links = cases.chunks(if selector.is_wide() { 1 } else { MAX_CASES }).peekable();
        loop {
            let (link, is_last) = (links.next().unwrap_or_default(), links.peek().is_none());
            let rest =
                if is_last { self.edge(flow, block, default)? } else { self.module().new_id() };
            let mut words = vec![selector.limbs[0].id, rest];
            for &(case, to) in link {
                let bits = case.bits().unwrap_or(1);
                if selector.is_wide() {
                    let case = self.typed(case)?;
                    let case = self.int(&case);
                    let found = self.compare(llvm::IntPredicate::Eq, &selector, &case);
                    words[0] = self.truth_as(found, Type::I64, 1).id;
                }
                words.push(bits as u32);
                words.extend((selector.bits > 32).then_some((bits >> 32) as u32));
                words.push(self.edge(flow, block, to)?);
            }
            self.statement(Op::Switch, &words);
            if is_last {
                return Ok(());
            }
            self.start_block(rest);
        }
    }
}
