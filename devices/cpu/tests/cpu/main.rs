//! The device through the `Device` trait, with Rust functions standing in for compiled kernels.

mod harness;
mod kernels;
mod streams;
mod transfers;
