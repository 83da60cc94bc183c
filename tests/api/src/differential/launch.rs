//! Random launches. One is drawn again until the model finds it legal.

use super::arrays::Array;
use super::model::{self, Effects};
use super::program::*;
use super::{Abilities, Grid, Memory};
use rand::{Rng, rngs::SmallRng};

/// Of choosing arrays, and of placing the pointers in each choice.
const ATTEMPTS: usize = 100;

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub grid: Grid,
    /// The values of [`NUMBERS`].
    pub numbers: [u32; NUMBERS.len()],
    pub factor: f64,
    pub pointers: [Placed; POINTERS],
}

/// Where a pointer points, and its start argument.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placed {
    pub array: usize,
    pub view: usize,
    /// The element of the array.
    pub base: u64,
    pub start: u64,
}

impl Launch {
    /// It shares some choices with the `last`, so that code which assumed those meets it.
    pub fn new(
        program: &Program,
        arrays: &[Array],
        abilities: Abilities,
        last: Option<&Self>,
        rng: &mut SmallRng,
    ) -> (Self, Effects) {
        let mut grid = grid(program.item, abilities, rng);
        if let Some(last) = last.filter(|_| rng.random_bool(0.6)) {
            grid = Grid { offset: pick(rng, &[grid.offset, last.grid.offset]), ..last.grid };
        }
        let columns = grid.size.iter().product::<u64>() as u32
            * if program.column == Column::Pair { 2 } else { 1 };
        let mut numbers = [
            columns + pick(rng, &[0, 0, 1, 16]),
            rng.random_range(0..=MAX_TRIPS),
            rng.random_range(1..=MAX_TRIPS),
            pick(rng, &[1, 2, 3, 7, 41, 64, 1000, u32::MAX]),
        ];
        for (number, old) in numbers.iter_mut().zip(last.iter().flat_map(|last| last.numbers)) {
            *number = pick(rng, &[*number, old, old]);
        }
        numbers[0] = numbers[0].max(columns);
        let factor = rng.random_range(0.25..4.0);
        let mut launch = Self { grid, numbers, factor, pointers: Default::default() };
        for _ in 0..ATTEMPTS {
            let mut chosen: [usize; POINTERS] = match rng.random_range(0..8) {
                0..3 => [0; _],
                3 => [rng.random_range(0..arrays.len()); _],
                4 | 5 => {
                    let first = rng.random_range(0..arrays.len());
                    std::array::from_fn(|index| (first + index) % arrays.len())
                }
                _ => [(); _].map(|()| pick(rng, &[0, 0, 1, 2, 3])),
            };
            for (index, array) in chosen.iter_mut().enumerate() {
                if program.needs_address(index)
                    && arrays[*array].views[0].memory.address().is_none()
                {
                    *array = arrays.len() - 1;
                }
            }
            if program.is_range {
                chosen[1] = chosen[0];
            }
            for _ in 0..ATTEMPTS {
                if launch.place_all(program, arrays, chosen, rng).is_some()
                    && let Some(effects) = model::run(program, &launch, arrays)
                {
                    return (launch, effects);
                }
            }
        }
        panic!("no legal launch was found for\n{program}")
    }

    pub fn items(&self) -> usize {
        self.grid.size.iter().product::<u64>() as usize
    }

    pub fn pitch(&self, program: &Program) -> u32 {
        program.fixed_pitch.unwrap_or(self.numbers[0])
    }

    /// Pointers into one array get to the same rows of it, from wherever they point.
    fn place_all(
        &mut self,
        program: &Program,
        arrays: &[Array],
        chosen: [usize; POINTERS],
        rng: &mut SmallRng,
    ) -> Option<()> {
        let pitch = u64::from(self.pitch(program));
        let span = pitch * u64::from(ROWS + MAX_TRIPS + 1);
        let window = |array| window(array, span, program.element_bytes, rng);
        let windows: Vec<_> = arrays.iter().map(window).collect();
        for (index, array) in chosen.into_iter().enumerate() {
            let target = windows[array] + pitch * pick(rng, &[0, 0, 0, 1]);
            let mut draws =
                (0..8).map(|_| self.place(program, index, (array, &arrays[array]), target, rng));
            self.pointers[index] = draws.find_map(|placed| placed)?;
        }
        Some(())
    }

