//! The *early variant*: tuned code that is made before any launch, for a kernel whose grid may be
//! cut at will. It assumes one group size, and that no two arguments share memory.

use zeolite_abi::{ArgumentKind, KnownArguments, LaunchHeader, Signature, Variant};

/// Fewer would leave the threads uneven.
const GROUPS_PER_UNIT: u64 = 4;
/// A grid must be this fraction of a group long, in each dimension.
const LEAST_FILLING: u64 = 4;

pub fn variant(signature: &Signature, group_size: [u32; 3]) -> Variant {
    // Beside an image, no argument is known to be noalias.
    let pointers = (0..u64::BITS).zip(&signature.arguments).filter(|(_, argument)| {
        matches!(argument.kind, ArgumentKind::Global | ArgumentKind::Constant)
            && signature.arguments.iter().all(|argument| argument.handle.is_none())
    });
    let noalias = pointers.map(|(index, _)| 1 << index).sum();
    Variant {
        group_size: Some(group_size),
        arguments: KnownArguments { noalias, ..KnownArguments::default() },
        tuned: true,
        ..Variant::default()
    }
}

/// The same grid in groups of this size, if they suit it and so many compute units.
pub fn recut(header: &LaunchHeader, group_size: [u32; 3], units: u32) -> Option<LaunchHeader> {
    let sizes = |d: usize| (header.global_size[d], u64::from(group_size[d]));
    let fills = (0..3).map(sizes).all(|(grid, group)| grid >= group / LEAST_FILLING);
    let group_count = std::array::from_fn(|d| sizes(d).0.div_ceil(sizes(d).1));
    let groups = group_count.into_iter().try_fold(1, u64::checked_mul)?;
    (fills && groups >= GROUPS_PER_UNIT * u64::from(units)).then_some(LaunchHeader {
        group_size,
        group_count,
        ..*header
    })
}
