//! What compiled code assumes of its launches, and the check that a launch meets it.

use crate::{ImageClass, KnownArguments, LaunchHeader, Signature, Variant};
use serde::{Deserialize, Serialize};

/// Ids and sizes up to this fit an `int`.
pub const ID_LIMIT: u64 = i32::MAX as u64;
/// In an array up to this size, a byte index fits an `int` with room for small displacements.
pub const EXTENT_LIMIT: u64 = (1 << 31) - (1 << 20);

/// The default assumes nothing. No assumption covers a pointer that the kernel finds in memory or
/// in an argument passed by value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assumptions {
    /// Global ids stay below this in each dimension.
    pub id_limit: Option<u64>,
    /// No pointer argument, image or module variable leads to a larger array.
    pub extent_limit: Option<u64>,
    /// The enqueued size of every group.
    pub group_size: Option<[u32; 3]>,
    /// See [`LaunchHeader::has_whole_groups`].
    pub whole_groups: bool,
    /// A group has one row, or each of its rows holds whole sub-groups of this size.
    pub sub_groups_in_rows: Option<u32>,
    /// Every read-only image is of this class.
    pub images: Option<ImageClass>,
    pub arguments: KnownArguments,
}

/// What the driver has found out about the memory behind a launch's pointer arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryFacts {
    /// No pointer argument, image or module variable leads to a larger array.
    pub largest_extent: u64,
    /// Bit `i` is set if argument `i` points into memory that no other pointer argument reaches.
    pub noalias: u64,
    /// The first class that includes every read-only image.
    pub images: ImageClass,
}

impl MemoryFacts {
    /// Of a launch without images.
    pub const UNKNOWN: Self =
        Self { largest_extent: u64::MAX, noalias: 0, images: ImageClass::Plain };
}

impl Assumptions {
    /// All that a variant of this kernel may assume.
    pub fn granted(signature: &Signature, variant: Variant) -> Self {
        Self {
            id_limit: (!variant.huge).then_some(ID_LIMIT),
            extent_limit: (!variant.huge).then_some(EXTENT_LIMIT),
            group_size: variant.group_size.or(signature.required_group_size),
            whole_groups: variant.whole_groups,
            sub_groups_in_rows: None,
            images: Some(variant.images),
            arguments: variant.arguments,
        }
    }

    /// `arguments` is the launch's argument block.
    #[inline]
    pub fn hold_for(&self, header: &LaunchHeader, arguments: &[u8], memory: MemoryFacts) -> bool {
        self.limits_hold_for(header, memory)
            && self.group_size.is_none_or(|size| size == header.group_size)
            && (!self.whole_groups || header.has_whole_groups())
            && self.sub_groups_in_rows.is_none_or(|lanes| header.has_rows_of_sub_groups(lanes))
            && self.images.is_none_or(|class| memory.images <= class)
            && self.arguments.hold_for(arguments, memory.noalias)
    }

    /// If not, the launch needs a [`Variant::huge`].
    #[inline]
    pub fn limits_hold_for(&self, header: &LaunchHeader, memory: MemoryFacts) -> bool {
        self.id_limit.is_none_or(|limit| header.ids_stay_below(limit))
            && self.extent_limit.is_none_or(|limit| memory.largest_extent <= limit)
    }
}
