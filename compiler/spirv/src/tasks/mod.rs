//! `SPV_INTEL_task_sequence`: tasks that run at the same time as the work-item that starts them.
//!
//! A work-item and its tasks are coroutines of one another. Each runs until it *pauses*: where it
//! waits for a pipe or a task, or polls memory. The reader leaves calls of two placeholders, for a
//! pause and for the address of the work-item's *pool* of sequences. Once all functions are read,
//! [`schedule`] gives each kernel that uses tasks its pool and a scheduler, and [`coroutines`] makes
//! the copies of functions in which the placeholders have a meaning.

mod coroutines;
mod plan;
mod schedule;

pub use plan::{Task, TaskPlan, ring};

use crate::reader::Reader;
use zeolite_ir::{Builder, Func, Space, Type, Value};

/// The type of a sequence, a pool and a frame.
pub const PRIVATE: Type = Type::Ptr(Space::Private);
const NO_POOL: &str = "A function that creates a task sequence was called through a pointer, or \
                       from another module.\n";

impl Reader<'_> {
    /// Outside a kernel with tasks, nothing else can run.
    pub fn pause_function(&mut self) -> Func {
        self.helper("task.pause", [&[], &[]], |b, _| b.ret(&[]))
    }

    pub fn pool_function(&mut self) -> Func {
        self.helper("task.pool", [&[], &[PRIVATE]], |b, module| {
            b.fail_launch(module.add_text(NO_POOL))
        })
    }
}

/// One of the words of [`ring`].
pub fn field(b: &mut Builder, ring: Value, offset: u64) -> Value {
    let address = b.ptr_add_imm(ring, offset);
    b.load(Type::I32, address)
}

pub fn set_field(b: &mut Builder, ring: Value, offset: u64, value: Value) {
    let address = b.ptr_add_imm(ring, offset);
    b.store(address, value);
}
