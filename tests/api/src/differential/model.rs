//! What a launch does to integers, worked out on the host.

use super::arrays::Array;
use super::launch::Launch;
use super::program::*;
use super::{Grid, Memory};
use std::collections::BTreeMap;

pub struct Effects {
    /// The last value of each element that is read or written, by its array and index.
    pub cells: BTreeMap<(usize, u64), u32>,
    pub out: Vec<u32>,
}

struct Model<'a> {
    program: &'a Program,
    launch: &'a Launch,
    arrays: &'a [Array],
    /// With the one work-item that may touch each.
    cells: BTreeMap<(usize, u64), (u32, u32)>,
}

struct WorkItem {
    number: u32,
    /// The values of [`IDS`].
    ids: [u64; IDS.len()],
    /// The number of the work-item at the other end of its group.
    opposite: usize,
    registers: [u32; REGISTERS],
    trip: u32,
}

/// `None` if the launch races, overflows or leaves an array.
pub fn run(program: &Program, launch: &Launch, arrays: &[Array]) -> Option<Effects> {
    let mut model = Model { program, launch, arrays, cells: BTreeMap::new() };
    let mut items: Vec<_> =
        (0..launch.items() as u32).map(|n| WorkItem::new(n, launch.grid)).collect();
    for statement in &program.body {
        if let Statement::Exchange(register) = *statement {
            let values: Vec<_> =
                items.iter().map(|item| items[item.opposite].registers[register]).collect();
            for (item, value) in items.iter_mut().zip(values) {
                item.registers[register] = item.registers[register].wrapping_add(value);
            }
        }
        items.iter_mut().try_for_each(|item| model.execute(statement, item))?;
    }
    Some(Effects {
        cells: model.cells.into_iter().map(|(place, (value, _))| (place, value)).collect(),
        out: (0..REGISTERS).flat_map(|r| items.iter().map(move |item| item.registers[r])).collect(),
    })
}

impl WorkItem {
    fn new(number: u32, Grid { size, group, offset }: Grid) -> Self {
        let at = [u64::from(number) % size[0], u64::from(number) / size[0]];
        let local = [0, 1].map(|d| at[d] % group[d]);
        let local_size = [0, 1].map(|d| group[d].min(size[d] - (at[d] - local[d])));
        let opposite = [0, 1].map(|d| at[d] - local[d] + (local_size[d] - 1 - local[d]));
        let x = at[0] + offset[0];
        let (own_group, groups) = (at[0] / group[0], size[0].div_ceil(group[0]));
        Self {
            number,
            ids: [
                x,
                x >> 20,
                at[1] + offset[1],
                local[0],
                local[1],
                own_group,
                local_size[0],
                groups,
                size[0],
            ],
            opposite: (opposite[0] + opposite[1] * size[0]) as usize,
            registers: [number, 1, 2],
            trip: 0,
        }
    }
}

impl Model<'_> {
    fn execute(&mut self, statement: &Statement, item: &mut WorkItem) -> Option<()> {
        match statement {
            Statement::Load(to, from) => {
                let value = *self.cell(*from, item)?;
                item.registers[*to] = item.registers[*to].wrapping_mul(31).wrapping_add(value);
            }
            Statement::Store(to, value) => {
                let mask = u32::MAX >> (32 - 8 * self.program.element_bytes);
                *self.cell(*to, item)? = self.evaluate(value, item) & mask;
            }
            Statement::Assign(to, value) => {
                item.registers[*to] = item.registers[*to].wrapping_add(self.evaluate(value, item));
            }
            Statement::Loop(bound, body) => {
                for trip in 0..self.launch.numbers[*bound] {
                    item.trip = trip;
                    body.iter().try_for_each(|statement| self.execute(statement, item))?;
                }
            }
            Statement::If(value, body) if !self.evaluate(value, item).is_multiple_of(3) => {
                body.iter().try_for_each(|statement| self.execute(statement, item))?;
            }
            Statement::If(..) | Statement::Real(_) | Statement::Exchange(_) => {}
        }
        Some(())
    }

    fn evaluate(&self, value: &Integer, item: &WorkItem) -> u32 {
        match value {
            Integer::Register(index) => item.registers[*index],
            Integer::Constant(value) => *value,
            Integer::Number(index) => self.launch.numbers[*index],
            Integer::Id(index) => item.ids[*index] as u32,
            Integer::Length => (self.launch.pointers[1].base - self.launch.pointers[0].base) as u32,
            Integer::Binary(operator, left, right) => {
                let (left, right) = (self.evaluate(left, item), self.evaluate(right, item));
                match operator {
                    '+' => left.wrapping_add(right),
                    '-' => left.wrapping_sub(right),
                    '*' => left.wrapping_mul(right),
                    '^' => left ^ right,
                    '/' => left / right,
                    _ => left % right,
                }
            }
        }
    }

    fn cell(
        &mut self,
        Access { pointer, row, steps, side }: Access,
        item: &WorkItem,
    ) -> Option<&mut u32> {
        let (program, placed) = (self.program, self.launch.pointers[pointer]);
        let row = row + if steps { item.trip } else { 0 };
        let column = program.column.of(item.number, self.launch.items() as u32) + side;
        let distance = column + row * self.launch.pitch(program);
        let index =
            program.pointers[pointer].form.index(placed.start, distance, program.element_bytes)?;
        let array = &self.arrays[placed.array];
        let view = &array.views[placed.view];
        // An argument with an offset in a buffer is a sub-buffer, which starts there.
        let is_before_buffer = index < 0 && matches!(view.memory, Memory::Buffer(_));
        let element = placed.base.checked_add_signed(index);
        let element =
            element.filter(|element| view.elements.contains(element) && !is_before_buffer)?;
        let (value, owner) = self
            .cells
            .entry((placed.array, element))
            .or_insert_with(|| (array.get(element), item.number));
        (*owner == item.number).then_some(value)
    }
}
