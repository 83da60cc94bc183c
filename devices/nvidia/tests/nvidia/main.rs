//! The device against a stand-in for libcuda and, with `--ignored`, on a real GPU.

mod cuda_beside;
mod harness;
mod interleaving;
mod kernels;
mod random;
mod stand_in;
mod textures;
mod transfers;
