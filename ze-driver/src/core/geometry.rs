//! The shape of a launch.

use super::{Error, Result};
use zeolite_abi::LaunchHeader;

/// Larger groups gain nothing on any of our devices.
const PREFERRED_GROUP_SIZE: u32 = 256;
/// How many groups each compute unit should get, so that all finish at about the same time.
const GROUPS_PER_UNIT: u64 = 4;

/// A grid of work-items. Its group size need not divide it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub dimensions: u32,
    pub size: [u64; 3],
    pub offset: [u64; 3],
}

impl Range {
    pub(super) fn of_groups(counts: [u32; 3], group_size: [u32; 3], offset: [u64; 3]) -> Self {
        let size = [0, 1, 2].map(|d| u64::from(counts[d]) * u64::from(group_size[d]));
        // Level Zero does not say, so the last dimension in use counts.
        let dimensions =
            (1..3).rfind(|&d| size[d] > 1 || offset[d] != 0).map_or(1, |d| d as u32 + 1);
        Self { dimensions, size, offset }
    }

    /// `None` if the range is empty.
    pub(super) fn header(
        &self,
        group_size: [u32; 3],
        variables: u64,
    ) -> Result<Option<LaunchHeader>> {
        if self.size.contains(&0) {
            return Ok(None);
        }
        let items = self.size.iter().try_fold(1u64, |items, &size| items.checked_mul(size));
        if items.is_none() || (0..3).any(|d| self.offset[d].checked_add(self.size[d] - 1).is_none())
        {
            return Err(Error::GridSize);
        }
        Ok(Some(LaunchHeader {
            global_size: self.size,
            global_offset: self.offset,
            group_count: [0, 1, 2].map(|d| self.size[d].div_ceil(group_size[d].into())),
            group_size,
            dimensions: self.dimensions,
            variables,
            print_buffer: 0,
        }))
    }
}

/// A group size that divides `size`: whole sub-groups where possible, and small enough to leave
/// work for every compute unit.
pub(super) fn choose_group_size(size: [u64; 3], max: u32, sub_group: u32, units: u32) -> [u32; 3] {
    let items = size.iter().fold(1u64, |items, &size| items.saturating_mul(size));
    let share = items / (u64::from(units.max(1)) * GROUPS_PER_UNIT);
    let sub_group = u64::from(sub_group.max(1));
    let mut room = share.max(2 * sub_group).min(PREFERRED_GROUP_SIZE.min(max).into());
    size.map(|size| {
        let most = room.min(size);
        let divides = |candidate: &u64| size.is_multiple_of(*candidate);
        let whole = (1..=most / sub_group).rev().map(|count| count * sub_group).find(divides);
        let chosen = whole.or_else(|| (1..=most).rev().find(divides)).unwrap_or(1);
        room /= chosen;
        chosen as u32
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chosen_groups_divide_the_grid_and_fit() {
        for x in 1..600 {
            for (y, z, max) in [(1, 1, 4096), (7, 3, 64), (1024, 1, 1), (1 << 33, 2, 1024)] {
                let group = choose_group_size([x, y, z], max, 16, 8);
                assert!(group.iter().product::<u32>() <= max);
                assert!([x, y, z].iter().zip(group).all(|(size, g)| size.is_multiple_of(g.into())));
            }
        }
    }

    #[test]
    fn whole_sub_groups_are_preferred() {
        assert_eq!(choose_group_size([1_000_000, 1, 1], 4096, 16, 8), [160, 1, 1]);
    }
}
