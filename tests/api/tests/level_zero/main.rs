//! The driver, as a client sees it through the loader.

mod assumptions;
mod binaries;
mod cases;
mod devices;
mod events;
mod failures;
mod function_pointers;
mod handles;
mod hostile_modules;
mod images;
mod ipc;
mod kernels;
mod lifetime;
mod math_accuracy;
mod memory;
mod messages;
mod modules;
mod native_hosts;
mod queues;
mod tables;
mod timeline;
mod variants;

/// Adds `by` to each element.
const ADD: &str = "kernel void t(global int *data, int by) { data[get_global_id(0)] += by; }";
