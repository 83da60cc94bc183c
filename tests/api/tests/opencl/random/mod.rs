//! Random OpenCL C on the device, against the same source compiled for the host.
//!
//! `ORACLE_SEEDS` picks the seeds. A kernel that fails is left in `target/tmp`. To reduce it, name
//! its seed alone, and an edited copy in `ORACLE_SOURCE`.

mod generate;
mod host;

use crate::rig::*;
use generate::{Case, OPTIONS};
use host::Host;

/// Kernels to a program, since starting the compilers costs as much as a kernel does.
const BATCH: usize = 16;

#[test]
fn random_kernels_agree_with_the_host() {
    with_and_without_variants(check_seeds);
}

fn check_seeds() {
    let (rig, host, seeds) = (Rig::new(), Host::new(), zeolite_oracle::seeds(40));
    let mut failures = Vec::new();
    for options in OPTIONS {
        let seeds: Vec<_> = seeds.clone().filter(|&seed| Case::options(seed) == options).collect();
        for batch in seeds.chunks(BATCH) {
            // For a kernel that takes the process down.
            println!("seeds {batch:?}");
            let cases: Vec<_> = batch.iter().map(|&seed| case(seed)).collect();
            host.compile(&cases, options);
            failures.extend(check_batch(&rig, &host, &cases, options));
        }
    }
    let count = seeds.count();
    assert!(failures.is_empty(), "{} of {count} failed:\n{}", failures.len(), failures.join("\n"));
    println!("{count} kernels agree with the host");
}

fn case(seed: u64) -> Case {
    let mut case = Case::generate(seed);
    if let Some(path) = std::env::var_os("ORACLE_SOURCE") {
        case.source = std::fs::read_to_string(path).unwrap();
    }
    case
}

/// Says what went wrong with each kernel that fails.
fn check_batch(rig: &Rig, host: &Host, cases: &[Case], options: &str) -> Vec<String> {
    let program = rig.source(&cases.iter().map(|case| &*case.source).collect::<String>());
    let failures = if rig.try_build(program, options) == CL_SUCCESS {
        let check = |case| Some(report(case, &compare(rig, host, program, case).err()?));
        cases.iter().filter_map(check).collect()
    } else if let [case] = cases {
        vec![report(case, &rig.log(program))]
    } else {
        let halves = cases.chunks(cases.len().div_ceil(2));
        let failures: Vec<_> =
            halves.flat_map(|half| check_batch(rig, host, half, options)).collect();
        assert!(!failures.is_empty(), "these fail only together: {}", rig.log(program));
        failures
    };
    check!(clReleaseProgram(program));
    failures
}

fn compare(rig: &Rig, host: &Host, program: cl_program, case: &Case) -> Result<(), String> {
    let expected = host.run(case)?;
    let (name, mut code) = (std::ffi::CString::new(case.name()).unwrap(), CL_SUCCESS);
    let kernel = Kernel(cl!(clCreateKernel(program, name.as_ptr(), &mut code)));
    if code != CL_SUCCESS {
        return Err(format!("clCreateKernel gave {code}. {}", rig.log(program)));
    }
    let (out, input) = (rig.buffer(&case.out), rig.buffer(&case.input));
    let scratch = rig.buffer(&vec![0xa5u8; case.scratch_size]);
    kernel.argument(0, out).argument(1, input).argument(2, scratch).argument(3, case.input[0]);
    code = rig.try_launch(kernel, &[case.items], &[case.group]);
    let got = rig.read::<u32>(out);
    check!(clReleaseKernel(kernel.0));
    for buffer in [out, input, scratch] {
        check!(clReleaseMemObject(buffer));
    }
    match got.iter().zip(&expected).position(|(got, expected)| got != expected) {
        _ if code != CL_SUCCESS => Err(format!("the launch gave {code}")),
        Some(at) => Err(format!("out[{at}] is {:#x}, not {:#x}", got[at], expected[at])),
        None => Ok(()),
    }
}

fn report(case: &Case, fault: &str) -> String {
    let path = format!("{}/{}.cl", env!("CARGO_TARGET_TMPDIR"), case.name());
    std::fs::write(&path, &case.source).unwrap();
    format!("seed {} ({path}): {fault}", case.seed)
}
