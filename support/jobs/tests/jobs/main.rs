//! What needs no worker. Supervision is tested with the worker's crate.

mod binary;
mod cache;
mod protocol;
