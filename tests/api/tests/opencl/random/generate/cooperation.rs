//! What work-items do together: barriers, memory of the group, and atomics.

use super::places::{Place, Reach};
use super::types::{INT, Number, Shape, Space, Type, UINT};
use super::{GROUPS, Generator, LARGEST_TYPE};

/// How many counters start the buffer `out`. Local memory has as many.
pub const COUNTERS: u32 = 4;

const BARRIER: &str = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);";

/// Its operations commute.
#[derive(Clone, Copy)]
pub struct Counter {
    operations: &'static [&'static str],
    ty: Number,
}

impl Generator {
    /// This work-item's element of a new array, which is not yet in scope.
    pub(super) fn tile(&mut self, ty: &Type, space: Space) -> Place {
        let (name, group) = (self.name("t"), self.group);
        if space == Space::Local {
            self.line(format!("local {ty} {name}[{group}];"));
        } else {
            let start = format!("(global {ty} *)(scratch + {})", self.scratch_size);
            self.line(format!("_Static_assert(sizeof({ty}) <= {LARGEST_TYPE}, \"\");"));
            self.line(format!("global {ty} *{name} = {start} + get_group_id(0) * {group};"));
            self.scratch_size += GROUPS * group * LARGEST_TYPE;
        }
        let tile = Place::new(name, ty, space);
        let own = tile.part("[get_local_id(0)]", ty);
        self.fill(&own.text, ty);
        self.body.tiles.push(tile);
        own
    }

    /// Looks at a neighbour's element of a tile.
    pub(super) fn exchange(&mut self) -> Option<()> {
        if !self.body.is_uniform {
            return None;
        }
        self.line(BARRIER);
        let tiles: Vec<_> = self.body.tiles.iter().collect();
        if let Some(tile) = self.dice.pick_where(&tiles, |_| true).cloned() {
            let step = self.dice.between(1, 40);
            let neighbour = format!("[(get_local_id(0) + {step}) % get_local_size(0)]");
            // Its pointers may lead to its private memory.
            self.hash_sample(tile.part(&neighbour, &tile.ty), false);
            self.line(BARRIER);
        }
        Some(())
    }

    pub(super) fn start_counters(&mut self) {
        if self.dice.percent(50) {
            return;
        }
        let families: [&[&str]; 6] =
            [&["add", "sub", "inc", "dec"], &["and"], &["or"], &["xor"], &["min"], &["max"]];
        for _ in 0..COUNTERS {
            let (operations, ty) = (self.dice.pick(&families), self.dice.pick(&[INT, UINT]));
            self.counters.push(Counter { operations, ty });
        }
        self.line(format!("local uint counters[{COUNTERS}];"));
        self.line(format!(
            "if (get_local_id(0) == 0) for (int i = 0; i < {COUNTERS}; i++) counters[i] = in[i];"
        ));
        self.line(BARRIER);
    }

    pub(super) fn finish_counters(&mut self) {
        if !self.counters.is_empty() {
            self.line(BARRIER);
            self.mix(&format!("counters[get_local_id(0) % {COUNTERS}]"));
        }
    }

    pub(super) fn atomic(&mut self) -> Option<()> {
        if self.counters.is_empty() || self.body.calls_deep > 0 || self.dice.percent(25) {
            return self.own_atomic();
        }
        let index = self.dice.below(COUNTERS);
        let Counter { operations, ty } = self.counters[index as usize];
        let (space, array) = self.dice.pick(&[("global", "out"), ("local", "counters")]);
        let (operation, value) = (self.dice.pick(operations), self.number(ty, 1));
        let is_c11 = self.is_modern && self.dice.percent(50);
        let pointer = |ty: String| format!("({space} {ty} *){array} + {index}");
        self.line(match operation {
            "inc" | "dec" => format!("atomic_{operation}({});", pointer(ty.to_string())),
            _ if is_c11 => format!(
                "atomic_fetch_{operation}_explicit({}, {value}, memory_order_relaxed, memory_scope_device);",
                pointer(format!("atomic_{ty}"))
            ),
            _ => format!("atomic_{operation}({}, {value});", pointer(ty.to_string())),
        });
        Some(())
    }

    /// On memory that no other work-item writes, so the result can be used.
    fn own_atomic(&mut self) -> Option<()> {
        let Place { text, ty, .. } = self.place(1, |place| {
            matches!(place.ty.shape, Shape::Number(INT | UINT))
                && matches!(place.space, Space::Local | Space::Global)
                && place.is_writable
                && place.reach != Reach::Nowhere
        })?;
        let operation = self.dice.pick(&["add", "sub", "xor", "min", "max", "xchg", "cmpxchg"]);
        let operands = self.list(1 + u32::from(operation == "cmpxchg"), |this| this.value(&ty, 1));
        self.mix(&format!("atomic_{operation}(&{text}, {operands})"));
        Some(())
    }
}
