//! Where a work-item stands in its launch.

use zeolite_abi::LaunchHeader;
use zeolite_ir::Builtin;

/// A launch with no offset, of as many dimensions as `global_size` has.
pub fn launch_header(global_size: &[u64], group_size: &[u32]) -> LaunchHeader {
    let dimensions = global_size.len() as u32;
    let global_size = [0, 1, 2].map(|d| global_size.get(d).copied().unwrap_or(1));
    let group_size = [0, 1, 2].map(|d| group_size.get(d).copied().unwrap_or(1));
    let group_count = [0, 1, 2].map(|d| global_size[d].div_ceil(group_size[d].into()));
    LaunchHeader { global_size, group_size, group_count, dimensions, ..LaunchHeader::default() }
}

fn coordinates(linear: u64, [x, y, _]: [u64; 3]) -> [u64; 3] {
    [linear % x, linear / x % y, linear / x / y]
}

pub struct Group {
    header: LaunchHeader,
    pub id: [u64; 3],
    size: [u64; 3],
    pub sub_group_size: u64,
}

impl Group {
    pub fn new(header: LaunchHeader, number: u64, sub_group_size: u32) -> Self {
        let id = coordinates(number, header.group_count);
        let full = header.group_size.map(u64::from);
        let size = [0, 1, 2].map(|d| full[d].min(header.global_size[d] - id[d] * full[d]));
        Self { header, id, size, sub_group_size: sub_group_size.into() }
    }

    pub fn items(&self) -> u64 {
        self.size.iter().product()
    }

    /// `item` is a linear local id.
    pub fn builtin(&self, builtin: Builtin, item: u64) -> u64 {
        let (header, width) = (&self.header, self.sub_group_size);
        let local = coordinates(item, self.size);
        match builtin {
            Builtin::GlobalId(d) => {
                let d = usize::from(d);
                let first = self.id[d] * u64::from(header.group_size[d]);
                header.global_offset[d].wrapping_add(first + local[d])
            }
            Builtin::LocalId(d) => local[usize::from(d)],
            Builtin::GroupId(d) => self.id[usize::from(d)],
            Builtin::GlobalSize(d) => header.global_size[usize::from(d)],
            Builtin::GlobalOffset(d) => header.global_offset[usize::from(d)],
            Builtin::GroupSize(d) => self.size[usize::from(d)],
            Builtin::EnqueuedGroupSize(d) => header.group_size[usize::from(d)].into(),
            Builtin::GroupCount(d) => header.group_count[usize::from(d)],
            Builtin::Dimensions => header.dimensions.into(),
            Builtin::SubGroupId => item / width,
            Builtin::SubGroupLocalId => item % width,
            Builtin::SubGroupSize => width.min(self.items() - item / width * width),
            Builtin::SubGroupMaxSize => width,
            Builtin::SubGroupCount => self.items().div_ceil(width),
            Builtin::PrintBuffer => header.print_buffer,
        }
    }
}
