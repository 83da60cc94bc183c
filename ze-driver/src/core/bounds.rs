//! What memory a kernel can reach through its pointer arguments. Its code is chosen by this.

use super::Context;
use super::allocation::Extent;
use zeolite_abi::{ArgumentKind, MemoryFacts, Signature};

#[derive(Clone)]
pub(super) struct ArgumentBounds {
    /// Each pointer argument, in order.
    pointers: Vec<Pointer>,
    /// An image's argument points at its description, not its pixels.
    has_images: bool,
    /// The most that an image which has been an argument spans.
    largest_image: u64,
    /// A bit for each of the first arguments, set if it is a buffer; see [`Context::extent`].
    buffers: u64,
    /// That of the context's memory when the pointers were looked up.
    version: u64,
    /// `None` once a pointer has changed.
    summary: Option<MemoryFacts>,
}

#[derive(Clone)]
struct Pointer {
    index: u32,
    address: u64,
    /// `None` outside the context's memory.
    extent: Option<Extent>,
}

impl ArgumentBounds {
    pub fn new(signature: &Signature) -> Self {
        let pointers = (0..).zip(&signature.arguments).filter(|(_, argument)| {
            matches!(argument.kind, ArgumentKind::Global | ArgumentKind::Constant)
        });
        let (images, pointers): (Vec<_>, Vec<_>) =
            pointers.partition(|(_, argument)| argument.handle.is_some());
        let null = |(index, _)| Pointer { index, address: 0, extent: None };
        let pointers = pointers.into_iter().map(null).collect();
        let has_images = !images.is_empty();
        Self { pointers, has_images, largest_image: 0, buffers: 0, version: 0, summary: None }
    }

    pub fn set(&mut self, context: &Context, index: u32, address: u64) {
        if let Ok(place) = self.pointers.binary_search_by_key(&index, |pointer| pointer.index) {
            self.pointers[place].address = address;
            self.pointers[place].look_up(context, self.buffers);
            self.summary = None;
        }
    }

    pub fn add_image(&mut self, span: u64) {
        if span > self.largest_image {
            (self.largest_image, self.summary) = (span, None);
        }
    }

    pub fn set_buffers(&mut self, context: &Context, mask: u64) {
        self.buffers = mask;
        self.look_up_all(context);
    }

    pub fn of_launch(&mut self, context: &Context) -> MemoryFacts {
        let version = context.memory_version();
        if std::mem::replace(&mut self.version, version) != version {
            self.look_up_all(context);
        }
        let summary = self.summary.unwrap_or_else(|| self.summarise());
        *self.summary.insert(summary)
    }

    fn look_up_all(&mut self, context: &Context) {
        self.pointers.iter_mut().for_each(|pointer| pointer.look_up(context, self.buffers));
        self.summary = None;
    }

    fn summarise(&self) -> MemoryFacts {
        let known = || self.pointers.iter().filter_map(|at| Some((at.index, at.extent.as_ref()?)));
        if self.pointers.iter().any(|at| at.address != 0 && at.extent.is_none()) {
            return MemoryFacts::UNKNOWN;
        }
        let size = |Extent { addresses, is_bounded, .. }: &Extent| {
            if *is_bounded { addresses.end - addresses.start } else { u64::MAX }
        };
        let largest_extent = known().map(|(_, at)| size(at)).fold(self.largest_image, u64::max);
        let is_noalias = |(index, own): &(u32, &Extent)| {
            let (start, end) = (own.addresses.start, own.addresses.end);
            let mut others = known().filter(|(other, _)| other != index);
            others.all(|(_, other)| other.addresses.end <= start || end <= other.addresses.start)
        };
        let may_alias = self.has_images || known().any(|(_, at)| at.has_aliases);
        let candidates = known().take_while(|(index, _)| !may_alias && *index < u64::BITS);
        let noalias = candidates.filter(is_noalias).map(|(index, _)| 1 << index).sum();
        MemoryFacts { largest_extent, noalias, ..MemoryFacts::UNKNOWN }
    }
}

impl Pointer {
    fn look_up(&mut self, context: &Context, buffers: u64) {
        let is_buffer = buffers.checked_shr(self.index).is_some_and(|bits| bits & 1 == 1);
        self.extent = context.extent(self.address, is_buffer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::{Allocation, FreePolicy, MemoryKind};

    fn three_pointers() -> ArgumentBounds {
        let pointers = (0..3).map(|index| Pointer { index, address: 0, extent: None }).collect();
        ArgumentBounds { pointers, ..ArgumentBounds::new(&Signature::default()) }
    }

    fn facts(context: &Context, bounds: &mut ArgumentBounds, addresses: [u64; 3]) -> MemoryFacts {
        (0..).zip(addresses).for_each(|(index, address)| bounds.set(context, index, address));
        bounds.of_launch(context)
    }

    #[test]
    fn arguments_are_noalias_only_while_their_memory_is_apart() {
        let (context, bounds) = (&Context::new(Vec::new()), &mut three_pointers());
        let [a, b] =
            [64, 96].map(|size| context.allocate(MemoryKind::Host, None, size, 1).unwrap());
        assert_eq!(
            facts(context, bounds, [a, b, 0]),
            MemoryFacts { largest_extent: 96, noalias: 3, ..MemoryFacts::UNKNOWN }
        );
        assert_eq!(facts(context, bounds, [a, b, a + 64]).noalias, 0b010);
        assert_eq!(facts(context, bounds, [a, b, 1]), MemoryFacts::UNKNOWN);
        facts(context, bounds, [a, b, 0]);
        context.free(a, FreePolicy::Defer).unwrap();
        assert_eq!(bounds.of_launch(context), MemoryFacts::UNKNOWN);
    }

    #[test]
    fn an_import_bounds_only_a_buffer() {
        let (context, bounds) = (&Context::new(Vec::new()), &mut three_pointers());
        [1000, 1100]
            .into_iter()
            .for_each(|address| context.import_host_pointer(address, 100).unwrap());
        assert_eq!(facts(context, bounds, [1000, 1100, 0]), MemoryFacts::UNKNOWN);
        bounds.set_buffers(context, 0b01);
        assert_eq!(bounds.of_launch(context), MemoryFacts::UNKNOWN);
        bounds.set_buffers(context, 0b11);
        assert_eq!(
            bounds.of_launch(context),
            MemoryFacts { largest_extent: 100, noalias: 3, ..MemoryFacts::UNKNOWN }
        );
        context.import_host_pointer(1000, 200).unwrap();
        assert_eq!(
            bounds.of_launch(context),
            MemoryFacts { largest_extent: 200, noalias: 0, ..MemoryFacts::UNKNOWN }
        );
    }

    #[test]
    fn the_start_of_an_allocation_may_be_the_end_of_the_one_before() {
        let (context, bounds) = (&Context::new(Vec::new()), &mut three_pointers());
        let [begin, end, apart] = [1000, 1100, 2000]
            .map(|address| context.insert(Allocation::imported(address, 100)).unwrap());
        assert_eq!(facts(context, bounds, [begin, end, apart]).noalias, 0b100);
        bounds.set_buffers(context, 0b111);
        assert_eq!(bounds.of_launch(context).noalias, 0b111);
    }
}
