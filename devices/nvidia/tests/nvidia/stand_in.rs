//! What can be shown without a GPU; see libcuda.c.

use crate::harness::*;
use crate::kernels;
use std::process::Command;
use std::sync::Arc;
use zeolite_abi::Target;
use zeolite_hal::Device;
use zeolite_oracle::launch_header;

/// Each call loads a library of its own, so tests share no state.
pub fn open() -> Vec<Arc<dyn Device>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("libcuda.c"), include_str!("libcuda.c")).unwrap();
    let mut cc = Command::new("cc");
    cc.current_dir(&folder).args(["-shared", "-fPIC", "-o", "stand-in.so", "libcuda.c"]);
    assert!(cc.status().unwrap().success());
    zeolite_nvidia::open_library(folder.path().join("stand-in.so").as_os_str(), false)
}

#[test]
fn without_a_driver_there_is_no_device() {
    assert!(
        zeolite_nvidia::open_library("libcuda-that-is-not-there.so".as_ref(), false).is_empty()
    );
    assert!(zeolite_nvidia::open_library("libm.so.6".as_ref(), false).is_empty());
}

#[test]
fn every_gpu_that_is_new_enough_is_listed() {
    let found: Vec<_> =
        open().iter().map(|gpu| (gpu.info().name.clone(), gpu.info().target)).collect();
    let driver = Some(zeolite_abi::CudaVersion(12040));
    let expected = [("Stand-in 0", 90), ("Stand-in 2", 75)];
    assert_eq!(found, expected.map(|(name, sm)| (name.to_owned(), Target::Nvidia { sm, driver })));
}

#[test]
fn a_launch_is_cut_into_grids_that_cuda_accepts() {
    let device = &open()[1];
    let (kernel, total) = (load(device, "count_threads", "store.1 data, 0:i8"), pages(1));
    let grid = [(1 << 33) + 1, 200_001, 450];
    run(device, launch(&kernel, launch_header(&grid, &[2, 2, 200]), &total.to_le_bytes(), 0))
        .unwrap();
    assert_eq!(read(device, total, 8), grid.iter().product::<u64>().to_le_bytes());
}

#[test]
fn freed_memory_serves_an_allocation_of_any_size() {
    let device = &open()[0];
    let free = device.free_memory().unwrap();
    let [first, second] = [(); 2].map(|()| device.allocate(1 << 20, 8).unwrap());
    let address = first.address();
    drop(first);
    assert_eq!(device.allocate((1 << 20) - 1000, 8).unwrap().address(), address);
    drop(second);
    assert_eq!(device.free_memory(), Ok(free));
    assert!(device.allocate(free, 8).is_ok());
}

#[test]
fn waiting() {
    kernels::a_running_kernel_holds_up_only_what_follows_it(&open()[0]);
    kernels::uploads_and_background_loads_come_after_a_waiting_kernel(&open()[0]);
}

#[test]
fn faulting() {
    kernels::a_fault_loses_the_device(&open()[0]);
}
