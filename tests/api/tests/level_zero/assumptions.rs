//! Launches that break what a kernel's other launches let its code assume.

use std::ffi::c_void;
use zeolite_tests::process::isolated;
use zeolite_tests::*;

const EAGER: &[(&str, &str)] = &[("ZEOLITE_SPECIALIZE", "eager")];

#[test]
fn the_end_of_an_array_may_be_the_start_of_the_next_allocation() {
    isolated(EAGER, || {
        // CUDA puts allocations of this size side by side.
        const BYTES: usize = 2 << 20;
        let rig = Rig::default();
        let starts = [(); 8].map(|()| rig.allocate(ZE_MEMORY_TYPE_DEVICE, BYTES) as usize);
        let begin = starts.into_iter().find(|start| starts.contains(&(start + BYTES)));
        let (begin, out) = (begin.unwrap_or(starts[0]), rig.buffer([0; 64]));
        let kernel = rig.kernel(
            "kernel void t(global int *begin, global int *end, global int *out, int last) {
                int i = get_global_id(0);
                begin[last - i] = 1;
                end[-1 - i] = 2;
                out[i] = begin[last - i];
            }",
        );
        kernel.argument(0, begin).argument(1, begin + BYTES).argument(2, out.pointer());
        rig.launch(kernel.argument(3, BYTES as i32 / 4 - 1), 64, 64);
        assert_eq!(*out, [2; 64]);
    });
}

#[test]
fn a_resident_array_that_is_no_argument_may_be_large() {
    let rig = Rig::default();
    skip_unless!(rig.is_cpu(), "a GPU would lock gigabytes of memory");
    const START: usize = 5 << 29;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the mapping is new, and the bytes lie in it. The 2 GiB before the array turn a crash
    // into a wrong result.
    let array: *mut c_void = unsafe {
        let memory = libc::mmap(null_mut(), 5 << 30, access, flags, -1, 0);
        assert_ne!(memory, libc::MAP_FAILED);
        memory.byte_add((2 << 30) + START).write_bytes(7, 64);
        memory.byte_add(2 << 30)
    };
    check!(zeContextMakeMemoryResident(rig.context, rig.device, array, 3 << 30));
    let kernel = rig.kernel(
        "kernel void t(global int *out, global uchar *global *stored, uint start) {
            uint i = get_global_id(0);
            out[i] = stored[0][start + i];
        }",
    );
    let (out, stored) = (rig.buffer([0; 64]), rig.buffer([array]));
    kernel.argument(0, out.pointer()).argument(1, stored.pointer()).argument(2, START as u32);
    rig.launch(kernel, 64, 64);
    assert_eq!(*out, [7; 64]);
}
