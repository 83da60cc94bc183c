//! The forms in which one kernel may be compiled.

use crate::LaunchHeader;
use serde::{Deserialize, Serialize};

/// What a kernel's code may assume, and how hard it is optimised. The default is the general code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    /// The enqueued size of every group.
    pub group_size: Option<[u32; 3]>,
    /// See [`LaunchHeader::has_whole_groups`].
    pub whole_groups: bool,
    /// Ids and arrays may be of any size.
    pub huge: bool,
    pub images: crate::ImageClass,
    pub arguments: crate::KnownArguments,
    /// Speed counts for more than compile time. This changes no result.
    pub tuned: bool,
}

impl Variant {
    /// The fastest code for groups like this launch's, with any arguments.
    pub fn tuned_for(launch: &LaunchHeader) -> Self {
        Self {
            group_size: Some(launch.group_size),
            whole_groups: launch.has_whole_groups(),
            tuned: true,
            ..Self::default()
        }
    }
}
