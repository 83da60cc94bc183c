//! Kernel objects: the arguments and shape that the client sets for a launch.

use super::bounds::ArgumentBounds;
use super::checks::DeclaredBounds;
use super::geometry::Range;
use super::launch::KernelSnapshot;
use super::loaded_kernel::LoadedKernel;
use super::{Action, Context, Error, Image, IndirectGroups, Module, Result};
use std::sync::{Arc, Mutex, Weak};
use zeolite_abi::{
    ArgumentKind, HandleKind, ImageClass, ImageFormat, LOCAL_ALIGN, Signature, Target,
};
use zeolite_hal::ArgumentBlock;
use zeolite_process::lock;
use zeolite_selector::LaunchRequest;

pub struct Kernel {
    pub loaded: Arc<LoadedKernel>,
    context: Arc<Context>,
    state: Mutex<KernelState>,
}

#[derive(Clone)]
struct KernelState {
    /// Shared with the launches that are recorded or running, and copied when it changes.
    arguments: Arc<ArgumentBlock>,
    /// The size that was asked for each local argument, by index.
    local_sizes: Vec<u64>,
    dynamic_local_bytes: u64,
    bounds: ArgumentBounds,
    /// For each argument, if the kernel is checked.
    declared: Option<Vec<Option<DeclaredBounds>>>,
    /// The code follows these, so a launch needs them all.
    images: Vec<ImageArgument>,
    group_size: [u32; 3],
    offset: [u64; 3],
    /// Takes the place of a direct launch's group counts and of `offset`.
    range: Option<Range>,
    /// The API's flags, to be given back. Every kernel may use all of its context's memory.
    indirect_access: u32,
}

#[derive(Clone)]
struct ImageArgument {
    index: u32,
    image: Weak<Image>,
    /// What the code must be able to read, which stays the default unless the argument is read-only.
    class: ImageClass,
    /// The place of its descriptor in the argument block; see [`Signature::descriptor_copies`].
    copy_offset: Option<usize>,
    /// That of its format; see [`ImageFormat::key_offsets`].
    key_offset: Option<usize>,
}

impl Kernel {
    pub fn new(module: &Module, name: &str) -> Result<Self> {
        let loaded = module.kernel(name)?;
        let signature = loaded.signature();
        let arguments = (0..).zip(&signature.arguments);
        let has_copies = loaded.device.info.target.has_texture_units();
        let mut copies = signature.descriptor_copies().filter(|_| has_copies);
        let has_keys = matches!(loaded.device.info.target, Target::Cpu(_));
        let mut keys = ImageFormat::key_offsets(&signature.arguments).filter(|_| has_keys);
        let mut block_bytes = signature.argument_bytes();
        let images = arguments.filter(|(_, argument)| argument.is_image()).map(|(index, _)| {
            let copy_offset = copies.next().map(|(_, copy)| {
                block_bytes = (copy.offset + copy.size) as usize;
                copy.offset as usize
            });
            let key_offset = keys.next().map(|(_, offset)| {
                block_bytes = offset as usize + size_of::<u64>();
                offset as usize
            });
            let (image, class) = (Weak::new(), ImageClass::default());
            ImageArgument { index, image, class, copy_offset, key_offset }
        });
        let images = images.collect();
        drop((copies, keys));
        let state = KernelState {
            arguments: Arc::new(ArgumentBlock::zeroed(block_bytes)),
            local_sizes: vec![0; signature.arguments.len()],
            dynamic_local_bytes: 0,
            bounds: ArgumentBounds::new(signature),
            declared: loaded.checked.as_ref().map(|_| vec![None; signature.arguments.len()]),
            images,
            group_size: signature.required_group_size.unwrap_or([1; 3]),
            offset: [0; 3],
            range: None,
            indirect_access: 0,
        };
        Ok(Self { loaded, context: module.context.clone(), state: Mutex::new(state) })
    }

    /// Another kernel object, which starts with this one's arguments and shape.
    pub fn duplicate(&self) -> Self {
        let state = Mutex::new(lock(&self.state).clone());
        Self { loaded: self.loaded.clone(), context: self.context.clone(), state }
    }

    /// Takes the arguments and shape of a [duplicate](Self::duplicate).
    pub fn adopt(&self, duplicate: Self) {
        std::mem::swap(&mut *lock(&self.state), &mut *lock(&duplicate.state));
    }

    /// Takes the offset of another kernel, and its group size if that suits this one.
    pub(super) fn take_shape_of(&self, other: &Self) {
        let KernelState { group_size, offset, .. } = *lock(&other.state);
        self.set_offset(offset);
        let _ = self.set_group_size(group_size);
    }

