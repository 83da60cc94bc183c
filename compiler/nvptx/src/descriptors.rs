//! Reads images' descriptors from their copies among the kernel's parameters, which an instruction
//! can take as an operand. Callees, and images that are chosen at run time, read the originals.

use zeolite_abi::Signature;
use zeolite_ir::{Function, Op, Space, Type};

/// Adds a parameter for each of [`Signature::descriptor_copies`].
pub fn read_from_arguments(f: &mut Function, signature: &Signature) {
    let mut copies = Vec::new();
    for (index, _) in signature.descriptor_copies() {
        copies.push((f.params()[index], f.add_param(f.entry(), Type::Ptr(Space::Argument))));
    }
    if copies.is_empty() {
        return;
    }
    let is_load = |f: &Function, inst| matches!(f.op(inst), Op::Load(_));
    zeolite_passes::expand_each(f, is_load, |b, load| {
        let (image, steps) = b.f.pointer_steps(load.args[0]);
        let address = match copies.iter().find(|(original, _)| *original == image) {
            Some(&(_, copy)) => steps.into_iter().fold(copy, |at, step| b.ptr_add(at, step)),
            None => load.args[0],
        };
        Some(b.inst(load.op, load.ty, &[address]))
    });
    zeolite_passes::eliminate_dead_code(f);
}
