//! Cuts a grid into groups anew, for kernels that cannot tell.
//!
//! Groups that suit a GPU are small, and often leave SIMD lanes empty. The processor wants long
//! rows, in tiles that stay in its caches, and only enough groups to keep its threads even.

use zeolite_abi::{CpuTile, LaunchHeader};

/// Enough groups per thread that the last to finish does not hold the others up for long.
const GROUPS_PER_THREAD: u64 = 32;
/// The rows of a block, where the grid has that many. A column of them fills a cache line.
const TILE_ROWS: u64 = 16;

pub struct Preference {
    pub lanes: u32,
    pub max_items: u32,
    pub tile: CpuTile,
    /// Zero for a launch that one thread runs.
    pub threads: usize,
}

pub fn recut(header: &LaunchHeader, preference: Preference) -> LaunchHeader {
    let turn = |[x, y, z]: [u64; 3]| {
        if preference.tile == CpuTile::Columns { [y, x, z] } else { [x, y, z] }
    };
    let [width, height, depth] = turn(header.global_size);
    let (lanes, max_items) = (u64::from(preference.lanes), u64::from(preference.max_items));
    let slots =
        width.div_ceil(lanes).saturating_mul(lanes).saturating_mul(height).saturating_mul(depth);
    let share = slots.checked_div(preference.threads as u64 * GROUPS_PER_THREAD).unwrap_or(slots);
    // Powers of two, so that grids of many sizes share specialised code.
    let items: u64 = 1 << share.max(lanes).min(max_items).ilog2();

    let rows = if preference.tile == CpuTile::Rows { 1 } else { height.min(TILE_ROWS) };
    let x = ((items / rows).next_multiple_of(lanes).max(lanes)).min(items / lanes * lanes);
    // Work-items that are too few to give each thread a vector may each be long.
    let threads_per_row = (preference.threads as u64).div_ceil(height.saturating_mul(depth));
    let is_sparse = width < threads_per_row * lanes;
    let x = if is_sparse { x.min(1 << (width / threads_per_row).max(1).ilog2()) } else { x };
    let x = x.clamp(1, width);
    let y = (items / x.next_multiple_of(lanes)).clamp(1, height);
    let z = (items / (x.next_multiple_of(lanes) * y)).clamp(1, depth);
    LaunchHeader {
        group_size: turn([x, y, z]).map(|size| size as u32),
        group_count: turn([width.div_ceil(x), height.div_ceil(y), depth.div_ceil(z)]),
        ..*header
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_work_items_are_spread_over_the_threads() {
        for (width, threads, groups) in [(4, 2, 2), (2, 8, 2), (16, 4, 4), (64, 2, 4), (4, 0, 1)] {
            let header = LaunchHeader { global_size: [width, 1, 1], ..Default::default() };
            let cut = recut(
                &header,
                Preference { lanes: 16, max_items: 4096, tile: CpuTile::Block, threads },
            );
            assert_eq!(cut.group_count, [groups, 1, 1], "{width} work-items on {threads} threads");
        }
    }

    #[test]
    fn every_cut_covers_the_grid_within_the_limit() {
        let sizes = [1, 3, 16, 17, 100, 1000, 4097, 1 << 20];
        for (width, height) in sizes.iter().flat_map(|&w| sizes.map(|h| (w, h))) {
            for (depth, lanes, threads, tile) in [
                (1, 8, 0, CpuTile::Block),
                (5, 16, 2, CpuTile::Rows),
                (300, 32, 64, CpuTile::Block),
            ] {
                let header =
                    LaunchHeader { global_size: [width, height, depth], ..Default::default() };
                let cut = recut(&header, Preference { lanes, max_items: 4096, tile, threads });
                assert!((1..=4096).contains(&cut.group_size.iter().product::<u32>()), "{cut:?}");
                assert!(
                    cut.group_size[0].is_multiple_of(lanes)
                        || cut.group_count[0] == 1
                        || width < threads as u64 * u64::from(lanes),
                    "{cut:?}"
                );
                for d in 0..3 {
                    assert_eq!(
                        cut.group_count[d],
                        cut.global_size[d].div_ceil(cut.group_size[d].into())
                    );
                }
            }
        }
    }
}
