//! Host pages that are locked and mapped for the GPUs.
//!
//! CUDA registers a page once for all devices and only frees whole registrations, while mappings
//! may overlap in any way. So the registrations are *segments* that together cover the mappings,
//! and nothing else: CUDA would go on copying to a page that had been freed, and not to the new one
//! at its address.

use crate::cuda::{self, CudaStatus, call};
use crate::gpu::{Current, NvidiaGpu};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};
use zeolite_hal::{Error, Memory, Result};
use zeolite_process::lock;

type PageRange = Range<u64>;

#[derive(Default)]
pub struct Registry {
    /// By their start. They do not overlap.
    segments: Mutex<BTreeMap<u64, Segment>>,
    /// Written while a segment that is in use is registered anew. It is taken before `segments`.
    cutting: RwLock<()>,
}

struct Segment {
    end: u64,
    /// The part of it that each mapping uses.
    users: Vec<PageRange>,
    /// False if the application has registered these pages itself.
    is_ours: bool,
}

impl Segment {
    fn is_using(&self, pages: &PageRange) -> bool {
        let reach =
            |at: u64| self.users.iter().filter(|user| user.contains(&at)).map(|u| u.end).max();
        std::iter::successors(Some(pages.start), |&at| reach(at)).any(|at| at >= pages.end)
    }
}

/// The part of `pages` in each segment that they touch, and that segment's start.
fn overlaps(segments: &BTreeMap<u64, Segment>, pages: &PageRange) -> Vec<(u64, PageRange)> {
    let touched = segments.range(..pages.end).rev().take_while(|(_, s)| s.end > pages.start);
    let part =
        |(&start, s): (&u64, &Segment)| (start, start.max(pages.start)..s.end.min(pages.end));
    touched.map(part).collect()
}

/// The starts of the segments around `pages` that have a page with no user.
fn partly_used(segments: &BTreeMap<u64, Segment>, pages: &PageRange) -> Vec<u64> {
    let starts = overlaps(segments, pages).into_iter().map(|(start, _)| start);
    starts.filter(|start| !segments[start].is_using(&(*start..segments[start].end))).collect()
}

impl Registry {
    /// Keeps all mapped pages registered, while work that may use them is given to CUDA.
    pub fn keep_whole(&self) -> RwLockReadGuard<'_, ()> {
        self.cutting.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Cuts the segments around `pages` down to what mappings still use.
    fn cut(&self, cuda: &Current, pages: &PageRange) -> Result<()> {
        let _cutting = self.cutting.write().unwrap_or_else(PoisonError::into_inner);
        let mut segments = lock(&self.segments);
        for start in partly_used(&segments, pages) {
            // SAFETY: nothing runs meanwhile, and the users' pages are mapped in the process.
            unsafe {
                call!(cuda, cuCtxSynchronize())?;
                let stale = segments.remove(&start).expect("it was just found");
                unregister(cuda, start, &stale)?;
                stale.users.iter().try_for_each(|user| cover(cuda, &mut segments, user))?;
            }
        }
        Ok(())
    }

    /// The first edge of a segment above `address`. One CUDA copy cannot cross it.
    pub fn next_edge(&self, address: u64) -> u64 {
        let segments = lock(&self.segments);
        let around = segments.range(..=address).next_back().map(|(_, segment)| segment.end);
        let next = || segments.range(address + 1..).next().map(|(&start, _)| start);
        around.filter(|&end| end > address).or_else(next).unwrap_or(u64::MAX)
    }
}

/// Makes sure that segments cover `pages`, and counts one more user of them.
///
/// # Safety
/// The pages stay mapped in the process while they have that user.
unsafe fn cover(
    cuda: &Current,
    segments: &mut BTreeMap<u64, Segment>,
    pages: &PageRange,
) -> Result<()> {
    let mut end = pages.end;
    let parts = overlaps(segments, pages).into_iter().map(|(_, part)| part);
    for part in parts.chain(std::iter::once(pages.start..pages.start)) {
        if part.end < end {
            // SAFETY: the caller answers for the pages.
            let is_ours = unsafe { register(cuda, part.end..end) }?;
            segments.insert(part.end, Segment { end, users: vec![], is_ours });
        }
        end = part.start;
    }
    for (start, part) in overlaps(segments, pages) {
        segments.entry(start).and_modify(|segment| segment.users.push(part));
    }
    Ok(())
}

/// Returns whether the registration is a new one.
///
/// # Safety
/// The pages are mapped in the process.
unsafe fn register(cuda: &Current, pages: PageRange) -> Result<bool> {
    // SAFETY: the caller answers for the pages.
    let attempt = |flags| unsafe {
        (cuda.cuMemHostRegister_v2)(
            pages.start,
            pages.end - pages.start,
            cuda::REGISTER_PORTABLE_AND_MAPPED | flags,
        )
    };
    match attempt(0) {
        CudaStatus::SUCCESS => Ok(true),
        CudaStatus::ALREADY_REGISTERED => Ok(false),
        // The application may import constant data.
        _ if attempt(cuda::REGISTER_READ_ONLY) == CudaStatus::SUCCESS => Ok(true),
        CudaStatus::OUT_OF_MEMORY => Err(Error::OutOfHostMemory),
        status => cuda.check(status, "cuMemHostRegister").map(|()| true),
    }
}

fn unregister(cuda: &Current, start: u64, segment: &Segment) -> Result<()> {
    // SAFETY: we registered these pages, and no kernel is using them.
    if segment.is_ours { unsafe { call!(cuda, cuMemHostUnregister(start)) } } else { Ok(()) }
}

/// Frees the segments around `pages` that have no user.
fn sweep(cuda: &Current, segments: &mut BTreeMap<u64, Segment>, pages: &PageRange) -> Result<()> {
    for (start, _) in overlaps(segments, pages) {
        if segments[&start].users.is_empty() {
            segments.remove(&start).map_or(Ok(()), |segment| unregister(cuda, start, &segment))?;
        }
    }
    Ok(())
}

pub struct HostRegistration {
    gpu: Arc<NvidiaGpu>,
    pages: PageRange,
}

impl HostRegistration {
    /// # Safety
    /// The pages stay mapped in the process until the result is dropped.
    pub unsafe fn new(gpu: Arc<NvidiaGpu>, pages: PageRange) -> Result<Self> {
        let cuda = gpu.enter()?;
        let mut segments = lock(&gpu.registry.segments);
        // SAFETY: as the caller promises.
        if let Err(error) = unsafe { cover(&cuda, &mut segments, &pages) } {
            return sweep(&cuda, &mut segments, &pages).and(Err(error));
        }
        Ok(Self { gpu: gpu.clone(), pages })
    }
}

impl Memory for HostRegistration {
    fn address(&self) -> u64 {
        self.pages.start
    }

    fn unmap_before(self: Box<Self>, pages: Arc<dyn Send + Sync>) {
        let gpu = self.gpu.clone();
        gpu.idle.run(self.pages.end - self.pages.start, move || drop((self, pages)));
    }
}

impl Drop for HostRegistration {
    fn drop(&mut self) {
        let mut segments = lock(&self.gpu.registry.segments);
        for (start, part) in overlaps(&segments, &self.pages) {
            let users = &mut segments.get_mut(&start).expect("it was just found").users;
            if let Some(index) = users.iter().position(|user| *user == part) {
                users.swap_remove(index);
            }
        }
        self.gpu.release(|cuda| sweep(cuda, &mut segments, &self.pages));
        if !partly_used(&segments, &self.pages).is_empty() {
            drop(segments);
            self.gpu.release(|cuda| self.gpu.registry.cut(cuda, &self.pages));
        }
    }
}
