//! The application's pointers.
//!
//! [`In`] and [`Out`] are made only from the arguments of a C call. By making that call the
//! application promises that a pointer is null, or valid for as many items as the specification
//! says. That promise is what each access here rests on, so every count passed to these methods
//! must be the one that the specification gives for the pointer.

use std::ffi::{CStr, c_char, c_void};

/// Converts an argument of a C call to the type that the entry point takes.
pub trait FromC<C> {
    /// # Safety
    /// `value` is an argument of an OpenCL call that keeps the specification's promises.
    unsafe fn from_c(value: C) -> Self;
}

macro_rules! from_c {
    ($([$($generics:tt)*] $value:ident: $c:ty => $rust:ty = $convert:expr;)*) => {$(
        impl<$($generics)*> FromC<$c> for $rust {
            unsafe fn from_c($value: $c) -> Self {
                $convert
            }
        }
    )*};
}

from_c! {
    [] value: i32 => i32 = value;
    [] value: u32 => u32 = value;
    [] value: u32 => bool = value != 0;
    [] value: u64 => u64 = value;
    [] value: usize => usize = value;
    [] handle: *mut c_void => *mut c_void = handle;
    [] data: *mut c_void => UserData = UserData(data as usize);
    [T] pointer: *const T => In<T> = In(pointer);
    [T] pointer: *mut T => In<T> = In(pointer);
    [T] pointer: *mut T => Out<T> = Out(pointer);
    [T] pointers: *mut *const T => In<In<T>> = In(pointers.cast());
}

/// The application's callbacks are as safe to call as it is to call us.
macro_rules! callbacks {
    ($(($($parameter:ident),*))*) => {$(
        impl<$($parameter),*> FromC<Option<unsafe extern "C" fn($($parameter),*)>>
            for Option<extern "C" fn($($parameter),*)>
        {
            unsafe fn from_c(callback: Option<unsafe extern "C" fn($($parameter),*)>) -> Self {
                // SAFETY: the types differ only in `unsafe`.
                unsafe { std::mem::transmute(callback) }
            }
        }
    )*};
}

callbacks!((A, B)(A, B, C)(A, B, C, D));

/// A pointer that is only handed back to a callback, on any thread.
#[derive(Clone, Copy)]
pub struct UserData(usize);

impl UserData {
    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn get(self) -> *mut c_void {
        self.0 as *mut c_void
    }
}

/// Memory that the call may read. It is `None` to each method if the pointer is null.
#[repr(transparent)]
pub struct In<T = c_void>(*const T);

impl<T> Clone for In<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<T> {}

impl<T> In<T> {
    pub fn null() -> Self {
        Self(std::ptr::null())
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// For the driver to use.
    pub fn address(self) -> Option<usize> {
        (!self.is_null()).then_some(self.0 as usize)
    }

    /// For a parameter whose type depends on another.
    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }
}

impl<T: Copy> In<T> {
    pub fn get(self, index: usize) -> Option<T> {
        // SAFETY: see the module.
        (!self.is_null()).then(|| unsafe { self.0.add(index).read_unaligned() })
    }

    pub fn items(self, count: usize) -> Option<impl Iterator<Item = T>> {
        (!self.is_null()).then(|| (0..count).filter_map(move |index| self.get(index)))
    }

    /// A list of names and values with its terminating zero. Empty if the pointer is null.
    pub fn property_list(self) -> Vec<T>
    where
        T: Default + PartialEq,
    {
        let mut list = Vec::new();
        while let Some(name) = self.get(list.len()) {
            list.push(name);
            if name == T::default() {
                break;
            }
            list.extend(self.get(list.len()));
        }
        list
    }
}

impl<T> In<T> {
    pub fn bytes(&self, size: usize) -> Option<&[u8]> {
        let possible = !self.is_null() && isize::try_from(size).is_ok();
        // SAFETY: see the module.
        possible.then(|| unsafe { std::slice::from_raw_parts(self.0.cast(), size) })
    }
}

impl In<c_char> {
    /// Without the terminating zero.
    pub fn text(&self) -> Option<&[u8]> {
        // SAFETY: see the module.
        (!self.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }
}

/// Memory that the call may write. Writes through a null pointer are left out.
#[repr(transparent)]
pub struct Out<T = c_void>(*mut T);

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

impl<T> Out<T> {
    pub fn null() -> Self {
        Self(std::ptr::null_mut())
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// For the driver to use.
    pub fn address(self) -> Option<usize> {
        self.as_input().address()
    }

    pub fn as_input(self) -> In<T> {
        In(self.0)
    }

    pub fn set(self, value: T) {
        self.set_all([value]);
    }

    pub fn set_all(self, values: impl IntoIterator<Item = T>) {
        for (index, value) in values.into_iter().enumerate().filter(|_| !self.is_null()) {
            // SAFETY: see the module.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
    }

    pub fn set_bytes(self, bytes: &[u8]) {
        if !self.is_null() {
            // SAFETY: see the module.
            unsafe { self.0.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
    }
}
