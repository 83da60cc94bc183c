//! The size-then-data protocol of the `clGet*Info` functions.

use super::client::Out;
use crate::{Error, Result};
use opencl_sys::*;
use std::ffi::c_void;

/// The bytes of a query's result.
pub struct Answer(Vec<u8>);

/// Name the specification's type where the expression does not fix it: `answer::<cl_uint>(3)`.
pub fn answer<T: CValue>(value: T) -> Answer {
    let mut bytes = Vec::new();
    value.write(&mut bytes);
    Answer(bytes)
}

/// Fails if the application asks for the result and has too little room for it.
pub fn check_capacity(name: cl_uint, value: Out, capacity: usize, needed: usize) -> Result<()> {
    ensure!(
        value.is_null() || capacity >= needed,
        CL_INVALID_VALUE,
        "param_value_size",
        "the query {name:#x} gives {needed} bytes, and there is room for {capacity}"
    )
    // With no room at all, the application can only be after the size.
    .map_err(|error| Error { is_probe: capacity == 0, ..error })
}

impl Answer {
    pub fn send(self, name: cl_uint, capacity: usize, value: Out, size: Out<usize>) -> Result<()> {
        check_capacity(name, value, capacity, self.0.len())?;
        value.set_bytes(&self.0);
        size.set(self.0.len());
        Ok(())
    }

    /// A C string that need not be UTF-8.
    pub fn text(bytes: &[u8]) -> Self {
        Self([bytes, b"\0"].concat())
    }

    pub fn bytes(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    pub fn list<T: CValue>(items: impl IntoIterator<Item = T>) -> Self {
        let mut bytes = Vec::new();
        items.into_iter().for_each(|item| item.write(&mut bytes));
        Self(bytes)
    }

    pub fn empty() -> Self {
        Self(Vec::new())
    }
}

/// A value with a C form.
pub trait CValue {
    fn write(self, bytes: &mut Vec<u8>);
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl CValue for $type {
            fn write(self, bytes: &mut Vec<u8>) {
                bytes.extend(self.to_ne_bytes());
            }
        }
    )*};
}

integers!(i32 u32 u64 usize isize);

/// As a `cl_bool`.
impl CValue for bool {
    fn write(self, bytes: &mut Vec<u8>) {
        cl_bool::from(self).write(bytes);
    }
}

impl CValue for *mut c_void {
    fn write(self, bytes: &mut Vec<u8>) {
        (self as usize).write(bytes);
    }
}

impl CValue for &str {
    fn write(self, bytes: &mut Vec<u8>) {
        bytes.extend(self.bytes().chain([0]));
    }
}

/// As a `cl_name_version`.
pub struct NameVersion<'a>(pub &'a str, pub cl_version);

impl CValue for NameVersion<'_> {
    fn write(self, bytes: &mut Vec<u8>) {
        self.1.write(bytes);
        bytes
            .extend(self.0.bytes().chain(std::iter::repeat(0)).take(CL_NAME_VERSION_MAX_NAME_SIZE));
    }
}
