//! Treats the descriptors of images like arguments that are passed by value.
//!
//! They too can be read on every path and never change. Guards can then be solved for an image's
//! size, and its fields are read again after a barrier instead of being kept.

use zeolite_abi::Signature;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// Leaves alone a descriptor that has any use but loads of its fields.
pub fn read_as_arguments(f: &mut Function, signature: &Signature) {
    let params = f.params().iter().zip(&signature.arguments);
    let images: Vec<Value> = params.filter(|(_, it)| it.is_image()).map(|(&p, _)| p).collect();
    if images.is_empty() {
        return;
    }
    let cfg = Cfg::new(f);
    let image_of = |address: Value| match f.view(address) {
        (Op::PtrAdd, &[base, offset]) if f.as_const(offset).is_some() => base,
        _ => address,
    };
    let mut escaped = EntitySet::new();
    for &block in &cfg.order {
        let is_other_use =
            |&&inst: &&Value| !matches!(f.op(inst), Op::Load(_)) && image_of(inst) == inst;
        let operands =
            f.blocks[block].insts.iter().filter(is_other_use).flat_map(|&inst| f.args(inst));
        escaped
            .extend(operands.copied().chain(f.blocks[block].terminator.operands()).map(image_of));
    }
    let is_field = |&address: &Value| {
        let image = image_of(address);
        images.contains(&image) && !escaped.contains(image)
    };
    let fields: Vec<Value> = images.iter().copied().chain(cfg.insts(f)).filter(is_field).collect();
    fields.into_iter().for_each(|field| f.values[field].ty = Type::Ptr(Space::Argument));
}
