//! What the optimiser hands to a back end.

use zeolite_ir::*;

/// A kernel as a back end gets it. Each function is as [`optimize`](crate::optimize) leaves it.
///
/// A callee has no convergent operation, wait, built-in, module variable or `Stop`, and all its
/// results return in one block.
pub struct OptimizedKernel {
    /// The kernel's own comes first, and callers come before their callees. Calls index this table.
    pub functions: PrimaryMap<Func, FuncData>,
}

impl OptimizedKernel {
    pub fn body(&self) -> &Function {
        &self.functions[Func::new(0)].body
    }

    pub fn body_mut(&mut self) -> &mut Function {
        &mut self.functions[Func::new(0)].body
    }

    /// Leaves an empty function in its place.
    pub fn take_body(&mut self) -> Function {
        std::mem::replace(self.body_mut(), Function::new(&[], &[]))
    }

    pub fn callees(&self) -> impl Iterator<Item = (Func, &FuncData)> {
        self.functions.iter().skip(1)
    }

    pub fn callees_mut(&mut self) -> impl Iterator<Item = (Func, &mut FuncData)> {
        self.functions.iter_mut().skip(1)
    }

    /// The bytes of all slots together, which bounds what any chain of calls needs.
    pub fn private_bytes(&self) -> u64 {
        let slots = self.functions.values().flat_map(|data| data.body.slots.values());
        slots.fold(0, |sum, slot| sum.saturating_add(slot.size))
    }

    /// Adds the functions to a module, and returns the kernel's.
    pub fn add_to(self, module: &mut Module) -> Func {
        let first = module.functions.len();
        for (_, mut data) in self.functions {
            for inst in data.body.values.values_mut() {
                if let Op::Call(callee, _) = &mut inst.op {
                    *callee = Func::new(first + callee.index());
                }
            }
            module.functions.push(data);
        }
        Func::new(first)
    }
}

/// A name for a callee that is unique in its kernel, and that every assembler takes.
pub fn symbol(func: Func, name: &str) -> String {
    const MAX_NAME_BYTES: usize = 100;
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    format!("{func}_{}", name.chars().take(MAX_NAME_BYTES).map(plain).collect::<String>())
}
