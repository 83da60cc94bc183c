//! Copies blocks from one function into another.

use rustc_hash::FxHashMap;
use zeolite_ir::*;

/// Says what the values and the ends of the source become.
pub trait Translation {
    /// What stands for an operand here.
    fn read(&mut self, b: &mut Builder, old: Value) -> Value;

    /// Notes the copy of a parameter or an instruction.
    fn write(&mut self, b: &mut Builder, old: Value, new: Value);

    /// What stands for an instruction that is not to be copied as it is.
    fn replace(&mut self, b: &mut Builder, old: Value) -> Option<Value>;

    /// Ends the copy of a block that has no successor among those copied.
    fn end(&mut self, b: &mut Builder, old: Block);
}

pub fn copy_inst(from: &Function, old: Value, b: &mut Builder, by: &mut impl Translation) -> Value {
    b.position = from.position(old).cloned();
    by.replace(b, old).unwrap_or_else(|| {
        let args = from.args(old).iter().map(|&arg| by.read(b, arg)).collect();
        b.append(Inst { args, ..from.values[old].clone() })
    })
}

/// Continues the builder's block with `blocks`, in which definitions come before their uses.
/// `is_end` tells the blocks whose terminator is the translation's to write.
pub fn copy_blocks(
    from: &Function,
    blocks: &[Block],
    is_end: impl Fn(Block) -> bool,
    b: &mut Builder,
    by: &mut impl Translation,
) {
    let mut edges_into = FxHashMap::<Block, usize>::default();
    for next in
        blocks.iter().filter(|&&block| !is_end(block)).flat_map(|&block| from.successors(block))
    {
        *edges_into.entry(next).or_default() += 1;
    }
    // A block that one edge leads to takes that edge's arguments for its parameters.
    let is_join = |block: Block| edges_into.get(&block).is_some_and(|&count| count > 1);
    let mut passed = FxHashMap::<Block, Values>::default();
    let mut copies = FxHashMap::from_iter([(blocks[0], b.block)]);
    for &block in &blocks[1..] {
        let copy =
            b.f.add_block(&if is_join(block) { from.param_types(block) } else { Vec::new() });
        b.f.blocks[copy].hint = from.blocks[block].hint;
        copies.insert(block, copy);
    }
    for &block in blocks {
        let data = &from.blocks[block];
        if block != blocks[0] {
            let params = b.switch_to(copies[&block]);
            for (&old, new) in data.params.iter().zip(passed.remove(&block).unwrap_or(params)) {
                by.write(b, old, new);
            }
        }
        for &old in &data.insts {
            let new = copy_inst(from, old, b, by);
            by.write(b, old, new);
        }
        if is_end(block) {
            by.end(b, block);
            continue;
        }
        let mut terminator = data.terminator.clone();
        terminator.map_operands(|old| by.read(b, old));
        for edge in terminator.edges_mut() {
            if !is_join(edge.target) {
                passed.insert(edge.target, std::mem::take(&mut edge.args));
            }
            edge.target = copies[&edge.target];
        }
        b.terminate(terminator);
    }
}
