//! The parameter types for C's pointers.
//!
//! Values of these types come only from [`FromC`], whose caller promises that the pointer is null or
//! as the specification describes it. Their methods rely on that, and on being given the length that
//! the specification names.

use super::chain::Properties;
use super::entry::FromC;
use super::status::{ApiError, Result};
use level_zero_sys::*;
use std::ffi::{CStr, c_char, c_void};

impl<T> FromC<*const T> for Option<&T> {
    unsafe fn from_c(pointer: *const T) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { pointer.as_ref() })
    }
}

impl<T> FromC<*const T> for &T {
    unsafe fn from_c(pointer: *const T) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { pointer.as_ref() }.ok_or(ApiError::NULL_POINTER)
    }
}

impl<T> FromC<*mut T> for Option<&mut T> {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { pointer.as_mut() })
    }
}

impl<T> FromC<*mut T> for &mut T {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { pointer.as_mut() }.ok_or(ApiError::NULL_POINTER)
    }
}

impl FromC<*const c_char> for &CStr {
    unsafe fn from_c(pointer: *const c_char) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Ok(CStr::from_ptr(<&c_char>::from_c(pointer).map(|_| pointer)?)) }
    }
}

/// A function of the application's that takes its own data.
pub struct Callback(pub extern "C" fn(*mut c_void));

impl FromC<ze_host_function_callback_t> for Callback {
    unsafe fn from_c(function: ze_host_function_callback_t) -> Result<Self> {
        type Unsafe = unsafe extern "C" fn(*mut c_void);
        let function = function.ok_or(ApiError::NULL_POINTER)?;
        // SAFETY: the types differ only in `unsafe`, and the application asks for the call.
        Ok(Self(unsafe { std::mem::transmute::<Unsafe, extern "C" fn(*mut c_void)>(function) }))
    }
}

/// Stores an optional result.
pub fn store<T>(place: Option<&mut T>, value: T) {
    if let Some(place) = place {
        *place = value;
    }
}

/// A pointer that is not null, and that only a device follows.
#[derive(Clone, Copy)]
pub struct Address(pub u64);

impl<T> FromC<*const T> for Address {
    unsafe fn from_c(pointer: *const T) -> Result<Self> {
        if pointer.is_null() { Err(ApiError::NULL_POINTER) } else { Ok(Self(pointer as u64)) }
    }
}

impl<T> FromC<*mut T> for Address {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        // SAFETY: the pointer is not followed.
        unsafe { Self::from_c(pointer.cast_const()) }
    }
}

/// An array to read, or null. Its length is another parameter.
pub struct Array<T>(*const T);

impl<T> FromC<*const T> for Array<T> {
    unsafe fn from_c(pointer: *const T) -> Result<Self> {
        Ok(Self(pointer))
    }
}

impl<T> FromC<*mut T> for Array<T> {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        Ok(Self(pointer))
    }
}

impl FromC<*const c_void> for Array<u8> {
    unsafe fn from_c(pointer: *const c_void) -> Result<Self> {
        Ok(Self(pointer.cast()))
    }
}

impl<T> Array<T> {
    pub fn optional(&self, length: usize) -> Option<&[T]> {
        // SAFETY: see the module's comment.
        (!self.0.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.0, length) })
    }

    pub fn required(&self, length: usize) -> Result<&[T]> {
        self.optional(length).ok_or(ApiError::NULL_POINTER)
    }

    /// An array that may be null if it is empty.
    pub fn counted(&self, length: u32) -> Result<&[T]> {
        const NULL: ApiError =
            ApiError::new(ZE_RESULT_ERROR_INVALID_SIZE, "a null array has a length");
        if length == 0 { Ok(&[]) } else { self.optional(length as usize).ok_or(NULL) }
    }
}

/// An array to fill, or null. Its capacity is another parameter.
pub struct OutArray<T>(*mut T);

impl<T> FromC<*mut T> for OutArray<T> {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        Ok(Self(pointer))
    }
}

impl<T: Copy> OutArray<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    fn fitting_count(&self, capacity: usize, items: &[T]) -> usize {
        if self.0.is_null() { 0 } else { capacity.min(items.len()) }
    }

    /// Fills at most `capacity` places, and returns how many.
    pub fn fill(&self, capacity: usize, items: &[T]) -> usize {
        let count = self.fitting_count(capacity, items);
        if count != 0 {
            // SAFETY: see the module's comment.
            unsafe { self.0.copy_from_nonoverlapping(items.as_ptr(), count) };
        }
        count
    }

    /// The protocol of every list: a count of zero asks for the length, any other for the items.
    pub fn answer(&self, count: &mut u32, items: &[T]) {
        let filled = self.fill(*count as usize, items);
        *count = if filled == 0 { items.len() } else { filled } as u32;
    }

    /// The same for structures that have chains.
    pub fn answer_properties(&self, count: &mut u32, items: &[T]) {
        let filled = self.fitting_count(*count as usize, items);
        for (index, &item) in items[..filled].iter().enumerate() {
            // SAFETY: see the module's comment.
            let place = unsafe { Properties::from_c(self.0.wrapping_add(index)) };
            place.into_iter().for_each(|mut place| place.set(item));
        }
        *count = if filled == 0 { items.len() } else { filled } as u32;
    }
}

impl OutArray<c_char> {
    /// Gives as much of a string as fits, always with its terminator, or else the size that it needs.
    pub fn answer_text(&self, size: &mut usize, text: &str) {
        let terminated = |length| text.bytes().take(length).chain([0]).map(|byte| byte as c_char);
        let fitting: Vec<_> = terminated(size.saturating_sub(1)).collect();
        let filled = self.fill(*size, &fitting);
        *size = if filled == 0 { text.len() + 1 } else { filled };
    }
}

/// A fixed-size C string, cut short if need be.
pub fn fixed_text<const N: usize>(text: impl AsRef<[u8]>) -> [c_char; N] {
    let text = text.as_ref();
    std::array::from_fn(|i| text.get(i).filter(|_| i + 1 < N).map_or(0, |&byte| byte as c_char))
}
