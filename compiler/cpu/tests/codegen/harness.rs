//! Compiles a module's first kernel and runs it in this process.

use std::panic::{AssertUnwindSafe, catch_unwind};
use zeolite_abi::*;
use zeolite_ir::{Global, Module};
use zeolite_llvm::Llvm;
use zeolite_passes::{
    Inliner, PassConfig, add_group_scratch, define_indirect_calls, lower_recursion, observe,
    optimize_kernel,
};

const PAGE: usize = 4096;
const STACK_BYTES: u64 = 16 << 10;

/// Whole pages between two that cannot be touched.
pub struct Pages {
    pub start: *mut u8,
    bytes: usize,
}

impl Pages {
    pub fn new(bytes: usize) -> Self {
        let bytes = bytes.next_multiple_of(PAGE);
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping disturbs nothing.
        unsafe {
            let all =
                libc::mmap(std::ptr::null_mut(), bytes + 2 * PAGE, libc::PROT_NONE, kind, -1, 0);
            assert_ne!(all, libc::MAP_FAILED);
            let start = all.add(PAGE);
            libc::mprotect(start, bytes, libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC);
            Self { start: start.cast(), bytes }
        }
    }

    pub fn holding(contents: &[u8]) -> Self {
        let pages = Self::new(contents.len());
        // SAFETY: the pages are new, and large enough.
        unsafe { pages.start.copy_from(contents.as_ptr(), contents.len()) };
        pages
    }

    pub fn contents(&self) -> &[u8] {
        // SAFETY: the pages are mapped, and no kernel is running.
        unsafe { std::slice::from_raw_parts(self.start, self.bytes) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own.
        unsafe { libc::munmap(self.start.sub(PAGE).cast(), self.bytes + 2 * PAGE) };
    }
}

pub struct Host {
    llvm: Llvm,
    target: CpuTarget,
    /// In place of the usual size, at which only large kernels are cut.
    pub part_size: Option<usize>,
}

pub struct Compiled {
    pub code: CpuCode,
    pub sub_group_size: u32,
    pub specializable: [Option<SpecializedArgument>; MAX_SPECIALIZED],
}

impl Host {
    /// One for each vendor, since the code tuned for either runs on both; none, and a reported
    /// skip, if this processor lacks `isa`.
    pub fn with(isa: CpuIsa) -> Vec<Self> {
        if CpuTarget::host().is_none_or(|host| host.isa < isa) {
            zeolite_skip::report_skip(&format!("this processor lacks {isa:?}"));
            return Vec::new();
        }
        [CpuVendor::Intel, CpuVendor::Other]
            .map(|vendor| Self::new(CpuTarget { isa, vendor }))
            .into()
    }

    /// Its code need not run on this processor.
    pub fn new(target: CpuTarget) -> Self {
        let llvm = Llvm::load(zeolite_settings::get().llvm_path().as_os_str()).unwrap();
        Self { llvm, target, part_size: None }
    }

    /// Returns the group scratch.
    pub fn prepare(&self, module: &mut Module) -> Global {
        define_indirect_calls(module).unwrap();
        lower_recursion(module, STACK_BYTES);
        add_group_scratch(module, Target::Cpu(self.target))
    }

    /// As the selector does, it takes another variant if this one cannot serve the launch.
    pub fn compile(
        &self,
        module: &Module,
        scratch: Global,
        header: &LaunchHeader,
        variant: Variant,
    ) -> Result<Compiled, String> {
        let kernel = &module.kernels[0];
        let compile = || {
            let config = PassConfig::new(&kernel.signature, Target::Cpu(self.target), variant);
            let config =
                PassConfig { group_scratch: Some(scratch), observer: Some(observe), ..config };
            let optimized =
                optimize_kernel(&mut Inliner::new(module), module, kernel.function, &config)
                    .unwrap();
            zeolite_cpu_codegen::compile_in_parts(
                &self.llvm,
                module,
                &kernel.signature,
                optimized,
                self.target,
                variant,
                self.part_size.unwrap_or(zeolite_cpu_codegen::part_size(variant)),
            )
            .map_err(|error| error.to_string())
        };
        let compiled =
            catch_unwind(AssertUnwindSafe(compile)).unwrap_or(Err("it panicked".into()))?;
        let MachineCode::Cpu(code) = compiled.machine else { panic!("it is not CPU code") };
        let memory = MemoryFacts { largest_extent: 0, noalias: 0, ..MemoryFacts::UNKNOWN };
        let shape = Assumptions { arguments: KnownArguments::default(), ..compiled.assumptions };
        if !shape.limits_hold_for(header, memory) {
            self.compile(module, scratch, header, Variant { huge: true, ..variant })
        } else if !shape.hold_for(header, &[], memory) {
            self.compile(
                module,
                scratch,
                header,
                Variant { group_size: Some(header.group_size), ..variant },
            )
        } else {
            Ok(Compiled {
                code,
                sub_group_size: compiled.sub_group_size,
                specializable: compiled.specializable,
            })
        }
    }
}

impl Compiled {
    pub fn run(&self, header: &LaunchHeader, arguments: *const u8) {
        let text = Pages::holding(&self.code.image);
        let local = Pages::new(CPU_LOCAL_BYTES as usize + 2 * CPU_ARENA_SLACK);
        let private = self.code.arena_bytes(header.group_size) as usize;
        let private = Pages::new(private + 2 * CPU_ARENA_SLACK);
        let groups: u64 = header.group_count.iter().product();
        let (values, header) = (self.code.vectors(header.group_size), std::ptr::from_ref(header));
        let entry = text.start.wrapping_add(self.code.entry as usize);
        let [local, private] = [&local, &private].map(|at| at.start.wrapping_add(CPU_ARENA_SLACK));
        // SAFETY: this is code for this processor with this entry, and the arenas are as it asks.
        let run = move |first, count, coroutine| unsafe {
            let entry: CpuEntry = std::mem::transmute(entry);
            entry(header, arguments, local, private, first, count, coroutine);
        };
        if self.code.uses_coroutines {
            for group in 0..groups {
                crate::coroutines::run_group(values, self.code.stack_bytes(), move |coroutine| {
                    run(group, 1, coroutine)
                });
            }
            return;
        }
        // In two calls, so that one starts in the middle of the grid.
        for (first, end) in [(groups / 2, groups), (0, groups / 2)] {
            if first < end {
                run(first, end - first, std::ptr::null());
            }
        }
    }
}
