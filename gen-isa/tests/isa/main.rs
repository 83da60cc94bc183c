//! The encoding and the rules, against Intel's compiler and assembler.

mod any_bits;
mod assembler;
mod intel_compiler;
mod messages;
mod rules;
