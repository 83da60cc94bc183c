//! The pointers that the application holds.
//!
//! The ICD loader reads a dispatch table through every handle, even a stale one. So a handle points
//! at a slot that is never freed and is reused late. A lookup finds the slot by its address and
//! never follows the pointer, so a null, stale, foreign or wrong-kind handle is just an error.

use crate::api::DISPATCH;
use crate::{Error, Result};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_uint;
use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use zeolite_process::{PerProcess, lock};

/// Each later chunk of slots is twice as large.
const FIRST_CHUNK: usize = 64;
/// This many objects of a kind die before a slot is used again.
const QUARANTINE: usize = 4096;

pub type Raw = *mut c_void;

/// What the loader expects at the start of whatever a handle points at.
#[repr(transparent)]
pub struct IcdHeader(&'static cl_icd_dispatch);

impl IcdHeader {
    pub fn new() -> Self {
        Self(&DISPATCH)
    }

    pub fn raw(&self) -> Raw {
        std::ptr::from_ref(self).cast_mut().cast()
    }
}

#[repr(C)]
struct HandleSlot<T> {
    header: IcdHeader,
    contents: Mutex<SlotContents<T>>,
}

struct SlotContents<T> {
    /// An object stays reachable while others use it, as a released program does through its kernel.
    object: Weak<T>,
    /// The application's references, which together own `retained`.
    count: cl_uint,
    retained: Option<Arc<T>>,
}

/// The slots of one kind of object.
pub struct HandleSlots<T: 'static> {
    chunks: [OnceLock<Box<[HandleSlot<T>]>>; 32],
    used: AtomicUsize,
    vacant: PerProcess<Mutex<VecDeque<&'static HandleSlot<T>>>>,
}

impl<T: Object> HandleSlots<T> {
    pub const fn new() -> Self {
        Self {
            chunks: [const { OnceLock::new() }; 32],
            used: AtomicUsize::new(0),
            vacant: PerProcess::new(),
        }
    }

    fn take(&'static self) -> &'static HandleSlot<T> {
        let mut vacant = lock(self.vacant.get_or_init(Mutex::default));
        if vacant.len() > QUARANTINE
            && let Some(slot) = vacant.pop_front()
        {
            return slot;
        }
        let number = self.used.fetch_add(1, Ordering::Relaxed) + FIRST_CHUNK;
        let chunk = (number / FIRST_CHUNK).ilog2();
        let empty = |_| {
            let contents = SlotContents { object: Weak::new(), count: 0, retained: None };
            HandleSlot { header: IcdHeader::new(), contents: Mutex::new(contents) }
        };
        let length = FIRST_CHUNK << chunk;
        &self.chunks[chunk as usize].get_or_init(|| (0..length).map(empty).collect())
            [number - length]
    }

    fn find(&self, raw: Raw) -> Result<&HandleSlot<T>> {
        let found = self.chunks.iter().map_while(OnceLock::get).find_map(|chunk| {
            let offset = raw.addr().wrapping_sub(chunk.as_ptr().addr());
            chunk.get(offset / size_of::<HandleSlot<T>>()).filter(|slot| slot.header.raw() == raw)
        });
        found.ok_or_else(T::invalid)
    }
}

/// An object's claim on its slot.
pub struct Handle<T: Object>(&'static HandleSlot<T>);

impl<T: Object> Handle<T> {
    pub fn new() -> Self {
        Self(T::slots().take())
    }
}

impl<T: Object> Drop for Handle<T> {
    fn drop(&mut self) {
        lock(&self.0.contents).object = Weak::new();
        lock(T::slots().vacant.get_or_init(Mutex::default)).push_back(self.0);
    }
}

/// A reference-counted OpenCL object. [`object!`] implements it.
pub trait Object: Send + Sync + Sized + 'static {
    /// The error for a handle that is not one of these.
    fn invalid() -> Error;

    fn slots() -> &'static HandleSlots<Self>;

    fn handle(&self) -> &Handle<Self>;

    fn raw(&self) -> Raw {
        self.handle().0.header.raw()
    }

    /// Gives the application its first reference.
    fn publish(self: Arc<Self>) -> Raw {
        let slot = self.handle().0;
        *lock(&slot.contents) =
            SlotContents { object: Arc::downgrade(&self), count: 1, retained: Some(self) };
        slot.header.raw()
    }

    fn lookup(raw: Raw) -> Result<Arc<Self>> {
        lock(&Self::slots().find(raw)?.contents).object.upgrade().ok_or_else(Self::invalid)
    }

    fn retain(raw: Raw) -> Result<()> {
        let mut contents = lock(&Self::slots().find(raw)?.contents);
        if contents.retained.is_none() {
            contents.retained = Some(contents.object.upgrade().ok_or_else(Self::invalid)?);
        }
        contents.count = contents.count.saturating_add(1);
        Ok(())
    }

    /// Returns the object if that was the application's last reference.
    fn give_up(raw: Raw) -> Result<Option<Arc<Self>>> {
        let mut contents = lock(&Self::slots().find(raw)?.contents);
        contents.count = contents.count.checked_sub(1).ok_or_else(Self::invalid)?;
        Ok(if contents.count == 0 { contents.retained.take() } else { None })
    }

    fn release(raw: Raw) -> Result<()> {
        Self::give_up(raw).map(drop)
    }

    /// The application's references, and one more for all of ours once it has none.
    fn reference_count(&self) -> cl_uint {
        lock(&self.handle().0.contents).count.max(1)
    }
}

/// Makes a type with a `handle` field an [`Object`]. `parameter` is what most calls name it.
macro_rules! object {
    ($type:ty, $invalid:expr, $parameter:literal) => {
        impl $crate::handle::Object for $type {
            fn invalid() -> $crate::Error {
                error!($invalid, $parameter, "the handle is null, released, or of another kind")
            }

            fn slots() -> &'static $crate::handle::HandleSlots<Self> {
                static SLOTS: $crate::handle::HandleSlots<$type> =
                    $crate::handle::HandleSlots::new();
                &SLOTS
            }

            fn handle(&self) -> &$crate::handle::Handle<Self> {
                &self.handle
            }
        }
    };
}
pub(crate) use object;
