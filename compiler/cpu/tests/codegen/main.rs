//! Machine code must leave the same memory as the interpreter does.

mod coroutines;
mod harness;
mod patterns;
mod random_kernels;
mod random_records;
mod random_rows;
