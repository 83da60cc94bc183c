//! The driver's allocations: where they lie, which are freed, and which of their bits are defined.

use crate::zeros::Zeros;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use zeolite_abi::Check;
use zeolite_process::{PerProcess, lock};

/// Freed memory is kept from reuse until this much more has been freed.
const QUARANTINE_BYTES: u64 = 256 << 20;
const QUARANTINE_COUNT: usize = 4096;

/// A byte of a shadow has a bit set for each defined bit.
const DEFINED: u8 = 0xff;

#[derive(Default)]
pub struct Memory(Mutex<State>);

#[derive(Default)]
struct State {
    regions: BTreeMap<u64, Arc<Region>>,
    /// All the regions in order, until they change.
    sorted: Option<Arc<[Arc<Region>]>>,
    quarantine: VecDeque<(Registration, Box<dyn Send>)>,
    quarantine_bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    /// Or the host may write it unseen.
    Defined,
    Undefined,
}

pub(crate) struct Region {
    pub start: u64,
    pub size: u64,
    /// No other memory lies within this many bytes of its end.
    pub guard: u64,
    is_freed: AtomicBool,
    /// `None` once all is defined.
    shadow: Mutex<Option<Shadow>>,
}

struct Shadow {
    bytes: Arc<Zeros>,
    /// All before this offset has been seen to be defined.
    first_doubt: u64,
}

/// Keeps an allocation known. It must be dropped before the addresses are used for anything else.
pub struct Registration(Arc<Region>);

impl Region {
    pub fn is_freed(&self) -> bool {
        self.is_freed.load(Ordering::Relaxed)
    }

    pub fn addresses(&self) -> Range<u64> {
        self.start..self.start + self.size
    }

    /// A byte for each of its own, unless all are defined.
    pub fn shadow(&self) -> Option<Arc<Zeros>> {
        let mut shadow = lock(&self.shadow);
        let Shadow { bytes, first_doubt } = shadow.as_mut()?;
        // SAFETY: the shadow has the region's size. A kernel that still writes it can only make
        // this miss a fault.
        let all = unsafe { std::slice::from_raw_parts(bytes.start(), self.size as usize) };
        let mut pieces = all[*first_doubt as usize..].chunks(256);
        let is_defined = |piece: &[u8]| piece.iter().fold(DEFINED, |a, b| a & b) == DEFINED;
        match pieces.position(|piece| !is_defined(piece)) {
            Some(defined) => *first_doubt += 256 * defined as u64,
            None => *shadow = None,
        }
        shadow.as_ref().map(|shadow| shadow.bytes.clone())
    }
}

impl Memory {
    pub fn get() -> &'static Self {
        static MEMORY: PerProcess<Memory> = PerProcess::new();
        MEMORY.get_or_init(Self::default)
    }

    /// No other memory may lie within `guard` bytes of the allocation's end.
    pub fn add(&self, start: u64, size: u64, guard: u64, contents: Contents) -> Registration {
        let checks = zeolite_settings::get().check.unwrap_or_default();
        let is_shadowed = contents == Contents::Undefined && checks.has(Check::Uninitialised);
        let bytes = is_shadowed.then(|| Zeros::new(size, true)).flatten();
        let shadow = Mutex::new(bytes.map(|bytes| Shadow { bytes: bytes.into(), first_doubt: 0 }));
        let region = Arc::new(Region { start, size, guard, is_freed: false.into(), shadow });
        let mut state = lock(&self.0);
        state.regions.insert(start, region.clone());
        state.sorted = None;
        Registration(region)
    }

    /// From now on an access is a use after free. `owner` keeps the addresses from being reused,
    /// and is dropped some time later.
    pub fn free(&self, registration: Registration, owner: Box<dyn Send>) {
        registration.0.is_freed.store(true, Ordering::Relaxed);
        *lock(&registration.0.shadow) = None;
        let (mut state, mut released) = (lock(&self.0), Vec::new());
        while state.quarantine_bytes > QUARANTINE_BYTES
            || state.quarantine.len() >= QUARANTINE_COUNT
        {
            let Some(oldest) = state.quarantine.pop_front() else { break };
            state.quarantine_bytes -= oldest.0.0.size;
            released.push(oldest);
        }
        state.quarantine_bytes += registration.0.size;
        state.quarantine.push_back((registration, owner));
        drop(state);
    }

    /// The allocation that `address` lies in, or is the end of.
    pub(crate) fn find(&self, address: u64) -> Option<Arc<Region>> {
        let state = lock(&self.0);
        let (_, region) = state.regions.range(..=address).next_back()?;
        (address - region.start <= region.size).then(|| region.clone())
    }

    pub(crate) fn sorted(&self) -> Arc<[Arc<Region>]> {
        let State { regions, sorted, .. } = &mut *lock(&self.0);
        sorted.get_or_insert_with(|| regions.values().cloned().collect()).clone()
    }

    /// For an allocation that is written in ways that the checker does not see.
    pub fn define_all(&self, address: u64) {
        self.find(address).into_iter().for_each(|region| *lock(&region.shadow) = None);
    }

    /// Notes that bytes are written: copied `from` some address, or else with defined values.
    pub fn write(&self, to: u64, from: Option<u64>, size: u64) {
        let Some(target) = self.find(to) else { return };
        let size = size.min(target.start + target.size - to);
        let source = from.and_then(|from| {
            let region = self.find(from).filter(|at| from + size <= at.start + at.size)?;
            Some((region.shadow()?, from - region.start))
        });
        if source.is_none() && size == target.size {
            return *lock(&target.shadow) = None;
        }
        let Some(shadow) = target.shadow() else { return };
        // SAFETY: both ranges lie in their shadows.
        unsafe {
            let to = shadow.start().add((to - target.start) as usize);
            match source {
                Some((from, offset)) => {
                    to.copy_from(from.start().add(offset as usize), size as usize)
                }
                None => to.write_bytes(DEFINED, size as usize),
            }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut state = lock(&Memory::get().0);
        if state.regions.get(&self.0.start).is_some_and(|known| Arc::ptr_eq(known, &self.0)) {
            state.regions.remove(&self.0.start);
            state.sorted = None;
        }
    }
}
