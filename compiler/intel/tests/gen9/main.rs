//! Generated code, run by the real device code on the simulator and read by Intel's assembler.

mod assembler;
mod calls;
mod doubles;
mod faults;
mod harness;
mod patterns;
mod random_kernels;
mod source;
