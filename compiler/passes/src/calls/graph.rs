//! Which functions the kernels of a module reach, and who calls whom.

use zeolite_ir::*;

/// It may list calls that are garbage, since it does not follow the control flow.
pub struct CallGraph {
    pub reached: Vec<Func>,
    /// Once for each call site, as are `callers`.
    pub callees: SecondaryMap<Func, Vec<Func>>,
    pub callers: SecondaryMap<Func, Vec<Func>>,
}

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let (callees, callers) = (SecondaryMap::new(), SecondaryMap::new());
        let mut graph = Self { reached: Vec::new(), callees, callers };
        let mut work: Vec<Func> = module.kernels.iter().map(|kernel| kernel.function).collect();
        let mut seen = EntitySet::new();
        while let Some(func) = work.pop() {
            if !seen.insert(func) {
                continue;
            }
            graph.reached.push(func);
            for inst in module.functions[func].body.values.values() {
                if let Op::Call(callee, _) = inst.op {
                    graph.callees[func].push(callee);
                    graph.callers[callee].push(func);
                    work.push(callee);
                }
            }
        }
        graph
    }
}
