//! The OpenCL layer through the system's ICD loader. `ZEOLITE_DEVICE` picks the device.

#[macro_use]
mod rig;

mod assumptions;
mod buffers;
mod built_ins;
mod cases;
mod command_buffers;
mod devices;
mod escape_loops;
mod events;
mod failures;
mod float_atomics;
mod function_pointers;
mod handles;
mod images;
mod kernels;
mod language;
mod large_kernels;
mod lifetime;
mod messages;
mod moving_memory;
mod pipes;
mod programs;
mod progress;
mod random;
mod shared_memory;
mod sub_devices;
mod textures;
mod timeline;
mod variants;
mod warps;
