//! Root devices and their sub-devices, as `ZE_FLAT_DEVICE_HIERARCHY` and `ZE_AFFINITY_MASK` ask.

use std::ops::Range;
use zeolite_hal::{self as hal, AffinityDomain};

/// One device, as a part of some hardware.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    /// The position of the hardware among all that was found.
    pub family: usize,
    /// `None` for all of the hardware.
    pub units: Option<Vec<u32>>,
    /// Which sub-device of the hardware it is, whatever is hidden.
    pub tile: Option<u32>,
    /// Places in the result of [`arrange`].
    pub parent: Option<usize>,
    pub children: Range<usize>,
    /// `zeDeviceGet` gives it.
    pub is_listed: bool,
}

/// The compute units of each sub-device: those of the widest domain that divides the device.
pub fn tiles(device: &dyn hal::Device) -> Vec<Range<u32>> {
    use AffinityDomain::*;
    let kinds = [Numa, Cache(4), Cache(3), Cache(2), Cache(1), Processor].into_iter();
    let sizes = kinds.map(|kind| device.affinity_domains(kind)).find(|sizes| sizes.len() > 1);
    let next = |end: &mut u32, size| Some(std::mem::replace(end, *end + size)..*end);
    sizes.into_iter().flatten().scan(0, next).collect()
}

/// `hardware` has the [`tiles`] of each device that was found.
pub fn arrange(hardware: &[Vec<Range<u32>>], hierarchy: &str, mask: &str) -> Vec<Placement> {
    let (is_flat, lists_tiles) = (hierarchy == "FLAT", matches!(hierarchy, "FLAT" | "COMBINED"));
    let is_named = |name: String| {
        matches!(mask.trim(), "" | "default") || mask.split(',').any(|entry| entry.trim() == name)
    };
    let (mut all, mut leaves) = (Vec::new(), 0..);
    for (family, tiles) in hardware.iter().enumerate() {
        // Hardware that has no tiles counts as its own only one.
        let is_visible = |tile: &usize| match lists_tiles {
            true => leaves.next().is_some_and(|leaf: u32| is_named(leaf.to_string())),
            false => is_named(family.to_string()) || is_named(format!("{family}.{tile}")),
        };
        let visible: Vec<_> = (0..tiles.len().max(1)).filter(is_visible).collect();
        let alone = |&tile: &usize| Placement {
            family,
            units: tiles.get(tile).map(|units| units.clone().collect()),
            tile: (!tiles.is_empty()).then_some(tile as u32),
            is_listed: true,
            ..Placement::default()
        };
        if is_flat || visible.len() < 2 {
            all.extend(visible.iter().map(alone));
            continue;
        }
        let (root, units) = (all.len(), visible.iter().flat_map(|&tile| tiles[tile].clone()));
        all.push(Placement {
            family,
            units: (visible.len() < tiles.len()).then(|| units.collect()),
            children: root + 1..root + 1 + visible.len(),
            is_listed: !lists_tiles,
            ..Placement::default()
        });
        let child = |tile| Placement { parent: Some(root), is_listed: lists_tiles, ..alone(tile) };
        all.extend(visible.iter().map(child));
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hardware, units and number of children of each listed device.
    fn listed(hierarchy: &str, mask: &str) -> Vec<(usize, Vec<u32>, usize)> {
        let all = arrange(&[vec![], vec![0..1, 1..3, 3..4]], hierarchy, mask).into_iter();
        let describe = |at: Placement| (at.family, at.units.unwrap_or_default(), at.children.len());
        all.filter(|at| at.is_listed).map(describe).collect()
    }

    #[test]
    fn a_mask_names_devices_or_their_tiles() {
        assert_eq!(listed("", ""), [(0, vec![], 0), (1, vec![], 3)]);
        assert_eq!(listed("", "0.0, 1.1"), [(0, vec![], 0), (1, vec![1, 2], 0)]);
        assert_eq!(listed("COMPOSITE", "1.2,1.0,0.1,7"), [(1, vec![0, 3], 2)]);
    }

    #[test]
    fn flat_and_combined_hierarchies_list_tiles() {
        for hierarchy in ["FLAT", "COMBINED"] {
            assert_eq!(listed(hierarchy, "").len(), 4);
            assert_eq!(listed(hierarchy, "3,1,0.0"), [(1, vec![0], 0), (1, vec![3], 0)]);
            let has_root = arrange(&[vec![0..1, 1..2]], hierarchy, "")[1].parent.is_some();
            assert_eq!(has_root, hierarchy == "COMBINED");
        }
    }
}
