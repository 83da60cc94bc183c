//! Makes C functions of entry points: converts the arguments, stops panics, logs the call and
//! returns the error code in the way that the function's type calls for.

use super::client::{FromC, Out};
use crate::{Error, Result, ResultExt};
use opencl_sys::{CL_OUT_OF_HOST_MEMORY, cl_int};
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use zeolite_timeline as timeline;

/// A function item that can stand behind the C function type `C`. `Shape` is its own signature, and
/// `Name` a type that is named as the C function is.
pub trait EntryPoint<Name, C, Shape>: Copy {
    const C_FUNCTION: C;
}

pub const fn c_function<Name, C, Shape, F: EntryPoint<Name, C, Shape>>(_function: F) -> C {
    F::C_FUNCTION
}

/// The table entry `name`, which calls `function`. The table's type checks the parameters.
macro_rules! entry {
    ($name:ident = $function:expr) => {{
        #[allow(non_camel_case_types)]
        enum $name {}
        Some($crate::api::entry::c_function::<$name, _, _, _>($function))
    }};
}
pub(super) use entry;

/// A C function type with a function that always fails.
pub trait Unsupported<Name, const CODE: cl_int> {
    const C_FUNCTION: Self;
}

/// A table entry for a feature that is not there.
pub const fn unsupported<Name, const CODE: cl_int, C: Unsupported<Name, CODE>>() -> Option<C> {
    Some(C::C_FUNCTION)
}

#[inline]
fn guard<Name, F: Copy, T: Returned>(call: impl FnOnce(F) -> Result<T>) -> Result<T> {
    const { assert!(size_of::<F>() == 0, "an entry point is a function item") };
    // SAFETY: the type has no bytes, and `c_function` was given a value of it.
    let function = unsafe { std::mem::zeroed() };
    let start = timeline::is_on().then(timeline::now);
    let result = catch_unwind(AssertUnwindSafe(|| call(function))).unwrap_or_else(|_| {
        Err(error!(CL_OUT_OF_HOST_MEMORY, "", "an internal error in the layer"))
    });
    let error = result.as_ref().map_or_else(Some, Returned::error);
    if error.is_some() || start.is_some() || tracing::level_enabled!(tracing::Level::DEBUG) {
        report(name_of::<Name>(), start, error);
    }
    result
}

fn name_of<Name>() -> &'static str {
    std::any::type_name::<Name>().rsplit("::").next().unwrap_or_default()
}

#[cold]
fn report(name: &str, start: Option<u64>, error: Option<&Error>) {
    if let Some(start) = start {
        timeline::record_call(name, start);
    }
    match error {
        None => tracing::debug!("{name}"),
        Some(error) if error.is_probe => tracing::info!("{name} returned {error}"),
        Some(error) => tracing::warn!("{name} returned {error}"),
    }
}

/// Logs a call of a function that is not there. A query among those is how programs find that out.
fn reject<Name>(code: cl_int) -> Error {
    let name = name_of::<Name>();
    let error = error!(code, "", "no device has the feature that this function belongs to");
    let error = Error { is_probe: name.starts_with("clGet"), ..error };
    report(name, None, Some(&error));
    error
}

/// # Safety
/// `error` is a call's `errcode_ret`.
unsafe fn object(result: Result<*mut c_void>, error: *mut cl_int) -> *mut c_void {
    // SAFETY: as the caller promises.
    unsafe { Out::from_c(error) }.set(result.code());
    result.unwrap_or(null_mut())
}

