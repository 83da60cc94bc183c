//! Seeded random kernels.

use crate::harness::*;
use std::process::Command;
use std::sync::Arc;
use zeolite_abi::{KernelCode, MachineCode, Target, Variant};
use zeolite_oracle::{Case, Failure, Features, seeds};
use zeolite_selector::KernelSource;

/// Goes through the sub-group sizes, and through general and specialised code.
fn compile(case: &Case, target: Target) -> Result<(Arc<Source>, KernelCode), Failure> {
    let mut module = case.module.clone();
    module.kernels[0].signature.required_sub_group_size =
        [None, Some(8), Some(16)][case.seed as usize % 3];
    let special = Variant::tuned_for(&case.header);
    let variant = if case.seed % 2 == 1 { special } else { Variant::default() };
    let source = Source::new(module, target);
    let code = source.compile(Variant { huge: case.seed % 4 == 2, ..variant });
    Ok((source, code.map_err(|error| case.fail(error))?))
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn on_a_gpu_they_match_the_interpreter() {
    let device = real_gpu();
    let check = |case: &Case| {
        let (source, code) = compile(case, device.info().target)?;
        let memory = device.allocate(case.memory_bytes() as u64, 256).unwrap();
        let placed = case.place(&source.module, memory.address());
        write(&device, memory.address(), &placed.memory);
        let kernel = load_code(&device, &code, source).map_err(|error| case.fail(error))?;
        let launch = launch(&kernel, placed.header, &placed.arguments, case.dynamic_local_bytes);
        run(&device, launch).map_err(|error| case.fail(error)).unwrap();
        case.check(&read(&device, memory.address(), placed.memory.len()), code.sub_group_size)
    };
    let mut failures = 0;
    for seed in seeds(500) {
        let mut case = Case::generate(seed, Features::ALL);
        if let Err(failure) = check(&case) {
            eprintln!("{failure}");
            case.reduce(|case| check(case).is_err());
            eprintln!("reduced: {:?}\n{}", check(&case), ptx(&case, device.info().target));
            failures += 1;
        }
    }
    assert_eq!(failures, 0);
}

fn ptx(case: &Case, target: Target) -> String {
    match compile(case, target).unwrap().1.machine {
        MachineCode::Nvidia(code) => code.ptx,
        _ => panic!("the code is for an NVIDIA GPU"),
    }
}

#[test]
#[ignore = "needs ptxas, at the path in PTXAS"]
fn ptxas_accepts_them() {
    let folder = tempfile::tempdir().unwrap();
    for seed in seeds(40) {
        let (case, sm) =
            (Case::generate(seed, Features::ALL), [70, 80, 90, 120, 90][seed as usize % 5]);
        std::fs::write(folder.path().join("k.ptx"), ptx(&case, Target::nvidia(sm))).unwrap();
        let mut ptxas = Command::new(std::env::var_os("PTXAS").expect("PTXAS is set"));
        let output = ptxas
            .current_dir(&folder)
            .arg(format!("-arch=sm_{sm}"))
            .args(["-O0", "k.ptx"])
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", case.fail(String::from_utf8_lossy(&output.stderr)));
    }
}
