//! What the compiler and the runtime agree on: the jobs that a worker takes, the images that it
//! returns, and the memory layout of a launch. Plain data only.
#![forbid(unsafe_code)]

mod assumptions;
mod check;
mod cuda_version;
mod image;
mod image_format;
mod intel;
mod job;
mod known_arguments;
mod launch;
mod nvidia;
pub mod pipe;
pub mod print;
mod signature;
pub mod source;
mod target;
mod texture;
mod variant;
pub mod zebin;

pub use assumptions::*;
pub use check::*;
pub use cuda_version::*;
pub use image::*;
pub use image_format::*;
pub use intel::*;
pub use job::*;
pub use known_arguments::*;
pub use launch::*;
pub use nvidia::*;
pub use signature::*;
pub use target::*;
pub use texture::*;
pub use variant::*;