    /// With no `value`, the argument's kind decides: a zero, a null pointer or `size` bytes of
    /// local memory. `value` is asked for only once `size` is known to be right.
    pub fn set_argument<'a>(
        &self,
        index: u32,
        size: usize,
        value: impl FnOnce() -> Option<&'a [u8]>,
    ) -> Result {
        let arguments = &self.loaded.signature().arguments;
        let argument = arguments.get(index as usize).ok_or(Error::ArgumentIndex(index))?;
        let (offset, expected) = (argument.offset as usize, argument.size as usize);
        let mut state = lock(&self.state);
        let local = DeclaredBounds { size: size as u64, is_read_only: false };
        state.declare(index, Some(local).filter(|_| argument.kind == ArgumentKind::Local));
        if argument.kind == ArgumentKind::Local {
            state.local_sizes[index as usize] = size as u64;
            state.lay_out_local_memory(self.loaded.signature());
            return Ok(());
        }
        let is_pointer = matches!(argument.kind, ArgumentKind::Global | ArgumentKind::Constant);
        let value = match size {
            0 if is_pointer => None,
            _ if size == expected || !is_pointer && is_short_form(size, expected) => value(),
            _ if self.loaded.is_native && !is_pointer && size < expected => value(),
            _ if is_widened(size, expected) => value().map(|bytes| &bytes[..expected]),
            _ => return Err(Error::ArgumentSize { index, expected: argument.size, given: size }),
        };
        let changed = state.write(offset..offset + expected, value.unwrap_or_default());
        if is_pointer && changed {
            let address = value.and_then(|v| v.try_into().ok()).map_or(0, u64::from_ne_bytes);
            state.bounds.set(&self.context, index, address);
        }
        Ok(())
    }

    pub fn set_image(&self, index: u32, image: &Arc<Image>) -> Result {
        if !self.loaded.device.reaches(image.device) {
            return Err(Error::Invalid("the image is another device's"));
        }
        let bytes = image.argument().to_ne_bytes();
        self.set_argument(index, bytes.len(), || Some(&bytes))?;
        let mut state = lock(&self.state);
        state.bounds.add_image(image.span());
        let Some(set) = state.images.iter_mut().find(|set| set.index == index) else {
            return Ok(());
        };
        set.image = Arc::downgrade(image);
        let handle = self.loaded.signature().arguments[index as usize].handle;
        if handle == Some(HandleKind::Image { read_only: true }) {
            set.class = image.class;
        }
        let key = image.shape.format.key().to_ne_bytes();
        for (offset, bytes) in [(set.copy_offset, image.descriptor_bytes()), (set.key_offset, &key)]
        {
            if let Some(offset) = offset {
                state.write(offset..offset + bytes.len(), bytes);
            }
        }
        Ok(())
    }

    pub fn set_group_size(&self, size: [u32; 3]) -> Result {
        self.loaded.check_group_size(size)?;
        let mut state = lock(&self.state);
        (state.group_size, state.range) = (size, None);
        Ok(())
    }

    /// Bit `i` says that through argument `i` the kernel stays in the allocation or import that it
    /// points into.
    pub fn set_buffer_arguments(&self, mask: u64) {
        lock(&self.state).bounds.set_buffers(&self.context, mask);
    }

    /// Tells the checker what a pointer argument may reach, until the argument is set again.
    pub fn declare_bounds(&self, index: u32, bounds: DeclaredBounds) -> Result {
        let argument = self.loaded.signature().arguments.get(index as usize);
        let is_pointer = |kind| matches!(kind, ArgumentKind::Global | ArgumentKind::Constant);
        argument.filter(|argument| is_pointer(argument.kind)).ok_or(Error::ArgumentIndex(index))?;
        lock(&self.state).declare(index, Some(bounds));
        Ok(())
    }

    pub fn set_offset(&self, offset: [u64; 3]) {
        lock(&self.state).offset = offset;
    }

    pub fn set_range(&self, range: Range, group_size: Option<[u32; 3]>) -> Result {
        let group_size = group_size.unwrap_or_else(|| self.loaded.suggest_group_size(range.size));
        self.loaded.check_group_size(group_size)?;
        let mut state = lock(&self.state);
        (state.group_size, state.range) = (group_size, Some(range));
        Ok(())
    }

    pub fn indirect_access(&self) -> u32 {
        lock(&self.state).indirect_access
    }

    pub fn set_indirect_access(&self, flags: u32) {
        lock(&self.state).indirect_access = flags;
    }

    /// The local memory of one group, with the arguments as they are now.
    pub fn local_bytes(&self) -> u64 {
        lock(&self.state).dynamic_local_bytes.saturating_add(self.loaded.static_local_bytes.into())
    }

    pub fn max_cooperative_groups(&self) -> u32 {
        let state = lock(&self.state);
        let (size, local_bytes) = (state.group_size, state.dynamic_local_bytes);
        drop(state);
        self.loaded
            .selector
            .max_cooperative_groups(size, local_bytes.try_into().unwrap_or(u32::MAX))
    }

    pub fn launch(&self, counts: [u32; 3], cooperative: bool) -> Result<Action> {
        let (launch, range) = self.snapshot(cooperative)?;
        let launch = match range {
            Some(range) => launch.over(range),
            None => launch.over_groups(counts),
        };
        launch.map(Action::launch)
    }

    pub fn launch_indirect(&self, groups: IndirectGroups) -> Result<Action> {
        Ok(Action::LaunchIndirect(self.snapshot(false)?.0.into(), groups))
    }

    fn snapshot(&self, cooperative: bool) -> Result<(KernelSnapshot, Option<Range>)> {
        let (mut state, kernel) = (lock(&self.state), &self.loaded);
        let local_bytes =
            state.dynamic_local_bytes.saturating_add(kernel.static_local_bytes.into());
        let (name, max) = (&kernel.signature().name, kernel.device.info.max_local_bytes);
        if local_bytes > max.into() {
            return Err(Error::LocalMemory { kernel: name.clone(), needed: local_bytes, max });
        }
        if let Some(unset) = state.images.iter().find(|set| set.image.strong_count() == 0) {
            return Err(Error::NoImage(unset.index));
        }
        let mut memory = state.bounds.of_launch(&self.context);
        memory.largest_extent = memory.largest_extent.max(kernel.variables.largest);
        memory.images = state.images.iter().map(|set| set.class).max().unwrap_or_default();
        let request = LaunchRequest {
            header: zeolite_abi::LaunchHeader {
                group_size: state.group_size,
                global_offset: state.offset,
                ..Default::default()
            },
            arguments: state.arguments.clone(),
            dynamic_local_bytes: state.dynamic_local_bytes as u32,
            memory,
            cooperative,
        };
        let declared = state.declared.as_deref().map(Arc::from);
        Ok((KernelSnapshot { kernel: kernel.clone(), request, declared }, state.range))
    }
}

