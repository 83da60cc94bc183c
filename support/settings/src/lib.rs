//! Every `ZEOLITE_*` environment variable, declared once.
//!
//! The variables are read on first use and stay fixed for the life of the process.
#![forbid(unsafe_code)]

mod device;
pub mod install;
mod log;
mod value;

pub use device::{DeviceName, SimulatedGpu};
pub use log::{LogFilter, init_logging};
pub use value::{Bytes, Specialize};

use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;
use value::Value;
use zeolite_abi::{Checks, CpuIsa, CpuTarget, Target};

/// One row of the table, for help texts and the manual.
#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    pub variable: &'static str,
    pub syntax: &'static str,
    /// Empty for a setting that is unset by default.
    pub default: &'static str,
    pub explanation: &'static str,
}

macro_rules! settings {
    ($($(#[doc = $doc:literal])+ $variable:ident => $field:ident: $type:ty = $default:literal;)*) => {
        #[derive(Clone, Debug)]
        pub struct Settings {
            $($(#[doc = $doc])+ pub $field: $type,)*
        }

        pub const TABLE: &[Declaration] = &[$(Declaration {
            variable: stringify!($variable),
            syntax: <$type>::SYNTAX,
            default: $default,
            explanation: concat!($($doc),+).trim_ascii(),
        }),*];

        impl Settings {
            /// Reads every setting. One that is malformed keeps its default and yields a complaint.
            pub fn read(lookup: impl Fn(&str) -> Option<OsString>) -> (Self, Vec<String>) {
                let mut complaints = Vec::new();
                let settings = Self {
                    $($field: read(stringify!($variable), $default, &lookup, &mut complaints),)*
                };
                (settings, complaints)
            }
        }
    };
}

settings! {
    /// What to log to standard error, as a `tracing` filter such as `info` or
    /// `warn,zeolite_jobs=debug`.
    ZEOLITE_LOG => log: Option<LogFilter> = "";
    /// A file to which API calls, builds, copies and kernels are written at exit, as a timeline
    /// that Perfetto opens.
    ZEOLITE_TRACE => trace: Option<PathBuf> = "";
    /// Prints the time and the launch sizes of each kernel, and the time of each build, at exit.
    ZEOLITE_STATS => stats: bool = "0";
    /// What kernels are checked for. `zeolite run --check` sets it and the next two.
    ZEOLITE_CHECK => check: Option<Checks> = "";
    /// A file that lists the places whose faults are not reported.
    ZEOLITE_CHECK_SUPPRESS => check_suppress: Option<PathBuf> = "";
    /// A file to which each launch appends its reports, as lines of JSON.
    ZEOLITE_CHECK_LOG => check_log: Option<PathBuf> = "";
    /// Whether CPU code gets line tables. Unset, it does under a debugger and with
    /// `ZEOLITE_PERF_MAP`.
    ZEOLITE_LINES => lines: Option<bool> = "";
    /// The one device that programs see.
    ZEOLITE_DEVICE => device: Option<DeviceName> = "";
    /// Devices report Intel's vendor id and names, for programs that accept only Intel's GPUs.
    ZEOLITE_AS_INTEL => as_intel: bool = "0";
    /// Whether kernels that run for long are compiled again for their group size and arguments, in
    /// the background. With `eager`, which is for tests, every launch waits for such a variant.
    ZEOLITE_SPECIALIZE => specialize: Specialize = "1";
    /// The stack that each work-item has for recursive calls. Unset, it is 128K on the CPU and 8K on
    /// a GPU. Kernels without recursion need none.
    ZEOLITE_STACK_SIZE => stack_size: Option<Bytes> = "";

    /// Threads that run kernels on the CPU. Unset, it follows the affinity mask and the cgroup's
    /// CPU quota.
    ZEOLITE_CPU_THREADS => cpu_threads: Option<NonZeroUsize> = "";
    /// The widest instruction set that CPU code may use, if the processor has it.
    ZEOLITE_CPU_ISA => cpu_isa: CpuIsa = "avx512";
    /// Takes the place of `ZEOLITE_SPECIALIZE` on the CPU.
    ZEOLITE_CPU_SPECIALIZE => cpu_specialize: Option<Specialize> = "";
    /// Writes `/tmp/perf-PID.map`, from which `perf` takes the names of kernels.
    ZEOLITE_PERF_MAP => perf_map: bool = "0";

    /// Makes shared allocations on NVIDIA GPUs from CUDA's managed memory, which moves to where it
    /// is used. This has never run on a GPU.
    ZEOLITE_NVIDIA_MANAGED => nvidia_managed: bool = "0";

    /// A file to which the Intel simulator appends one line of JSON per launch: the state that the
    /// batch programmed, and the instructions executed.
    ZEOLITE_SIM_REPORT => sim_report: Option<PathBuf> = "";
    /// The time after which the Intel simulator takes one batch for a hang.
    ZEOLITE_SIM_TIMEOUT => sim_timeout: Duration = "600";
    /// For how long simulated work may keep other programs off the GPU before it is reset, as `i915`
    /// would. This is time on the modelled hardware, not on the host.
    ZEOLITE_SIM_PREEMPT_TIMEOUT => sim_preempt_timeout: Duration = "0.64";

    /// The most builds that run side by side. Unset, it is the number of usable cores, from 2 to 16.
    ZEOLITE_COMPILE_WORKERS => compile_workers: Option<NonZeroUsize> = "";
    /// The time after which one build fails.
    ZEOLITE_COMPILE_TIMEOUT => compile_timeout: Duration = "300";
    /// The memory past which one build fails.
    ZEOLITE_COMPILE_MEMORY => compile_memory: Bytes = "8G";

    /// Whether compiled code is kept on disk.
    ZEOLITE_CACHE => cache: bool = "1";
    /// The cache's folder. Unset, it is `$XDG_CACHE_HOME/zeolite` or `~/.cache/zeolite`.
    ZEOLITE_CACHE_DIR => cache_dir: Option<PathBuf> = "";
    /// The size past which the least recently used entries are removed.
    ZEOLITE_CACHE_SIZE => cache_size: Bytes = "1G";

    /// The compile worker. Unset, it is found relative to the library.
    ZEOLITE_WORKER => worker: Option<PathBuf> = "";
    /// The LLVM shared library. Unset, it is the bundled one, else the system's LLVM 22.
    ZEOLITE_LLVM => llvm: Option<PathBuf> = "";
    /// The clang that compiles OpenCL C. Unset, it is the bundled one, else the system's clang 22.
    ZEOLITE_CLANG => clang: Option<PathBuf> = "";
    /// The NVIDIA driver's `libnvidia-ptxjitcompiler.so.1`. Unset, it is found as any library is.
    ZEOLITE_PTX_ASSEMBLER => ptx_assembler: Option<PathBuf> = "";

    /// The Level Zero driver library that the OpenCL layer runs on. Unset, it is Zeolite's own.
    ZEOLITE_CL_DRIVER => cl_driver: Option<PathBuf> = "";
    /// Whether the OpenCL layer uses the `ZE_zeolite_*` extensions. Without them it works as on
    /// another maker's driver for a discrete GPU.
    ZEOLITE_CL_EXTENSIONS => cl_extensions: bool = "1";

    /// Prints the IR to standard error after these passes (names with commas between, or `all`).
    /// Builds then skip the cache.
    ZEOLITE_DUMP_IR => dump_ir: Option<String> = "";
    /// Verifies the IR after every pass. Builds then skip the cache.
    ZEOLITE_VERIFY_IR => verify_ir: bool = "0";
}

fn read<T: Value>(
    variable: &str,
    default: &str,
    lookup: &impl Fn(&str) -> Option<OsString>,
    complaints: &mut Vec<String>,
) -> T {
    if let Some(text) = lookup(variable).filter(|text| !text.is_empty()) {
        match T::parse(&text) {
            Some(value) => return value,
            None => complaints.push(format!("{variable} is {text:?}; expected {}", T::SYNTAX)),
        }
    }
    T::parse(default.as_ref()).expect("the table's defaults are well formed")
}

/// The settings of this process. Malformed ones are reported once on standard error.
pub fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let (settings, complaints) = Settings::from_environment();
        for complaint in complaints {
            let _ = writeln!(std::io::stderr(), "zeolite: {complaint}. Using the default.");
        }
        settings
    })
}

impl Default for Settings {
    fn default() -> Self {
        Self::read(|_| None).0
    }
}

impl Settings {
    pub fn from_environment() -> (Self, Vec<String>) {
        Self::read(|variable| std::env::var_os(variable))
    }

    /// A GPU sets this much aside for every work-item that it can hold.
    pub fn stack_bytes(&self, target: Target) -> u64 {
        let default = if matches!(target, Target::Cpu(_)) { 128 << 10 } else { 8 << 10 };
        self.stack_size.map_or(default, |size| size.0)
    }

    /// The host processor under the `ZEOLITE_CPU_ISA` cap, or `None` if it is too old.
    pub fn cpu_target(&self) -> Option<CpuTarget> {
        CpuTarget::host().map(|host| CpuTarget { isa: host.isa.min(self.cpu_isa), ..host })
    }

    /// What a CPU kernel gets if it requires no size. Intel's compiler gives small kernels 32, and
    /// programs that are written for it count on that.
    pub fn cpu_sub_group_size(&self) -> u32 {
        if self.as_intel { 32 } else { 16 }
    }

    /// Intel's compiler gives larger kernels less. A program that counts on that launches groups
    /// whose rows are as long as it expects a sub-group to be, and gets this size on any device.
    pub fn sub_group_size_for(&self, [x, y, z]: [u32; 3]) -> Option<u32> {
        (self.as_intel && matches!(x, 8 | 16) && (y, z) != (1, 1)).then_some(x)
    }

    pub fn specialize_for(&self, target: Target) -> Specialize {
        self.cpu_specialize.filter(|_| matches!(target, Target::Cpu(_))).unwrap_or(self.specialize)
    }

    pub fn dumps_ir_after(&self, pass: &str) -> bool {
        let mut names = self.dump_ir.iter().flat_map(|list| list.split(','));
        names.any(|name| name == pass || name == "all")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(variable: &str, text: &str) -> (Settings, Vec<String>) {
        Settings::read(|name| (name == variable).then(|| text.into()))
    }

    #[test]
    fn values_are_parsed() {
        assert_eq!(with("ZEOLITE_CACHE_SIZE", "64M").0.cache_size, Bytes(64 << 20));
        assert_eq!(with("ZEOLITE_DEVICE", "nvidia:1").0.device, Some(DeviceName::Nvidia(1)));
        assert_eq!(with("ZEOLITE_COMPILE_TIMEOUT", "0.5").0.compile_timeout.as_millis(), 500);
        assert!(with("ZEOLITE_DUMP_IR", "inline,lower").0.dumps_ir_after("lower"));
        assert!(!with("ZEOLITE_CACHE", "off").0.cache);
    }

    #[test]
    fn a_malformed_value_is_named_and_keeps_the_default() {
        for text in ["lots", "-1", "99999999999T"] {
            let (settings, complaints) = with("ZEOLITE_CACHE_SIZE", text);
            assert_eq!(settings.cache_size, Settings::default().cache_size);
            assert!(complaints[0].contains("ZEOLITE_CACHE_SIZE") && complaints[0].contains(text));
        }
    }

    /// `UPDATE_DOCS=1 cargo test -p zeolite-settings` rewrites the page's table.
    #[test]
    fn the_manual_matches_the_table() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md");
        let page = std::fs::read_to_string(path).unwrap();
        let head = "| Variable | Value | Default | Meaning |\n|---|---|---|---|\n";
        let mut expected = format!("{}{head}", page.split(head).next().unwrap());
        for Declaration { variable, syntax, default, explanation } in TABLE {
            let default = if default.is_empty() { "unset".into() } else { format!("`{default}`") };
            expected += &format!("| `{variable}` | {syntax} | {default} | {explanation} |\n");
        }
        if std::env::var_os("UPDATE_DOCS").is_some() {
            return std::fs::write(path, expected).unwrap();
        }
        assert!(page == expected, "run `UPDATE_DOCS=1 cargo test -p zeolite-settings`");
    }
}
