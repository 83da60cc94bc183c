//! Decides when a kernel is worth compiling again, and what that code may assume.
//!
//! Each shape of launch has one entry. It assumes of the arguments what has held in all its launches
//! so far, so an argument that changes costs one more compilation.

use crate::code::Code;
use std::sync::Arc;
use std::time::Duration;
use zeolite_abi::{KnownArguments, Variant};

/// A kernel that has run for this long at one group size is worth compiling for that size.
const HOT: Duration = Duration::from_millis(3);
/// A first launch shows nothing of which arguments change, so it must last longer.
const HOT_AT_ONCE: Duration = Duration::from_millis(40);
/// An application that tries many group sizes does not get code for each.
const MAX_SHAPES: usize = 16;
/// After this many compilations for one shape, nothing is assumed of the arguments.
const MAX_GUESSES: u32 = 3;

#[derive(Default)]
pub struct Specializations(Vec<Entry>);

struct Entry {
    variant: Variant,
    state: State,
    compilations: u32,
    ended_launches: u32,
}

enum State {
    Warming(Duration),
    /// Being compiled, or failed.
    Asked,
    Ready(Arc<Code>),
}

/// Processor time that a launch has taken since its last report.
#[derive(Clone, Copy)]
pub struct Report {
    pub time: Duration,
    pub ended: bool,
}

impl Entry {
    fn has_shape_of(&self, launch: &Variant) -> bool {
        self.variant == Variant { arguments: self.variant.arguments, ..*launch }
    }

    fn suits_arguments_of(&self, launch: &Variant) -> bool {
        self.variant.arguments.common(&launch.arguments) == self.variant.arguments
    }
}

/// `launch` is all that is known of one launch.
impl Specializations {
    pub fn code_for(&self, launch: &Variant) -> Option<&Arc<Code>> {
        let entry = self.0.iter().find(|entry| entry.has_shape_of(launch))?;
        match &entry.state {
            State::Ready(code) if entry.suits_arguments_of(launch) => Some(code),
            _ => None,
        }
    }

    /// Returns a variant to compile, if it is time.
    pub fn account(&mut self, launch: &Variant, report: Report) -> Option<Variant> {
        if self.0.len() < MAX_SHAPES && !self.0.iter().any(|entry| entry.has_shape_of(launch)) {
            let state = State::Warming(Duration::ZERO);
            self.0.push(Entry { variant: *launch, state, compilations: 0, ended_launches: 0 });
        }
        let entry = self.0.iter_mut().find(|entry| entry.has_shape_of(launch))?;
        if !entry.suits_arguments_of(launch) {
            entry.variant.arguments = match entry.compilations {
                ..MAX_GUESSES => entry.variant.arguments.common(&launch.arguments),
                _ => KnownArguments::default(),
            };
            if !matches!(entry.state, State::Warming(_)) {
                entry.state = State::Warming(Duration::ZERO);
            }
        }
        let is_first = entry.ended_launches == 0;
        entry.ended_launches = entry.ended_launches.saturating_add(report.ended.into());
        let State::Warming(total) = &mut entry.state else { return None };
        *total += report.time;
        let guesses_values = entry.variant.arguments.values.iter().any(Option::is_some);
        if *total < if is_first && guesses_values { HOT_AT_ONCE } else { HOT } {
            return None;
        }
        entry.state = State::Asked;
        entry.compilations += 1;
        Some(entry.variant)
    }

    /// Drops the code if its assumptions have been given up meanwhile.
    pub fn install(&mut self, variant: &Variant, code: Arc<Code>) {
        if let Some(entry) = self.0.iter_mut().find(|entry| entry.variant == *variant) {
            entry.state = State::Ready(code);
        }
    }
}
