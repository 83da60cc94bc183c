//! OpenCL C's work-item functions and collectives, which icx leaves as imports in OpenMP's kernels.

use super::{Body, Expression};
use crate::error::Result;
use smallvec::smallvec;
use spirv::BuiltIn;
use zeolite_ir::{BinOp, Cond, Scan, Scope, Type, Values};

/// The variable, and what the function gives for a dimension that does not exist, if it takes one.
fn variable(name: &str) -> Option<(BuiltIn, Option<u64>)> {
    use BuiltIn::*;
    Some(match name.strip_prefix("get_")? {
        "global_id" => (GlobalInvocationId, Some(0)),
        "local_id" => (LocalInvocationId, Some(0)),
        "group_id" => (WorkgroupId, Some(0)),
        "global_offset" => (GlobalOffset, Some(0)),
        "global_size" => (GlobalSize, Some(1)),
        "local_size" => (WorkgroupSize, Some(1)),
        "enqueued_local_size" => (EnqueuedWorkgroupSize, Some(1)),
        "num_groups" => (NumWorkgroups, Some(1)),
        "global_linear_id" => (GlobalLinearId, None),
        "local_linear_id" => (LocalInvocationIndex, None),
        "work_dim" => (WorkDim, None),
        "sub_group_size" => (SubgroupSize, None),
        "max_sub_group_size" => (SubgroupMaxSize, None),
        "num_sub_groups" => (NumSubgroups, None),
        "enqueued_num_sub_groups" => (NumEnqueuedSubgroups, None),
        "sub_group_id" => (SubgroupId, None),
        "sub_group_local_id" => (SubgroupLocalInvocationId, None),
        "sub_group_eq_mask" => (SubgroupEqMask, None),
        "sub_group_ge_mask" => (SubgroupGeMask, None),
        "sub_group_gt_mask" => (SubgroupGtMask, None),
        "sub_group_le_mask" => (SubgroupLeMask, None),
        "sub_group_lt_mask" => (SubgroupLtMask, None),
        _ => return None,
    })
}

/// `code` is the mangled type of the one parameter.
fn collective(name: &str, code: &str) -> Option<(Scope, Scan, BinOp)> {
    use BinOp::*;
    let sub_group = || Some((Scope::SubGroup, name.strip_prefix("sub_group_")?));
    let group = name.strip_prefix("work_group_").map(|rest| (Scope::Group, rest));
    let (scope, rest) = group.or_else(sub_group)?;
    let (scan, operation) = match rest.rsplit_once('_') {
        None if (rest, code) == ("all", "i") => return Some((scope, Scan::Reduce, And)),
        None if (rest, code) == ("any", "i") => return Some((scope, Scan::Reduce, Or)),
        Some(("reduce", operation)) => (Scan::Reduce, operation),
        Some(("scan_inclusive", operation)) => (Scan::Inclusive, operation),
        Some(("scan_exclusive", operation)) => (Scan::Exclusive, operation),
        _ => return None,
    };
    let choices = match code {
        "c" | "a" | "s" | "i" | "l" => [Add, SMin, SMax],
        "h" | "t" | "j" | "m" => [Add, UMin, UMax],
        "Dh" | "f" | "d" => [FAdd, FMin, FMax],
        _ => return None,
    };
    let position = ["add", "min", "max"].iter().position(|&known| known == operation)?;
    Some((scope, scan, choices[position]))
}

impl Body<'_, '_> {
    /// `None` unless both the name and the mangled parameters are a built-in's.
    pub(super) fn work_item_function(
        &mut self,
        name: &str,
        codes: &str,
        e: &Expression,
    ) -> Result<Option<Values>> {
        if let Some((scope, scan, op)) = collective(name, codes) {
            let ty = match op {
                BinOp::And | BinOp::Or => Type::Bool,
                _ if op.is_float() => e.ty.float()?,
                _ => e.ty.int()?,
            };
            let value = self.scalar_as(e.arg(0)?, ty)?;
            return Ok(Some(smallvec![self.combine(scope, scan, op, value)]));
        }
        Ok(match (variable(name), codes) {
            (Some((builtin, None)), "v") => Some(self.components(builtin)?),
            (Some((builtin, Some(beyond))), "j") => {
                let (components, dimension) =
                    (self.components(builtin)?, self.scalar_as(e.arg(0)?, Type::I32)?);
                let exists = self.b.compare_imm(Cond::ULt, dimension, 3);
                let (component, beyond) = (self.pick(&components, dimension), self.b.i64(beyond));
                Some(smallvec![self.b.select(exists, component, beyond)])
            }
            _ => None,
        })
    }
}
