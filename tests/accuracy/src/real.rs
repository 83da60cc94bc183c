//! 128-bit floats from the MPFR library, which is loaded at run time.

use libloading::Library;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_long, c_void};
use std::mem::transmute;
use std::sync::LazyLock;

const PRECISION: c_long = 128;
const TO_NEAREST: c_int = 0;

static MPFR: LazyLock<Library> = LazyLock::new(|| {
    // SAFETY: MPFR runs nothing unsound when it is loaded.
    unsafe { Library::new("libmpfr.so.6") }.expect("MPFR 4.2 (Debian's libmpfr6) is installed")
});

/// The address of `mpfr_NAME`. Looking it up costs more than most calls, so it is kept.
fn address(name: &'static str) -> *mut c_void {
    thread_local! {
        static KNOWN: RefCell<BTreeMap<&'static str, *mut c_void>> = RefCell::default();
    }
    // SAFETY: only the address is read.
    let look_up = || unsafe { MPFR.get::<*mut c_void>(format!("mpfr_{name}").as_bytes()) };
    KNOWN.with_borrow_mut(|known| {
        *known.entry(name).or_insert_with(|| *look_up().expect("MPFR has the function"))
    })
}

/// Calls `mpfr_NAME`, with the C types that are written at the call.
macro_rules! mpfr {
    ($name:expr, $($arg:expr => $ty:ty),* ; $result:ty) => {{
        // SAFETY: each use spells out the prototype from mpfr.h, and passes initialised numbers.
        unsafe {
            transmute::<*mut c_void, unsafe extern "C" fn($($ty),*) -> $result>(address($name))(
                $($arg),*
            )
        }
    }};
}

/// An `mpfr_t`.
#[repr(C)]
pub struct Real {
    precision: c_long,
    sign: c_int,
    exponent: c_long,
    limbs: *mut c_void,
}

impl Real {
    fn computed(compute: impl FnOnce(*mut Self) -> c_int) -> Self {
        let mut real = Self { precision: 0, sign: 0, exponent: 0, limbs: std::ptr::null_mut() };
        mpfr!("init2", &raw mut real => *mut Self, PRECISION => c_long; ());
        compute(&raw mut real);
        real
    }

    pub fn new(value: f64) -> Self {
        Self::computed(
            |out| mpfr!("set_d", out => *mut Self, value => f64, TO_NEAREST => c_int; c_int),
        )
    }

    pub fn to_f64(&self) -> f64 {
        mpfr!("get_d", self => &Self, TO_NEAREST => c_int; f64)
    }

    /// The floor of the magnitude's logarithm, unless this is zero, infinite or a NaN.
    pub fn log2(&self) -> Option<i64> {
        (mpfr!("regular_p", self => &Self; c_int) != 0).then(|| self.exponent - 1)
    }

    pub fn unary(&self, name: &'static str) -> Self {
        Self::computed(
            |out| mpfr!(name, out => *mut Self, self => &Self, TO_NEAREST => c_int; c_int),
        )
    }

    pub fn binary(&self, name: &'static str, other: &Self) -> Self {
        Self::computed(
            |out| mpfr!(name, out => *mut Self, self => &Self, other => &Self, TO_NEAREST => c_int; c_int),
        )
    }

    pub fn with_integer(&self, name: &'static str, n: i64) -> Self {
        Self::computed(
            |out| mpfr!(name, out => *mut Self, self => &Self, n => c_long, TO_NEAREST => c_int; c_int),
        )
    }

    /// The logarithm of the magnitude of Γ, and Γ's sign.
    pub fn lgamma(&self) -> (Self, i32) {
        let mut sign = 0;
        let value = Self::computed(|out| {
            mpfr!("lgamma", out => *mut Self, &mut sign => &mut c_int, self => &Self,
                TO_NEAREST => c_int; c_int)
        });
        (value, sign)
    }

    /// The remainder, and the quotient's sign and low bits.
    pub fn remquo(&self, divisor: &Self) -> (Self, i64) {
        let mut quotient = 0;
        let value = Self::computed(|out| {
            mpfr!("remquo", out => *mut Self, &mut quotient => &mut c_long, self => &Self,
                divisor => &Self, TO_NEAREST => c_int; c_int)
        });
        (value, quotient)
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        mpfr!("clear", self => &mut Self; ());
    }
}
