//! Removes the instructions and block parameters that no effect depends on.

use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// Leaves control flow as it is, so it is safe in lock-step code and keeps loops canonical.
pub fn eliminate_dead_code(f: &mut Function) {
    sweep(f, &Cfg::new(f));
}

pub(crate) fn sweep(f: &mut Function, cfg: &Cfg) {
    let live = mark(f, cfg);
    let is_live = |value: &Value| live[value.index()];
    for &block in &cfg.order {
        f.blocks[block].insts.retain(is_live);
        if block == f.entry() || f.blocks[block].params.iter().all(is_live) {
            continue;
        }
        let mut params = std::mem::take(&mut f.blocks[block].params);
        for &from in cfg.predecessors(block) {
            for edge in
                f.blocks[from].terminator.edges_mut().iter_mut().filter(|e| e.target == block)
            {
                let mut kept = params.iter().map(is_live);
                edge.args.retain(|_| kept.next() == Some(true));
            }
        }
        params.retain(is_live);
        f.blocks[block].params = params;
    }
}

fn mark(f: &Function, cfg: &Cfg) -> Vec<bool> {
    let mut live = vec![false; f.values.len()];
    let mut places = vec![(f.entry(), 0); f.values.len()];
    let mut work = Vec::new();
    let mut need = |value: Value, work: &mut Vec<Value>| {
        if !std::mem::replace(&mut live[value.index()], true) {
            work.push(value);
        }
    };
    for &block in &cfg.order {
        let data = &f.blocks[block];
        for (index, param) in (0u32..).zip(&data.params) {
            places[param.index()] = (block, index);
        }
        let effects = data.insts.iter().filter(|&&inst| f.op(inst).has_effect());
        effects.chain(data.terminator.own_operands()).for_each(|&value| need(value, &mut work));
    }
    while let Some(value) = work.pop() {
        match f.view(value) {
            (Op::Param, _) => {
                let (block, index) = places[value.index()];
                cfg.incoming(f, block)
                    .for_each(|(_, edge)| need(edge.args[index as usize], &mut work));
            }
            (_, args) => args.iter().for_each(|&arg| need(arg, &mut work)),
        }
    }
    live
}
