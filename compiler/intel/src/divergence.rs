//! Finds the uniform values of each function. A parameter is uniform if it is so at every call.

use crate::lower::LoweredKernel;
use gen_isa::Erratum;
use zeolite_ir::{Func, Op, PrimaryMap, Scope, SecondaryMap, Value};
use zeolite_simd::{Layout, Uniformity};

pub struct Divergence {
    pub layout: Layout,
    pub uniformity: Uniformity,
    /// Among the threads of a group, where an erratum makes that matter.
    pub across_threads: Option<Uniformity>,
}

pub fn analyze(kernel: &LoweredKernel) -> PrimaryMap<Func, Divergence> {
    let mut varying = SecondaryMap::<Func, Vec<Value>>::new();
    let mut all = PrimaryMap::new();
    for (func, lowered) in &kernel.functions {
        let f = &lowered.f;
        let layout = Layout::new(f);
        let uniformity = Uniformity::with_varying(f, &layout, Scope::SubGroup, &varying[func]);
        for inst in layout.cfg.insts(f) {
            if let (Op::Call(callee, _), args) = f.view(inst) {
                let pairs = args.iter().zip(&kernel.functions[callee].params);
                let differing = pairs.filter(|&(&arg, _)| !uniformity.is_uniform(arg));
                varying[callee].extend(differing.map(|(_, &param)| param));
            }
        }
        let across_threads = (kernel.platform.has_erratum(Erratum::UnmaskedWithoutChannels))
            .then(|| Uniformity::new(f, &layout, Scope::Group));
        all.push(Divergence { layout, uniformity, across_threads });
    }
    all
}
