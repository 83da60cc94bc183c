//! Turns a Rust function into a C entry point.
//!
//! The C types come from the table field that the entry point is stored in, so the compiler checks
//! every function against the headers.

use super::status::{ApiError, Result};
use level_zero_sys::*;
use std::panic::{AssertUnwindSafe, catch_unwind};
use tracing::Level;
use zeolite_timeline as timeline;

/// A parameter type that can stand for the C type `C`.
pub trait FromC<C>: Sized {
    /// # Safety
    /// `value` is what the specification says of its parameter, or else null or a bad handle.
    unsafe fn from_c(value: C) -> Result<Self>;
}

impl<C> FromC<C> for C {
    unsafe fn from_c(value: C) -> Result<Self> {
        Ok(value)
    }
}

/// A C argument, as the log shows it.
pub trait Logged: Copy {
    fn bits(self) -> u64 {
        0
    }
}

macro_rules! logged_as_numbers {
    ($($type:ty),*) => {$(
        impl Logged for $type {
            fn bits(self) -> u64 {
                self as _
            }
        }
    )*};
}

logged_as_numbers!(u32, u64, usize);

impl<T> Logged for *const T {
    fn bits(self) -> u64 {
        self.addr() as u64
    }
}

impl<T> Logged for *mut T {
    fn bits(self) -> u64 {
        self.addr() as u64
    }
}

impl Logged for ze_ipc_mem_handle_t {}
impl Logged for ze_ipc_event_pool_handle_t {}
impl Logged for ze_ipc_event_counter_based_handle_t {}
impl Logged for ze_group_count_t {}
impl Logged for ze_group_size_t {}
impl Logged for ze_host_function_callback_t {}
impl Logged for zes_uuid_t {}

/// A function that can be called through the C function pointer type `Pointer`.
pub trait EntryPoint<Pointer, Parameters> {
    fn pointer(self) -> Pointer;
}

macro_rules! entry_points_of_every_length {
    () => {};
    ($($value:ident $C:ident $P:ident),+) => {
        impl<F, $($C: Logged, $P: FromC<$C>),+>
            EntryPoint<unsafe extern "C" fn($($C),+) -> ze_result_t, ($($P,)+)> for F
        where
            F: Fn($($P),+) -> Result,
        {
            fn pointer(self) -> unsafe extern "C" fn($($C),+) -> ze_result_t {
                unsafe extern "C" fn shim<F: Fn($($P),+) -> Result, $($C: Logged, $P: FromC<$C>),+>(
                    $($value: $C),+
                ) -> ze_result_t {
                    let call = Call::begin(std::any::type_name::<F>());
                    let outcome = catch_unwind(AssertUnwindSafe(|| {
                        const { assert!(size_of::<F>() == 0) };
                        let mut position = 0;
                        $(
                            position += 1;
                            // SAFETY: the client passes what the specification says.
                            let $value = unsafe { $P::from_c($value) }
                                .map_err(|error| error.at::<$C>(position))?;
                        )+
                        // SAFETY: `F` is a function item, which has one value and no bytes.
                        unsafe { std::mem::zeroed::<F>()($($value),+) }
                    }));
                    call.end(&[$($value.bits()),+], outcome)
                }
                shim::<F, $($C, $P),+>
            }
        }
        without_first!($($value $C $P),+);
    };
}

macro_rules! without_first {
    ($value:ident $C:ident $P:ident $(, $($rest:tt)+)?) => {
        entry_points_of_every_length!($($($rest)+)?);
    };
}

entry_points_of_every_length!(
    a CA A, b CB B, c CC C, d CD D, e CE E, g CG G, h CH H, i CI I, j CJ J, k CK K, l CL L, m CM M
);

/// The body of an entry point that returns a value in place of a result code.
pub fn returning<T>(name: &'static str, failure: T, body: impl FnOnce() -> Result<T>) -> T {
    let (call, mut value) = (Call::begin(name), failure);
    call.end(&[], catch_unwind(AssertUnwindSafe(|| body().map(|result| value = result))));
    value
}

struct Call {
    /// The Rust function's path.
    path: &'static str,
    start: Option<u64>,
}

impl Call {
    #[inline]
    fn begin(path: &'static str) -> Self {
        Self { path, start: timeline::is_on().then(timeline::now) }
    }

    #[inline]
    fn end(self, arguments: &[u64], outcome: std::thread::Result<Result>) -> ze_result_t {
        match outcome {
            Ok(Ok(())) if self.start.is_none() && !tracing::level_enabled!(Level::DEBUG) => {
                ZE_RESULT_SUCCESS
            }
            _ => self.report(arguments, outcome),
        }
    }

    #[inline(never)]
    fn report(self, arguments: &[u64], outcome: std::thread::Result<Result>) -> ze_result_t {
        const PANIC: ApiError =
            ApiError::new(ZE_RESULT_ERROR_UNKNOWN, "an internal error in the driver");
        let name = || {
            let without_generics = self.path.split('<').next().unwrap_or_default();
            without_generics.rsplit("::").next().unwrap_or_default()
        };
        let call = || {
            let arguments: Vec<_> = arguments.iter().map(|bits| format!("{bits:#x}")).collect();
            format!("{}({})", name(), arguments.join(", "))
        };
        if let Some(start) = self.start {
            timeline::record_call(name(), start);
        }
        match outcome.unwrap_or(Err(PANIC)) {
            Ok(()) => {
                tracing::debug!("{}", call());
                ZE_RESULT_SUCCESS
            }
            Err(ApiError { code: ZE_RESULT_NOT_READY, .. }) => {
                tracing::debug!("{}: not ready", call());
                ZE_RESULT_NOT_READY
            }
            Err(ApiError {
                code: code @ (ZE_RESULT_QUERY_TRUE | ZE_RESULT_QUERY_FALSE), ..
            }) => {
                tracing::debug!("{}: {}", call(), code == ZE_RESULT_QUERY_TRUE);
                code
            }
            Err(error) => fail(name(), call, &error),
        }
    }
}

/// Logs a failed call, keeps its text for the client, and returns its code.
fn fail(function: &str, call: impl Fn() -> String, error: &ApiError) -> ze_result_t {
    match error.is_probe {
        true => tracing::info!("{} returned {error}", call()),
        false => tracing::warn!("{} returned {error}", call()),
    }
    error.remember(function);
    error.code
}

/// Answers the call of a function that the driver lacks, given the export of its table and its field.
/// Clients try queries and Sysman to find out what there is.
pub fn unsupported(export: &str, field: &str) -> ze_result_t {
    let object =
        export.trim_end_matches("ProcAddrTable").trim_end_matches("Exp").replacen("Get", "", 1);
    let function = object + field.trim_start_matches("pfn");
    let is_probe = function.starts_with("zes") || function.contains("Get");
    let error =
        ApiError::new(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "the driver lacks this function");
    fail(&function, || function.clone(), &ApiError { is_probe, ..error })
}
