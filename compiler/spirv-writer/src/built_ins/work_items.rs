//! The functions that tell a work-item where it is.

use super::{Call, Lowered, Rule, gives};
use crate::body::Body;
use crate::types::{Operand, Type};
use spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};

/// The variable, its type, and what the function gives for a dimension that does not exist.
fn variable(name: &str) -> Option<(BuiltIn, Type, u64)> {
    use BuiltIn::*;
    let (triple, mask) = (Type::I64.with_lanes(3), Type::I32.with_lanes(4));
    Some(match name.strip_prefix("get_")? {
        "global_id" => (GlobalInvocationId, triple, 0),
        "local_id" => (LocalInvocationId, triple, 0),
        "group_id" => (WorkgroupId, triple, 0),
        "global_offset" => (GlobalOffset, triple, 0),
        "global_size" => (GlobalSize, triple, 1),
        "local_size" => (WorkgroupSize, triple, 1),
        "enqueued_local_size" => (EnqueuedWorkgroupSize, triple, 1),
        "num_groups" => (NumWorkgroups, triple, 1),
        "global_linear_id" => (GlobalLinearId, Type::I64, 0),
        "local_linear_id" => (LocalInvocationIndex, Type::I64, 0),
        "work_dim" => (WorkDim, Type::I32, 0),
        "sub_group_size" => (SubgroupSize, Type::I32, 0),
        "max_sub_group_size" => (SubgroupMaxSize, Type::I32, 0),
        "num_sub_groups" => (NumSubgroups, Type::I32, 0),
        "enqueued_num_sub_groups" => (NumEnqueuedSubgroups, Type::I32, 0),
        "sub_group_id" => (SubgroupId, Type::I32, 0),
        "sub_group_local_id" => (SubgroupLocalInvocationId, Type::I32, 0),
        "sub_group_eq_mask" => (SubgroupEqMask, mask, 0),
        "sub_group_ge_mask" => (SubgroupGeMask, mask, 0),
        "sub_group_gt_mask" => (SubgroupGtMask, mask, 0),
        "sub_group_le_mask" => (SubgroupLeMask, mask, 0),
        "sub_group_lt_mask" => (SubgroupLtMask, mask, 0),
        _ => return None,
    })
}

pub(super) fn rule(name: &str) -> Option<Rule> {
    variable(name).map(|_| read as Rule)
}

fn read(body: &mut Body, call: &Call) -> Lowered {
    let Some((built_in, ty, beyond)) = variable(call.name) else { return Ok(None) };
    if !call.takes(if ty.lanes() == 3 { "u" } else { "" }) {
        return Ok(None);
    }
    let (value, beyond) = (body.input(built_in, ty), body.number(Type::I64, beyond));
    gives(match (call.args.first(), call.known(0)) {
        (None, _) => value,
        (_, Some(axis @ 0..3)) => body.lane(value, axis as u32),
        (_, Some(_)) => beyond,
        (Some(&axis), None) => (0..3).fold(beyond, |other, lane| {
            let (here, own) =
                (body.test_imm(Op::IEqual, axis, lane.into()), body.lane(value, lane));
            body.choose(here, own, other)
        }),
    })
}

impl Body<'_, '_> {
    /// Reads a built-in variable.
    pub fn input(&mut self, built_in: BuiltIn, ty: Type) -> Operand {
        let module = &mut self.writer.module;
        let variable = *self.writer.inputs.entry(built_in).or_insert_with(|| {
            let variable = module.variable(StorageClass::Input, ty, None);
            module.decorate(variable.id, Decoration::BuiltIn, &[built_in as u32]);
            module.decorate(variable.id, Decoration::Constant, &[]);
            module.inputs.push(variable.id);
            if ty.lanes() == 4 {
                module.require(Capability::GroupNonUniformBallot);
            }
            variable
        });
        self.emit(Op::Load, ty, &[variable.id])
    }
}
