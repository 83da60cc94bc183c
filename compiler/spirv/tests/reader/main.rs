//! Modules written in SPIR-V's assembly, read and then run by the interpreter.

mod damage;
mod groups;
mod harness;
mod modules;
mod tasks;
mod values;