    fn place(
        &self,
        program: &Program,
        index: usize,
        (array, Array { views, .. }): (usize, &Array),
        target: u64,
        rng: &mut SmallRng,
    ) -> Option<Placed> {
        let form = program.pointers[index].form;
        let is_end = program.is_range && index == 1;
        let any = rng.random_range(0..views.len());
        let view = if is_end { self.pointers[0].view } else { pick(rng, &[0, any]) };
        let (memory, elements) = (views[view].memory, &views[view].elements);
        let inside = rng.random_range(elements.clone());
        let near = target.saturating_sub(rng.random_range(0..1000));
        // From here, a 32-bit index of elements or bytes wraps between two work-items.
        let reach = pick(rng, &[1 << 31, 1 << 32, 1 << 32, (1 << 32) / program.element_bytes]);
        let far = (target + rng.random_range(1..16)).checked_sub(reach);
        let base = match far {
            _ if is_end => elements.end,
            Some(far) if rng.random_bool(0.7) => far,
            _ => pick(rng, &[elements.start, elements.start, elements.end, inside, inside, near]),
        };
        let mut offset = base.checked_sub(elements.start).filter(|_| base <= elements.end)?;
        if let Memory::Buffer(_) = memory {
            offset -= offset % (Memory::BUFFER_ALIGN / program.element_bytes);
            if program.needs_address(index) || elements.start + offset > target {
                return None;
            }
        }
        let base = elements.start + offset;
        let start = form.start_for(target as i64 - base as i64, program.element_bytes)?;
        elements.contains(&target).then_some(Placed { array, view, base, start })
    }
}

/// The first of `span` elements. In a large array they lie where a 32-bit index changes its sign
/// or wraps, or beyond that.
fn window(array: &Array, span: u64, element_bytes: u64, rng: &mut SmallRng) -> u64 {
    let last = array.elements - span;
    let anywhere = rng.random_range(0..=last);
    if array.is_small() {
        return pick(rng, &[0, last, anywhere, anywhere, anywhere]);
    }
    let edge = pick(rng, &[1 << 31, 1 << 32]) / pick(rng, &[1, element_bytes]);
    let across = edge - rng.random_range(0..64);
    pick(rng, &[0, last, last, anywhere, across, across, edge + 4096]).min(last)
}

fn grid(item: Item, abilities: Abilities, rng: &mut SmallRng) -> Grid {
    let rows = [[1, 1], [8, 1], [16, 1], [32, 1], [41, 1], [64, 1], [96, 1]];
    let boxes = [[8, 4], [3, 5], [1, 16], [16, 2]];
    let is_flat = item != Item::LinearId || rng.random_bool(0.3);
    let group = if is_flat { pick(rng, &rows) } else { pick(rng, &boxes) };
    let layers = if is_flat { 1 } else { rng.random_range(1..=2) };
    let count = rng.random_range(1..=ITEMS as u64 / (group[0] * group[1] * layers));
    let mut size = [count * group[0], layers * group[1]];
    if abilities.uneven_groups && rng.random_bool(0.3) {
        size[0] -= rng.random_range(0..group[0]);
    }
    let offsets = [0, 0, 0, 7, 1000, (1 << 31) - 20, (1 << 32) - 20, 1 << 33];
    let offset = match item {
        Item::GlobalId => [0; 2],
        _ => [pick(rng, &offsets).min(abilities.max_global_offset), pick(rng, &[0, 3])],
    };
    Grid { size, group, offset }
}
