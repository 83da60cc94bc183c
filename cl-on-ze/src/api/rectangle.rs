//! The boxes of bytes that rectangular copies name.

use super::buffer::check_bounds;
use super::prelude::*;
use crate::core::{Buffer, MemoryRef};
use std::sync::Arc;

pub struct Rectangle {
    /// The offset of the first byte, and the distance from there to the end of the last.
    start: usize,
    span: usize,
    row_pitch: usize,
    slice_pitch: usize,
    extent: [usize; 3],
}

pub fn triple(values: In<usize>, parameter: &'static str) -> Result<[usize; 3]> {
    values.cast().get(0).ok_or_else(|| error!(CL_INVALID_VALUE, parameter, "it is null"))
}

/// Bytes per row, rows per slice, and slices.
pub fn extent(region: In<usize>) -> Result<[usize; 3]> {
    let extent = triple(region, "region")?;
    ensure!(!extent.contains(&0), CL_INVALID_VALUE, "region", "{extent:?} is empty")?;
    Ok(extent)
}

impl Rectangle {
    pub fn new(
        (origin, parameter): (In<usize>, &'static str),
        extent: [usize; 3],
        row_pitch: usize,
        slice_pitch: usize,
    ) -> Result<Self> {
        let origin = triple(origin, parameter)?;
        Self::checked(origin, extent, row_pitch, slice_pitch).ok_or_else(|| {
            error!(CL_INVALID_VALUE, parameter, "the pitches {row_pitch} and {slice_pitch} do not suit a region of {extent:?} at {origin:?}")
        })
    }

    /// A pitch of zero stands for the least possible.
    fn checked(
        origin: [usize; 3],
        extent: [usize; 3],
        row_pitch: usize,
        slice_pitch: usize,
    ) -> Option<Self> {
        let [width, height, depth] = extent;
        let row_pitch = if row_pitch == 0 { width } else { row_pitch };
        let slice_bytes = row_pitch.checked_mul(height)?;
        let slice_pitch = if slice_pitch == 0 { slice_bytes } else { slice_pitch };
        if row_pitch < width || slice_pitch < slice_bytes || !slice_pitch.is_multiple_of(row_pitch)
        {
            return None;
        }
        let offset = |[x, y, z]: [usize; 3]| {
            z.checked_mul(slice_pitch)?.checked_add(y.checked_mul(row_pitch)?)?.checked_add(x)
        };
        let (start, span) = (offset(origin)?, offset([width, height - 1, depth - 1])?);
        Some(Self { start, span, row_pitch, slice_pitch, extent })
    }

    pub fn in_buffer(&self, buffer: &Arc<Buffer>) -> Result<(MemoryRef, [usize; 2])> {
        check_bounds(buffer, self.start, self.span).of("region")?;
        Ok((buffer.place(self.start), [self.row_pitch, self.slice_pitch]))
    }

    pub fn on_host(&self, base: Option<usize>) -> Result<(MemoryRef, [usize; 2])> {
        let address = base.and_then(|base| base.checked_add(self.start)).ok_or_else(|| {
            error!(
                CL_INVALID_VALUE,
                "ptr", "it is null, or host_origin lies past the end of memory"
            )
        })?;
        Ok((MemoryRef::host(address), [self.row_pitch, self.slice_pitch]))
    }

    /// The addresses of the rows, which ascend.
    fn rows(&self, base: usize) -> impl Iterator<Item = usize> {
        let slices = (0..self.extent[2]).map(move |z| base + self.start + z * self.slice_pitch);
        slices.flat_map(move |slice| (0..self.extent[1]).map(move |y| slice + y * self.row_pitch))
    }

    /// Whether two boxes of one extent, in buffers at the given addresses, share a byte.
    pub fn overlaps(&self, base: usize, other: &Self, other_base: usize) -> bool {
        let (first, other_first) = (base + self.start, other_base + other.start);
        if first + self.span <= other_first || other_first + other.span <= first {
            return false;
        }
        let (width, mut others) = (self.extent[0], other.rows(other_base).peekable());
        self.rows(base).any(|row| {
            while others.next_if(|other| other + width <= row).is_some() {}
            others.peek().is_some_and(|&other| other < row + width)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn overlap_agrees_with_comparing_bytes() {
        let bytes =
            |r: &Rectangle| -> BTreeSet<_> { r.rows(0).flat_map(|row| row..row + 2).collect() };
        let fixed = Rectangle::checked([1, 1, 1], [2, 2, 2], 5, 20).unwrap();
        for (row_pitch, rows) in [(2, 2), (4, 3), (5, 4), (7, 2)] {
            for start in 0..70 {
                let moving =
                    Rectangle::checked([start, 0, 0], [2, 2, 2], row_pitch, row_pitch * rows)
                        .unwrap();
                assert_eq!(
                    fixed.overlaps(0, &moving, 0),
                    !bytes(&fixed).is_disjoint(&bytes(&moving))
                );
            }
        }
    }

    #[test]
    fn overflow_is_refused() {
        assert!(Rectangle::checked([0, 0, usize::MAX], [2, 2, 2], 0, 0).is_none());
        assert!(Rectangle::checked([0; 3], [2, usize::MAX, 1], 0, 0).is_none());
    }
}
