//! Decides when a kernel is worth compiling again, and what that code may assume.
//!
//! Each shape of launch has one entry. Its next variant assumes of the arguments what has held in
//! all its launches so far, so an argument that changes costs one more compilation.

use crate::code::LoadedVariant;
use std::time::Duration;
use zeolite_abi::{KnownArguments, Variant};
use zeolite_hal::Report;

/// A kernel that has run for this long at one group size is worth compiling for that size.
const HOT: Duration = Duration::from_millis(3);
/// A first launch shows nothing of which arguments change, so it must last longer.
const HOT_AT_ONCE: Duration = Duration::from_millis(40);
/// An application that tries many group sizes does not get code for each.
const MAX_SHAPES: usize = 16;
/// After this many compilations for one shape, nothing is assumed of the arguments.
const MAX_GUESSES: u32 = 3;

#[derive(Default)]
pub struct LaunchProfile(Vec<ShapeProfile>);

struct ShapeProfile {
    /// The variant to compile next, or the last one that was asked for.
    variant: Variant,
    /// The run time that counts towards it; `None` once it has been asked for.
    warmth: Option<Duration>,
    compilations: u32,
    has_ended: bool,
    /// In the order of arrival, which puts those that assume most first.
    ready: Vec<LoadedVariant>,
}

impl ShapeProfile {
    fn has_shape_of(&self, launch: Variant) -> bool {
        let shape = |variant: &Variant| {
            (variant.group_size, variant.whole_groups, variant.huge, variant.images)
        };
        shape(&self.variant) == shape(&launch)
    }
}

/// `launch` is all that is known of one launch.
impl LaunchProfile {
    /// The code for launches of this shape. The caller checks what each assumes.
    pub fn code_for(&self, launch: Variant) -> &[LoadedVariant] {
        self.0.iter().find(|entry| entry.has_shape_of(launch)).map_or(&[], |entry| &entry.ready)
    }

    /// Returns a variant to compile, if it is time. One that may not be compiled yet stays due.
    pub fn account(
        &mut self,
        launch: Variant,
        report: Report,
        may_compile: bool,
    ) -> Option<Variant> {
        if self.0.len() < MAX_SHAPES && !self.0.iter().any(|entry| entry.has_shape_of(launch)) {
            self.0.push(ShapeProfile {
                variant: launch,
                warmth: Some(Duration::ZERO),
                compilations: 0,
                has_ended: false,
                ready: Vec::new(),
            });
        }
        let entry = self.0.iter_mut().find(|entry| entry.has_shape_of(launch))?;
        let common = entry.variant.arguments.common(&launch.arguments);
        if common != entry.variant.arguments {
            let gives_up = entry.compilations >= MAX_GUESSES;
            entry.variant.arguments = if gives_up { KnownArguments::default() } else { common };
            entry.warmth.get_or_insert(Duration::ZERO);
        }
        let is_first = !entry.has_ended;
        entry.has_ended |= report.ended;
        let warmth = entry.warmth.as_mut()?;
        *warmth = warmth.saturating_add(report.time);
        let guesses_values = entry.variant.arguments.values.iter().any(Option::is_some);
        let hot = if is_first && guesses_values { HOT_AT_ONCE } else { HOT };
        if *warmth < hot || !may_compile {
            return None;
        }
        entry.warmth = None;
        entry.compilations += 1;
        Some(entry.variant)
    }

    pub fn install(&mut self, variant: Variant, code: LoadedVariant) {
        if let Some(entry) = self.0.iter_mut().find(|entry| entry.has_shape_of(variant)) {
            entry.ready.push(code);
        }
    }
}
