//! Seeded random kernels: the machine code must leave the same memory as the interpreter.

use std::panic::{AssertUnwindSafe, catch_unwind};
use zeolite_abi::*;
use zeolite_llvm::Llvm;
use zeolite_oracle::{Case, Features, seeds};
use zeolite_passes::{Context, Inliner, add_group_scratch, optimize};

struct Pages(*mut u8, usize);

impl Pages {
    fn new(bytes: usize) -> Self {
        let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping disturbs nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes.max(1), access, kind, -1, 0) };
        assert_ne!(start, libc::MAP_FAILED);
        Self(start.cast(), bytes.max(1))
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own.
        unsafe { libc::munmap(self.0.cast(), self.1) };
    }
}

fn run(code: &CpuCode, header: &LaunchHeader, arguments: *const u8) {
    let text = Pages::new(code.image.len());
    let local = Pages::new(CPU_LOCAL_BYTES as usize);
    let private = Pages::new(code.arena_bytes(header.group_size) as usize);
    let groups: u64 = header.group_count.iter().product();
    // SAFETY: the image is code for this processor with this entry, and the arenas are as it asks.
    unsafe {
        text.0.copy_from(code.image.as_ptr(), code.image.len());
        let entry: CpuEntry = std::mem::transmute(text.0.add(code.entry as usize));
        // In two calls, so that one starts in the middle of the grid.
        for (first, end) in [(groups / 2, groups), (0, groups / 2)] {
            if first < end {
                entry(header, arguments, local.0, private.0, first, end - first);
            }
        }
    }
}

fn check(llvm: &Llvm, case: &Case, target: CpuTarget) {
    let header = &case.header;
    let mut module = case.module.clone();
    let scratch = add_group_scratch(&mut module, Target::Cpu(target));
    let mut signature = module.kernels[0].signature.clone();
    signature.required_sub_group_size = [None, Some(8), None, Some(32)][case.seed as usize / 3 % 4];
    let compile = |variant: Variant| {
        let context = Context::new(&signature, Target::Cpu(target), variant);
        let context = Context { group_scratch: Some(scratch), observer: Some(zeolite_passes::observe), ..context };
        let mut body =
            Inliner::new(&module).unwrap().flatten(&module, module.kernels[0].function).unwrap();
        optimize(&mut body, &module, &context);
        let compile =
            || zeolite_cpu_codegen::compile(llvm, &module, &signature, body, target, variant);
        let compiled = catch_unwind(AssertUnwindSafe(compile)).unwrap_or(Err("it panicked".into()));
        let code = compiled.map_err(|why| case.fail(why)).unwrap();
        match code.machine {
            MachineCode::Cpu(machine) => (machine, code.sub_group_size),
            #[allow(unreachable_patterns)]
            _ => panic!("it is not CPU code"),
        }
    };

    let whole = |d: usize| header.global_size[d].is_multiple_of(header.group_size[d].into());
    let specialised = Variant {
        group_size: Some(header.group_size),
        whole_groups: (0..3).all(whole),
        huge: false,
    };
    let mut variant = [Variant::default(), specialised, Variant::default()][case.seed as usize % 3];
    variant.huge = case.seed.is_multiple_of(7);
    let mut compiled = compile(variant);
    variant.huge |= !compiled.0.serves(header, case.memory_bytes() as u64);
    if !compiled.0.forms_sub_groups(header) || !compiled.0.serves(header, 0) {
        compiled = compile(Variant { group_size: Some(header.group_size), ..variant });
    }
    let (code, sub_group_size) = compiled;
    case.check_on_host(&module, sub_group_size, |header, arguments| run(&code, header, arguments))
        .unwrap();
}

fn check_isa(isa: CpuIsa) {
    let Some(host) = CpuTarget::host().filter(|host| host.isa >= isa) else {
        return eprintln!("skipped: this processor lacks {isa:?}");
    };
    let llvm = Llvm::load(zeolite_settings::get().llvm_path().as_os_str()).unwrap();
    for seed in seeds(84) {
        check(&llvm, &Case::generate(seed, Features::ALL), CpuTarget { isa, ..host });
    }
}

#[test]
fn avx2_code_matches_the_interpreter() {
    check_isa(CpuIsa::Avx2);
}

#[test]
fn avx512_code_matches_the_interpreter() {
    check_isa(CpuIsa::Avx512);
}
