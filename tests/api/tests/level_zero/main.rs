//! The driver, as a client sees it through the loader.

mod as_intel;
mod assumptions;
mod batches;
mod binaries;
mod cases;
mod counters;
mod default_context;
mod devices;
mod events;
mod failures;
mod function_pointers;
mod graphs;
mod handles;
mod host_functions;
mod hostile_modules;
mod images;
mod intel_code;
mod ipc;
mod kernels;
mod lifetime;
mod managed_memory;
mod math_accuracy;
mod matrices;
mod memory;
mod messages;
mod modules;
mod mutable_lists;
mod native_hosts;
mod parameters;
mod queues;
mod root_barriers;
mod sub_devices;
mod sync_points;
mod tables;
mod timeline;
mod variants;

/// Adds `by` to each element.
const ADD: &str = "kernel void t(global int *data, int by) { data[get_global_id(0)] += by; }";

/// A context, unless the loader under test is older than Level Zero 1.17.
fn rig_for_1_17() -> Option<zeolite_tests::Rig> {
    let is_new = zeolite_tests::loader().zeCommandListAppendHostFunction.is_some();
    if !is_new {
        zeolite_tests::report_skip("the loader is older than 1.17");
    }
    is_new.then(Default::default)
}
