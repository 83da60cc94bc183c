//! Which thread holds which element of a matrix.

use zeolite_ir::{MatrixRole, MatrixType, Type};

pub const WARP: u32 = 32;
/// The lines of a tile, and the elements in a line of an accumulator's.
pub const TILE: u32 = 8;
/// The threads that share a line of a tile.
const QUAD: u32 = 4;

/// A row and a column.
pub type Place = [u32; 2];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    pub ty: MatrixType,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The elements go to the lanes in turn, row by row.
    Dense { lanes: u32 },
    /// Tiles whose lines run along an axis. A thread holds a run of neighbours in each tile.
    Tiles { axis: usize, run: u32 },
    /// Tiles along the axis of the sum, with each run packed into an `I32`.
    Factor,
}

impl Layout {
    /// Tensor cores multiply two tiles by one. For an odd number of tile rows it is better that
    /// they compute the transposed product.
    pub fn accumulator(ty: MatrixType) -> Self {
        let [rows, columns] = ty.shape().map(|side| side.div_ceil(TILE));
        let is_transposed = rows % 2 == 1 && columns % 2 == 0;
        Self { ty, kind: Kind::Tiles { axis: usize::from(!is_transposed), run: 2 } }
    }

    /// The axis along which a tile's lines run, and a thread's elements in a tile.
    pub fn tiling(self) -> (usize, u32) {
        match self.kind {
            Kind::Dense { .. } => (1, 1),
            Kind::Tiles { axis, run } => (axis, run),
            Kind::Factor => (usize::from(self.ty.role == MatrixRole::A), per_word(self.ty)),
        }
    }

    /// The number of tiles across the lines, and along them. They are numbered along them first.
    pub fn tiles(self) -> [u32; 2] {
        let ((axis, run), shape) = (self.tiling(), self.ty.shape());
        [shape[1 - axis].div_ceil(TILE), shape[axis].div_ceil(QUAD * run)]
    }

    /// The elements of each thread, with any that lie beyond the matrix.
    pub fn length(self) -> u32 {
        match self.kind {
            Kind::Dense { lanes } => self.ty.shape().iter().product::<u32>().div_ceil(lanes),
            _ => self.tiles().iter().product::<u32>() * self.tiling().1,
        }
    }

    pub fn register_types(self) -> Vec<Type> {
        match self.kind {
            Kind::Factor => vec![Type::I32; (self.length() / per_word(self.ty)) as usize],
            _ => vec![self.ty.element(); self.length() as usize],
        }
    }

    /// Threads that are this far apart hold the same elements.
    pub fn period(self) -> u32 {
        if let Kind::Dense { lanes } = self.kind { lanes } else { WARP }
    }

    pub fn place(self, thread: u32, index: u32) -> Place {
        if let Kind::Dense { lanes } = self.kind {
            let (position, columns) = (index * lanes + thread % lanes, self.ty.shape()[1]);
            return [position / columns, position % columns];
        }
        let ((axis, run), [_, along]) = (self.tiling(), self.tiles());
        let tile = index / run;
        let mut place = [tile / along * TILE + thread / QUAD; 2];
        place[axis] = (tile % along * QUAD + thread % QUAD) * run + index % run;
        place
    }

    pub fn contains(self, place: Place) -> bool {
        place.into_iter().zip(self.ty.shape()).all(|(at, side)| at < side)
    }

    /// The nearest place in the matrix, which is what a thread's spare elements copy.
    pub fn clamped_place(self, thread: u32, index: u32) -> Place {
        let (place, shape) = (self.place(thread, index), self.ty.shape());
        [0, 1].map(|axis| place[axis].min(shape[axis] - 1))
    }

    /// The first thread that holds an element, and its index there.
    pub fn home(self, place: Place) -> (u32, u32) {
        if let Kind::Dense { lanes } = self.kind {
            let position = place[0] * self.ty.shape()[1] + place[1];
            return (position % lanes, position / lanes);
        }
        let ((axis, run), [_, along]) = (self.tiling(), self.tiles());
        let (line, runs) = (place[1 - axis], place[axis] / run);
        let tile = line / TILE * along + runs / QUAD;
        (line % TILE * QUAD + runs % QUAD, tile * run + place[axis] % run)
    }
}

/// How many elements share 32 bits.
pub fn per_word(ty: MatrixType) -> u32 {
    (32 / ty.element().bits()).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_element_is_at_its_home() {
        use MatrixRole::*;
        for (element, role, rows, columns) in [
            (Type::I8, A, 7, 32),
            (Type::I16, B, 16, 24),
            (Type::F32, A, 1, 8),
            (Type::F32, B, 8, 64),
        ] {
            let ty = MatrixType::new(element, role, rows, columns).unwrap();
            for kind in [Kind::Dense { lanes: 16 }, Kind::Factor, Layout::accumulator(ty).kind] {
                let layout = Layout { ty, kind };
                let [rows, columns] = ty.shape();
                for place in (0..rows * columns).map(|at| [at / columns, at % columns]) {
                    let (thread, index) = layout.home(place);
                    assert!(thread < layout.period() && index < layout.length());
                    assert_eq!(layout.place(thread, index), place);
                }
            }
        }
    }
}
