//! Sub-groups that follow the rows of a group; see [`zeolite_settings::Settings::sub_group_size_for`].

use std::borrow::Cow;
use zeolite_abi::{Signature, Variant};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::{Builtin, Function, Op, Scope};

/// No group whose rows are multiples of this gets a size of its own.
const WIDEST: u32 = 32;

/// The signature, with the sub-group size that the variant's groups call for.
pub(crate) fn signature_for(signature: &Signature, variant: Variant) -> Cow<'_, Signature> {
    let group = variant.group_size.or(signature.required_group_size);
    match group.and_then(|group| zeolite_settings::get().sub_group_size_for(group)) {
        size @ Some(_) if signature.required_sub_group_size.is_none() => {
            Cow::Owned(Signature { required_sub_group_size: size, ..signature.clone() })
        }
        _ => Cow::Borrowed(signature),
    }
}

/// The [`zeolite_abi::Assumptions::sub_groups_in_rows`] that sends such groups to their own code.
pub(crate) fn assumption(signature: &Signature, variant: Variant, body: &Function) -> Option<u32> {
    let is_open = signature.required_sub_group_size.is_none()
        && variant.group_size.or(signature.required_group_size).is_none();
    let applies = zeolite_settings::get().as_intel && is_open;
    (applies && Cfg::new(body).insts(body).any(|inst| sees_sub_groups(body.op(inst))))
        .then_some(WIDEST)
}

fn sees_sub_groups(op: Op) -> bool {
    use Builtin::*;
    matches!(op, Op::Shuffle | Op::Ballot | Op::Barrier(Scope::SubGroup))
        || matches!(op, Op::Collective(Scope::SubGroup, ..))
        || matches!(
            op,
            Op::Builtin(
                SubGroupId | SubGroupLocalId | SubGroupSize | SubGroupMaxSize | SubGroupCount
            )
        )
}
