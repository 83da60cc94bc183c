//! Chooses how many work-items share a SIMD value, and which.

use crate::survey::Survey;
use zeolite_abi::{CpuIsa, CpuTarget, Signature, Variant};
use zeolite_ir::Function;

/// What a kernel that requires no size has, on every processor and in every variant.
const SUB_GROUP_SIZE: u32 = 16;

#[derive(Clone, Copy)]
pub struct Mapping {
    pub sub_group_size: u32,
    /// The sub-group size, unless the kernel cannot tell.
    pub lanes: u32,
    /// A SIMD value stays within one row of the group, so only the first id varies in it.
    /// Otherwise it takes consecutive linear ids.
    pub in_rows: bool,
    pub group_size: Option<[u32; 3]>,
    pub whole_groups: bool,
    /// Spend compile time on a second copy of the code, for SIMD values that need no mask.
    pub tuned: bool,
}

impl Mapping {
    pub fn choose(
        _body: &Function,
        survey: &Survey,
        signature: &Signature,
        target: CpuTarget,
        variant: Variant,
    ) -> Self {
        let sub_group_size = signature.required_sub_group_size.unwrap_or(SUB_GROUP_SIZE);
        let group_size = variant.group_size.or(signature.required_group_size);
        let mut lanes = match target.isa {
            _ if survey.sees_sub_groups => sub_group_size,
            CpuIsa::Avx2 => 16,
            CpuIsa::Avx512 => 16,
        };
        let mut in_rows = true;
        if let Some([x, y, z]) = group_size {
            let whole_rows = x.is_multiple_of(lanes) && variant.whole_groups;
            if survey.sees_sub_groups {
                in_rows = whole_rows
                    || (y, z) == (1, 1)
                    || variant.group_size.is_none() && x.is_multiple_of(lanes);
            } else if x < 5 && y * z > 1 {
                in_rows = false;
            } else {
                lanes = lanes.min(x.next_power_of_two().max(8));
            }
        }
        let (whole_groups, tuned) = (variant.whole_groups, variant.group_size.is_some());
        Self { sub_group_size, lanes, in_rows, group_size, whole_groups, tuned }
    }
}
