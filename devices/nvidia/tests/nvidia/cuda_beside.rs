//! An application that uses CUDA itself, on the same GPU.

use crate::harness::*;
use libloading::Library;
use zeolite_oracle::launch_header;

/// Calls a function of the driver API, all of whose parameters are integers or pointers.
fn call(cuda: &Library, name: &str, args: &[u64]) {
    let arg = |index: usize| args.get(index).copied().unwrap_or(0);
    // SAFETY: the test passes what cuda.h asks for, and on x86-64 further arguments are ignored.
    let status = unsafe {
        let function = cuda.get::<unsafe extern "C" fn(u64, u64, u64) -> i32>(name).unwrap();
        function(arg(0), arg(1), arg(2))
    };
    assert_eq!(status, 0, "{name}");
}

/// As [`call`], for a function whose first parameter receives its result.
fn fetch(cuda: &Library, name: &str, args: &[u64]) -> u64 {
    let mut result = 0u64;
    call(cuda, name, &[&[&raw mut result as u64], args].concat());
    result
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn both_use_the_same_memory_and_the_current_context_stays() {
    let device = real_gpu();
    // SAFETY: the device has loaded it already.
    let cuda = &unsafe { Library::new("libcuda.so.1") }.unwrap();
    let primary = fetch(cuda, "cuDevicePrimaryCtxRetain", &[0]);
    let own = fetch(cuda, "cuCtxCreate_v2", &[0, 0]);
    call(cuda, "cuCtxSetCurrent", &[primary]);
    let (theirs, ours) = (fetch(cuda, "cuMemAlloc_v2", &[4]), device.allocate(4, 4).unwrap());
    let triple = "old:i32 = load.4 data\n new:i32 = mul old, 3:i32\n store.4 data, new";

    for (context, address) in [(primary, theirs), (own, ours.address()), (0, theirs)] {
        call(cuda, "cuCtxSetCurrent", &[primary]);
        call(cuda, "cuMemsetD32_v2", &[address, 7, 1]);
        call(cuda, "cuCtxSynchronize", &[]);
        call(cuda, "cuCtxSetCurrent", &[context]);
        let (kernel, header) = (load(&device, "triple", triple), launch_header(&[1], &[1]));
        run(&device, launch(&kernel, header, &address.to_le_bytes(), 0)).unwrap();
        drop(kernel);
        assert_eq!(fetch(cuda, "cuCtxGetCurrent", &[]), context);
        call(cuda, "cuCtxSetCurrent", &[primary]);
        assert_eq!(fetch(cuda, "cuMemcpyDtoH_v2", &[address, 4]), 21);
    }
    call(cuda, "cuMemFree_v2", &[theirs]);
    call(cuda, "cuCtxDestroy_v2", &[own]);
}
