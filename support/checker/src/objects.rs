//! The objects of one launch: where each lies, and what watches it.

use crate::cells::Cells;
use crate::fault::Fault;
use crate::launch::{CheckedKernel, LaunchInput};
use crate::memory::{Memory, Region};
use crate::zeros::Zeros;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use zeolite_abi::{Argument, ArgumentKind, Check};
use zeolite_check_plan::{Entry, ObjectKind, Plan, Tag, Uses};

#[derive(Default)]
pub struct Object {
    /// Zero for what each group or work-item has of its own.
    pub start: u64,
    pub size: u64,
    /// Where its argument points. If the tag is untraced, that is all that is known.
    pub pointer: u64,
    pub tag: Tag,
    pub is_local: bool,
    pub is_freed: bool,
    region: Option<Arc<Region>>,
    /// The region's shadow, and the object's offset in that.
    pub shadow: Option<(Arc<Zeros>, usize)>,
    pub cells: Option<Arc<Cells>>,
}

pub struct Objects {
    /// As the plan numbers them.
    pub planned: Vec<Object>,
    /// For the kernel. It has only its first entry unless some pointer needs the others.
    pub table: Vec<Entry>,
    regions: Arc<[Arc<Region>]>,
    /// For each argument that may be a pointer, its value. They give names to the table's entries.
    words: Vec<Option<u64>>,
    /// One for each region, made when it is first used.
    found: Vec<OnceLock<Object>>,
    untraced: Uses,
    granule: u32,
    items: u64,
    /// Some memory is too large to be watched for races.
    pub lacks_cells: OnceLock<()>,
}

impl Object {
    fn of_region(region: &Arc<Region>) -> Self {
        let (start, size, is_freed) = (region.start, region.size, region.is_freed());
        Self { start, size, is_freed, region: Some(region.clone()), ..Self::default() }
    }

    /// The size that the kernel tests against.
    pub fn reachable(&self) -> u64 {
        if self.is_freed { 0 } else { self.size }
    }

    /// What is wrong with an access, if anything but its alignment is.
    pub fn judge(&self, offset: u64, bytes: u64, writes: bool) -> Option<Fault> {
        match offset.checked_add(bytes) {
            _ if self.is_freed => Some(Fault::UseAfterFree),
            Some(end) if end <= self.size => {
                (writes && self.tag.has(Tag::READ_ONLY)).then_some(Fault::ReadOnly)
            }
            _ => Some(Fault::OutOfBounds),
        }
    }

    /// Whether an access through a [`Tag::BIASED`] pointer lies in some other allocation. If so,
    /// what it writes counts as defined.
    pub fn excuses(&self, offset: u64, bytes: u64, writes: bool) -> bool {
        let (address, memory) = (self.start.wrapping_add(offset), Memory::get());
        let holds = |at: Arc<Region>| !at.is_freed() && address + bytes <= at.start + at.size;
        let is_elsewhere = memory.find(address).is_some_and(holds);
        if is_elsewhere && writes {
            memory.write(address, None, bytes);
        }
        is_elsewhere
    }

    /// All the memory that other objects may share with it.
    fn span(&self) -> Option<Range<u64>> {
        let own = (self.start != 0).then_some(self.start..self.start + self.size);
        self.region.as_ref().map(|region| region.addresses()).or(own).filter(|_| !self.is_freed)
    }

    fn find_shadow(&mut self) {
        let region = self.region.as_ref();
        self.shadow = region.and_then(|at| Some((at.shadow()?, (self.start - at.start) as usize)));
    }
}

fn pointer_object(
    kernel: &CheckedKernel,
    input: &LaunchInput,
    argument: usize,
    at: usize,
) -> Object {
    let word = input.arguments[at..].first_chunk().copied().map_or(0, u64::from_ne_bytes);
    let (kind, declared) = (kernel.signature.arguments[argument].kind, input.bounds[argument]);
    if kind == ArgumentKind::Local {
        let size = declared.map_or(0, |bounds| bounds.size);
        return Object { size, is_local: true, ..Object::default() };
    }
    let mut object = match (Memory::get().find(word), declared.filter(|_| word != 0)) {
        (region, Some(bounds)) => {
            // Memory that the application owns may follow an allocation directly.
            let region = region.filter(|at| word + bounds.size <= at.start + at.size);
            let object = region.as_ref().map(Object::of_region).unwrap_or_default();
            let tag = Tag(Tag::READ_ONLY * u64::from(bounds.is_read_only));
            Object { start: word, size: bounds.size, tag, ..object }
        }
        (Some(region), None) => {
            let is_biased = word != region.start && kind != ArgumentKind::Constant;
            Object { tag: Tag(Tag::BIASED * u64::from(is_biased)), ..Object::of_region(&region) }
        }
        (None, None) => Object { tag: Tag(Tag::UNTRACED), ..Object::default() },
    };
    object.pointer = word;
    object.tag.0 |= Tag::READ_ONLY * u64::from(kind == ArgumentKind::Constant);
    object
}

