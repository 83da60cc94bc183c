//! What the pipeline makes of typical code. Each file in `shapes/` holds a module, a line of dashes,
//! and its first kernel once optimised. `UPDATE_EXPECTED=1` rewrites the second part.

use std::path::Path;
use zeolite_abi::{CpuIsa, CpuTarget, CpuVendor, Target, Variant};
use zeolite_ir::Module;
use zeolite_passes::{Inliner, PassConfig, optimize};

const DIVIDER: &str = "--------\n";

fn optimized(source: &str) -> String {
    let module: Module = source.parse().unwrap();
    module.verify().unwrap();
    let kernel = &module.kernels[0];
    let target = Target::Cpu(CpuTarget { isa: CpuIsa::Avx2, vendor: CpuVendor::Other });
    let mut f = Inliner::new(&module).flatten(&module, kernel.function).unwrap();
    optimize(&mut f, &module, &PassConfig::new(&kernel.signature, target, Variant::default()));
    f.verify(Some(&module)).unwrap();
    f.to_string()
}

#[test]
fn kernels_take_their_expected_shapes() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes/shapes");
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let (source, expected) = text.split_once(DIVIDER).unwrap();
        let found = optimized(source);
        if std::env::var_os("UPDATE_EXPECTED").is_some() {
            std::fs::write(&path, [source, DIVIDER, &found].concat()).unwrap();
        } else {
            assert!(found == expected, "{} now gives\n{found}", path.display());
        }
    }
}