/// Implements [`EntryPoint`] for one number of parameters and one way of returning.
macro_rules! shape {
    (
        ($($value:ident: $c:ident => $rust:ident),*) -> $result:ty,
        ($($extra:ident: $extra_type:ty)?) -> $c_result:ty,
        |$outcome:ident| $finish:expr
    ) => {
        impl<Name, F, $($c, $rust: FromC<$c>),*>
            EntryPoint<Name, unsafe extern "C" fn($($c,)* $($extra_type)?) -> $c_result, fn($($rust),*) -> $result>
            for F
        where
            F: Fn($($rust),*) -> $result + Copy,
        {
            const C_FUNCTION: unsafe extern "C" fn($($c,)* $($extra_type)?) -> $c_result = {
                unsafe extern "C" fn shim<Name, F: Fn($($rust),*) -> $result + Copy, $($c, $rust: FromC<$c>),*>(
                    $($value: $c,)* $($extra: $extra_type)?
                ) -> $c_result {
                    // SAFETY: these are the arguments of an OpenCL call.
                    #[allow(unused_unsafe)]
                    unsafe {
                        let $outcome = guard::<Name, _, _>(|function: F| function($($rust::from_c($value)),*));
                        $finish
                    }
                }
                shim::<Name, F, $($c, $rust),*>
            };
        }
    };
}

/// A pointer that a function returns with no error code. Null stands for any failure.
pub struct BarePointer(pub *mut c_void);

/// A pointer that is returned even if the call fails. The function has stored the code itself.
pub struct PartialResult(pub *mut c_void, pub Result<()>);

/// What an entry point returns, short of an `Err`.
trait Returned {
    fn error(&self) -> Option<&Error> {
        None
    }
}

impl Returned for () {}
impl Returned for *mut c_void {}
impl Returned for BarePointer {}

impl Returned for PartialResult {
    fn error(&self) -> Option<&Error> {
        self.1.as_ref().err()
    }
}

macro_rules! arity {
    ($($value:ident: $c:ident => $rust:ident),*) => {
        shape!(($($value: $c => $rust),*) -> Result<()>, () -> cl_int, |outcome| outcome.code());
        shape!(($($value: $c => $rust),*) -> Result<()>, () -> (), |_outcome| ());
        shape!(
            ($($value: $c => $rust),*) -> Result<*mut c_void>,
            (error: *mut cl_int) -> *mut c_void,
            |outcome| object(outcome, error)
        );
        shape!(
            ($($value: $c => $rust),*) -> Result<BarePointer>,
            () -> *mut c_void,
            |outcome| outcome.map_or(null_mut(), |bare| bare.0)
        );
        shape!(
            ($($value: $c => $rust),*) -> Result<PartialResult>,
            () -> *mut c_void,
            |outcome| outcome.map_or(null_mut(), |partial| partial.0)
        );

        impl<Name, const CODE: cl_int, $($c),*> Unsupported<Name, CODE>
            for unsafe extern "C" fn($($c),*) -> cl_int
        {
            const C_FUNCTION: Self = {
                extern "C" fn shim<Name, const CODE: cl_int, $($c),*>($(_: $c),*) -> cl_int {
                    reject::<Name>(CODE).code
                }
                shim::<Name, CODE, $($c),*>
            };
        }

        impl<Name, const CODE: cl_int, $($c),*> Unsupported<Name, CODE>
            for unsafe extern "C" fn($($c,)* *mut cl_int) -> *mut c_void
        {
            const C_FUNCTION: Self = {
                unsafe extern "C" fn shim<Name, const CODE: cl_int, $($c),*>(
                    $(_: $c,)* error: *mut cl_int
                ) -> *mut c_void {
                    // SAFETY: the last parameter of such a function is its `errcode_ret`.
                    unsafe { object(Err(reject::<Name>(CODE)), error) }
                }
                shim::<Name, CODE, $($c),*>
            };
        }
    };
}

macro_rules! arities {
    () => { arity!(); };
    ($value:ident: $c:ident => $rust:ident $(, $values:ident: $cs:ident => $rusts:ident)*) => {
        arity!($value: $c => $rust $(, $values: $cs => $rusts)*);
        arities!($($values: $cs => $rusts),*);
    };
}

arities!(
    a: C1 => R1, b: C2 => R2, c: C3 => R3, d: C4 => R4, e: C5 => R5, f: C6 => R6, g: C7 => R7,
    h: C8 => R8, i: C9 => R9, j: C10 => R10, k: C11 => R11, l: C12 => R12, m: C13 => R13,
    n: C14 => R14, o: C15 => R15, p: C16 => R16
);
