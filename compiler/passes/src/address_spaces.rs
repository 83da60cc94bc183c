//! Gives generic block parameters the one space that their pointers come from.
//!
//! Such a parameter becomes a cast of a specific one. `simplify` then moves the casts outwards
//! through offsets and selections, until they cancel or reach an access.

use crate::edit::retype_param;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::analysis::{Origin, trace_origins};
use zeolite_ir::*;

const GENERIC: Type = Type::Ptr(Space::Generic);

pub fn infer_address_spaces(f: &mut Function) -> bool {
    let cfg = Cfg::new(f);
    let mut params = cfg.order[1..].iter().flat_map(|&block| &f.blocks[block].params);
    if !params.any(|&param| f.ty(param) == GENERIC) {
        return false;
    }
    let origins = trace_origins(f, &cfg, |value| match f.ty(value).space()? {
        // Only a global null pointer has the same bits as a generic one on every device.
        Space::Generic => (f.as_const(value) == Some(0)).then_some(Space::Global),
        space => Some(space),
    });
    let mut changed = false;
    for &block in &cfg.order[1..] {
        for position in 0..f.blocks[block].params.len() {
            let param = f.blocks[block].params[position];
            if let (GENERIC, Origin::One(space)) = (f.ty(param), origins[param])
                && !space.is_read_only()
            {
                let ty = Type::Ptr(space);
                let narrow = |b: &mut Builder, generic| b.cast(CastOp::Space, ty, generic);
                let widen = |specific| Inst::new(Op::Cast(CastOp::Space), GENERIC, &[specific]);
                retype_param(f, &cfg, (block, position), ty, narrow, widen);
                changed = true;
            }
        }
    }
    changed
}
