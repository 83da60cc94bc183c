//! Replaces cooperative matrices with the elements that each work-item holds.
//!
//! A matrix has a *visible* layout, which gives indices their meaning and depends only on its shape.
//! On tensor cores it has a second one, which the hardware dictates. Shuffles convert between the
//! two where a program looks at elements.

mod elements;
mod expand;
mod fragments;
mod layout;
mod memory;
mod multiply;
mod plan;
mod shadows;

pub(crate) use elements::{resolve_element_pointers, resolve_lengths};
pub(crate) use expand::expand;
pub use plan::default_matrix_sub_groups;
pub(crate) use plan::{Plan, involves_matrix};
