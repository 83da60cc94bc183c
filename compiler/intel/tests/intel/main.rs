//! Generated code, run by the real device code on the simulator and read by Intel's assembler.

/// Makes a test for each GPU of each function, which takes the GPU.
macro_rules! on_each_gpu {
    ($($test:ident),* $(,)?) => {
        on_each_gpu!(gen9 UHD_630: $($test)*);
        on_each_gpu!(xe_lp UHD_770: $($test)*);
        on_each_gpu!(xe_hpg A750: $($test)*);
        on_each_gpu!(xe2 B580: $($test)*);
    };
    ($module:ident $gpu:ident: $($test:ident)*) => {
        mod $module {
            $(#[test] fn $test() { super::$test(&crate::harness::$gpu) })*
        }
    };
}

mod assembler;
mod calls;
mod doubles;
mod faults;
mod harness;
mod matrices;
mod narrow;
mod patterns;
mod random_kernels;
mod source;