impl Objects {
    pub fn new(kernel: &CheckedKernel, input: &LaunchInput, is_on_gpu: bool) -> Self {
        let plan = &kernel.plan;
        let sized = |size: u64| Object { size, ..Object::default() };
        let describe = |object: &zeolite_check_plan::Object| match object.kind {
            ObjectKind::Pointer { argument, offset } => {
                pointer_object(kernel, input, argument as usize, offset as usize)
            }
            ObjectKind::Value { argument } => {
                sized(kernel.signature.arguments[argument as usize].size.into())
            }
            ObjectKind::Variable { index, size, .. } => {
                Object { start: (input.variable)(index as usize), ..sized(size) }
            }
            ObjectKind::Local { size, .. } => Object { is_local: true, ..sized(size) },
            ObjectKind::Private { size } => sized(size),
        };
        let planned: Vec<Object> = plan.objects.iter().map(describe).collect();
        // What the kernel does through a pointer of no known object, it may do to any.
        let lost = planned.iter().zip(&plan.objects).filter(|(at, _)| at.tag.has(Tag::UNTRACED));
        let lost: Vec<_> = lost.filter(|(object, _)| object.pointer != 0).collect();
        let untraced = lost.iter().fold(plan.untraced, |all, (_, object)| all.with(object.uses));
        let is_biased = planned.iter().any(|object| object.tag.has(Tag::BIASED));
        let needs_table = plan.looks_up || !lost.is_empty() || is_on_gpu && is_biased;
        let regions = if needs_table { Memory::get().sorted() } else { Arc::default() };
        let word = |argument: &Argument| {
            let bytes = input.arguments.get(argument.offset as usize..)?.first_chunk()?;
            let may_point = argument.size == 8 && argument.kind != ArgumentKind::Local;
            may_point.then(|| u64::from_ne_bytes(*bytes))
        };
        let mut this = Self {
            planned,
            words: kernel.signature.arguments.iter().filter(|_| needs_table).map(word).collect(),
            table: Vec::new(),
            found: regions.iter().map(|_| OnceLock::new()).collect(),
            regions,
            untraced: if plan.checks.has(Check::Races) { untraced } else { Uses::default() },
            granule: plan.global_granule,
            items: input.header.global_size.iter().product(),
            lacks_cells: OnceLock::new(),
        };
        if plan.checks.has(Check::Races) {
            this.share_cells(plan);
        }
        this.finish_tags(plan);
        this
    }

    /// Objects that overlap have the same cells. Memory that nothing writes needs none.
    fn share_cells(&mut self, plan: &Plan) {
        let spans = self.planned.iter().enumerate().filter_map(|(n, at)| Some((at.span()?, n)));
        let mut spans: Vec<_> = spans.collect();
        spans.sort_by_key(|(span, _)| span.start);
        let mut merged: Vec<(Range<u64>, Vec<usize>)> = Vec::new();
        for (span, index) in spans {
            match merged.last_mut().filter(|(last, _)| span.start < last.end) {
                Some((last, members)) => {
                    last.end = last.end.max(span.end);
                    members.push(index);
                }
                None => merged.push((span, vec![index])),
            }
        }
        for (span, members) in merged {
            let uses = members.iter().fold(self.untraced, |all, &n| all.with(plan.objects[n].uses));
            let cells = self.cells(span, uses);
            members.into_iter().for_each(|index| self.planned[index].cells = cells.clone());
        }
    }

    fn cells(&self, span: Range<u64>, uses: Uses) -> Option<Arc<Cells>> {
        let cells = uses.writes.then(|| Cells::new(span, self.granule, uses, self.items))?;
        if cells.is_none() {
            self.lacks_cells.get_or_init(|| ());
        }
        cells.map(Arc::new)
    }

    fn finish_tags(&mut self, plan: &Plan) {
        let watched = Tag::WATCHED * u64::from(plan.watches());
        for (index, object) in self.planned.iter_mut().enumerate() {
            if plan.watches() {
                object.find_shadow();
            }
            let is_watched = object.is_local
                || object.tag.has(Tag::UNTRACED)
                || object.shadow.is_some()
                || object.cells.is_some();
            object.tag = Tag::new(index, object.tag.0 | if is_watched { watched } else { 0 });
        }
        let entry = |(index, region): (usize, &Arc<Region>)| Entry {
            start: region.start,
            size: if region.is_freed() { 0 } else { region.size },
            extent: region.size,
            tag: Tag::new(index, Tag::IN_TABLE | watched),
        };
        let nothing =
            Entry { tag: Tag::untraced(Tag::NO_INDEX, plan.watches()), ..Entry::default() };
        self.table =
            [nothing].into_iter().chain(self.regions.iter().enumerate().map(entry)).collect();
    }

    #[inline]
    pub fn get(&self, tag: Tag) -> Option<&Object> {
        if !tag.has(Tag::IN_TABLE) {
            return self.planned.get(tag.index());
        }
        let region = self.regions.get(tag.index())?;
        Some(self.found[tag.index()].get_or_init(|| {
            let mut object = Object { tag, ..Object::of_region(region) };
            object.is_freed = self.table[tag.index() + 1].size != region.size;
            let mut known = self.planned.iter().filter_map(|planned| planned.cells.clone());
            object.cells = (known.find(|cells| cells.addresses.contains(&region.start)))
                .or_else(|| self.cells(object.span()?, self.untraced));
            object.find_shadow();
            object
        }))
    }

    /// The first argument that points into an object.
    pub fn argument_in(&self, object: &Object) -> Option<usize> {
        let is_inside = |word: u64| word.wrapping_sub(object.start) < object.size;
        self.words.iter().position(|word| word.is_some_and(is_inside))
    }

    /// The entry that `address` lies in or is the end of. If `is_access`, also one that it lies
    /// just beyond.
    pub fn search(&self, address: u64, is_access: bool) -> Option<&Entry> {
        let index =
            self.regions.partition_point(|region| region.start <= address).checked_sub(1)?;
        let region = &self.regions[index];
        let reach = region.size + if is_access { region.guard } else { 1 };
        (address - region.start < reach).then(|| &self.table[index + 1])
    }
}
