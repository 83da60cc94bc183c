//! The types that a setting can have, and how each is spelled.

use crate::{DeviceName, LogFilter};
use std::ffi::OsStr;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;
use zeolite_abi::{Checks, CpuIsa};

pub(crate) trait Value: Sized {
    const SYNTAX: &'static str;

    fn parse(text: &OsStr) -> Option<Self>;
}

impl<T: Value> Value for Option<T> {
    const SYNTAX: &'static str = T::SYNTAX;

    fn parse(text: &OsStr) -> Option<Self> {
        if text.is_empty() { Some(None) } else { T::parse(text).map(Some) }
    }
}

impl Value for PathBuf {
    const SYNTAX: &'static str = "a path";

    fn parse(text: &OsStr) -> Option<Self> {
        Some(text.into())
    }
}

macro_rules! textual_values {
    ($($type:ty, $syntax:expr, $parse:expr;)*) => {$(
        impl Value for $type {
            const SYNTAX: &'static str = $syntax;

            fn parse(text: &OsStr) -> Option<Self> {
                let parse: fn(&str) -> Option<Self> = $parse;
                parse(text.to_str()?.trim())
            }
        }
    )*};
}

textual_values! {
    String, "text", |text| Some(text.into());
    NonZeroUsize, "a positive number", |text| text.parse().ok();
    LogFilter, "a filter", LogFilter::parse;
    DeviceName, DeviceName::SYNTAX, |text| text.parse().ok();
    Checks, Checks::SYNTAX, |text| text.parse().ok();
    Bytes, "bytes, with an optional K, M, G or T", Bytes::from_text;
    Duration, "seconds", |text| {
        Duration::try_from_secs_f64(text.parse().ok()?).ok().filter(|time| !time.is_zero())
    };
    bool, "0 or 1", |text| match text.to_ascii_lowercase().as_str() {
        "1" | "on" | "true" | "yes" => Some(true),
        "0" | "off" | "false" | "no" => Some(false),
        _ => None,
    };
    Specialize, "0, 1 or eager", |text| match <bool as Value>::parse(text.as_ref()) {
        Some(is_on) => Some(if is_on { Specialize::WhenHot } else { Specialize::Off }),
        None => (text == "eager").then_some(Specialize::Eager),
    };
    CpuIsa, "avx2 or avx512", |text| match text {
        "avx2" => Some(CpuIsa::Avx2),
        "avx512" => Some(CpuIsa::Avx512),
        _ => None,
    };
}

/// When a kernel gets variants that are only faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specialize {
    Off,
    /// In the background, once it has run for long.
    WhenHot,
    /// Before each launch that has none.
    Eager,
}

/// A size, written with binary multiples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(pub u64);

const UNITS: [(char, u64); 4] = [('T', 1 << 40), ('G', 1 << 30), ('M', 1 << 20), ('K', 1 << 10)];

impl Bytes {
    fn from_text(text: &str) -> Option<Self> {
        let text = text.to_ascii_uppercase();
        let text = text.trim_end_matches("IB").trim_end_matches('B');
        let suffixed = UNITS.iter().find_map(|&(unit, by)| Some((text.strip_suffix(unit)?, by)));
        let (digits, scale) = suffixed.unwrap_or((text, 1));
        digits.trim().parse::<u64>().ok()?.checked_mul(scale).map(Self)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.iter().find(|(_, scale)| self.0 >= *scale) {
            Some((unit, scale)) => write!(f, "{:.1} {unit}iB", self.0 as f64 / *scale as f64),
            None => write!(f, "{} B", self.0),
        }
    }
}