/// Whether clients pass `given` bytes for a value of `expected`, to be padded with zeros: a vector of
/// three without its padding, or an `int` for a `size_t`.
fn is_short_form(given: usize, expected: usize) -> bool {
    expected.is_power_of_two() && given == expected - expected / 4 || (given, expected) == (4, 8)
}

/// Whether `given` bytes can be a scalar of `expected` in a wider integer. Intel's driver takes the
/// low bytes, and oneMKL relies on it.
fn is_widened(given: usize, expected: usize) -> bool {
    matches!((given, expected), (2, 1) | (4, 1 | 2) | (8, 1 | 2 | 4))
}

impl KernelState {
    fn declare(&mut self, index: u32, bounds: Option<DeclaredBounds>) {
        self.declared.iter_mut().for_each(|declared| declared[index as usize] = bounds);
    }

    /// Puts `value`, then zeros, at `place`. Returns whether that changed anything.
    fn write(&mut self, place: std::ops::Range<usize>, value: &[u8]) -> bool {
        let (head, tail) = self.arguments.bytes()[place.clone()].split_at(value.len());
        let changes = head != value || tail.iter().any(|&byte| byte != 0);
        if changes {
            let bytes = &mut Arc::make_mut(&mut self.arguments).bytes_mut()[place];
            let (head, tail) = bytes.split_at_mut(value.len());
            head.copy_from_slice(value);
            tail.fill(0);
        }
        changes
    }

    fn lay_out_local_memory(&mut self, signature: &Signature) {
        let mut end = 0u64;
        for (index, argument) in signature.arguments.iter().enumerate() {
            if argument.kind == ArgumentKind::Local {
                let start = end.checked_next_multiple_of(LOCAL_ALIGN.into()).unwrap_or(u64::MAX);
                let offset = argument.offset as usize;
                self.write(offset..offset + size_of::<u64>(), &start.to_ne_bytes());
                end = start.saturating_add(self.local_sizes[index]);
            }
        }
        self.dynamic_local_bytes = end;
    }
}
