//! What memory a kernel can reach through its pointer arguments. Devices choose code by this.

use super::Context;
use std::ops::Range;
use zeolite_abi::{ArgumentKind, Signature};

/// Code for allocations of about this size is slower, so it pays to see which ones a launch uses.
const LARGE_ALLOCATION: u64 = 1 << 30;

/// The memory around an address that may belong to one array.
pub(super) struct Extent {
    pub addresses: Range<u64>,
    /// The array cannot go on in neighbouring memory.
    pub is_bounded: bool,
    /// The same bytes may be mapped at other addresses too.
    pub has_aliases: bool,
}

impl Extent {
    pub fn join(self, other: Self) -> Self {
        let (own, others) = (self.addresses, other.addresses);
        Self {
            addresses: own.start.min(others.start)..own.end.max(others.end),
            is_bounded: self.is_bounded && other.is_bounded,
            has_aliases: self.has_aliases || other.has_aliases,
        }
    }
}

pub(super) struct Reach {
    /// Each pointer argument, in order.
    pointers: Vec<Pointer>,
    /// An image's argument points at its description, not its pixels.
    has_images: bool,
    /// That of the context's memory when the pointers were looked up.
    version: u64,
    /// `None` once a pointer has changed.
    summary: Option<Summary>,
}

struct Pointer {
    index: u32,
    address: u64,
    /// `None` outside the context's memory.
    extent: Option<Extent>,
}

#[derive(Clone, Copy)]
struct Summary {
    has_unknown: bool,
    /// `None` unless every array is bounded.
    largest: Option<u64>,
    unshared: u64,
}

impl Reach {
    pub fn new(signature: &Signature) -> Self {
        let pointers = (0..).zip(&signature.arguments).filter(|(_, argument)| {
            matches!(argument.kind, ArgumentKind::Global | ArgumentKind::Constant)
        });
        let (images, pointers): (Vec<_>, Vec<_>) =
            pointers.partition(|(_, argument)| argument.handle.is_some());
        let null = |(index, _)| Pointer { index, address: 0, extent: None };
        let pointers = pointers.into_iter().map(null).collect();
        Self { pointers, has_images: !images.is_empty(), version: 0, summary: None }
    }

    pub fn set(&mut self, context: &Context, index: u32, address: u64) {
        if let Ok(place) = self.pointers.binary_search_by_key(&index, |pointer| pointer.index) {
            self.pointers[place] = Pointer { index, address, extent: context.extent(address) };
            self.summary = None;
        }
    }

    /// The launch's `largest_allocation` and `unshared_arguments`. `is_indirect` says that the
    /// kernel may also use allocations that no argument points into.
    pub fn of_launch(&mut self, context: &Context, is_indirect: bool) -> (u64, u64) {
        let version = context.memory_version();
        if std::mem::replace(&mut self.version, version) != version {
            self.pointers.iter_mut().for_each(|each| each.extent = context.extent(each.address));
            self.summary = None;
        }
        let summary = self.summary.unwrap_or_else(|| self.summarise());
        self.summary = Some(summary);
        let largest = match context.largest_allocation() {
            _ if summary.has_unknown => u64::MAX,
            of_all if of_all < LARGE_ALLOCATION || is_indirect => of_all,
            of_all => summary.largest.unwrap_or(of_all),
        };
        (largest, summary.unshared)
    }

    fn summarise(&self) -> Summary {
        let known = || self.pointers.iter().filter_map(|at| Some((at.index, at.extent.as_ref()?)));
        let has_unknown = self.pointers.iter().any(|at| at.address != 0 && at.extent.is_none());
        let size = |Extent { addresses, is_bounded, .. }: &Extent| {
            is_bounded.then(|| addresses.end - addresses.start)
        };
        let largest = known().try_fold(0, |largest, (_, extent)| Some(size(extent)?.max(largest)));
        let is_unshared = |(index, own): &(u32, &Extent)| {
            let (start, end) = (own.addresses.start, own.addresses.end);
            let mut others = known().filter(|(other, _)| other != index);
            others.all(|(_, other)| other.addresses.end <= start || end <= other.addresses.start)
        };
        let may_alias = has_unknown || self.has_images || known().any(|(_, at)| at.has_aliases);
        let candidates = known().take_while(|(index, _)| !may_alias && *index < u64::BITS);
        let unshared = candidates.filter(is_unshared).map(|(index, _)| 1 << index).sum();
        Summary { has_unknown, largest: largest.filter(|_| !self.has_images), unshared }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::{FreePolicy, MemoryKind};

    fn unshared(context: &Context, reach: &mut Reach, addresses: [u64; 3]) -> u64 {
        (0..).zip(addresses).for_each(|(index, address)| reach.set(context, index, address));
        reach.of_launch(context, false).1
    }

    #[test]
    fn arguments_are_unshared_only_while_their_memory_is_apart() {
        let pointers = (0..3).map(|index| Pointer { index, address: 0, extent: None }).collect();
        let reach = &mut Reach { pointers, has_images: false, version: 0, summary: None };
        let context = &Context::new(Vec::new());
        let [a, b] = [(); 2].map(|()| context.allocate(MemoryKind::Host, None, 64, 1).unwrap());
        assert_eq!(unshared(context, reach, [a, b, 0]), 0b011);
        assert_eq!(unshared(context, reach, [a, b, a + 64]), 0b010);
        assert_eq!(unshared(context, reach, [a, b, 1]), 0);

        [1000, 1100].into_iter().for_each(|address| context.lend(address, 100).unwrap());
        assert_eq!(unshared(context, reach, [1000, 1100, a]), 0b111);
        context.lend(1000, 200).unwrap();
        assert_eq!(reach.of_launch(context, false).1, 0b100);
        context.free(a, FreePolicy::Defer).unwrap();
        assert_eq!(reach.of_launch(context, false), (u64::MAX, 0));
    }
}
