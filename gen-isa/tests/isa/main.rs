//! The encoding and the rules, against Intel's compiler and assembler.

mod any_bits;
mod intel_compiler;
mod rules;
