//! Generated code, run by the real device code on the simulator and read by Intel's assembler.

mod assembler;
mod faults;
mod harness;
mod random_kernels;
