//! SYCL runs `joint_matrix` only on the architectures in a list of its own. But oneMKL and oneDNN
//! fail on those, since they generate machine code for them. So a GPU claims one only in a
//! process whose kernels have cooperative matrices.

use object::{Object, ObjectSection, ReadCache};
use std::collections::BTreeSet;
use std::fs::File;

/// Ponte Vecchio has the most shapes of Intel's GPUs, and unlike its successors does not make
/// Unified Runtime change adapters.
const PONTE_VECCHIO: u32 = 12 << 22 | 60 << 14 | 7;

const KERNELS_SECTION: &str = "__CLANG_OFFLOAD_BUNDLE__sycl-spir64";
/// The `OpExtension` that declares them.
const DECLARATION: &[u8] = b"\x0a\0\x08\0SPV_KHR_cooperative_matrix\0";

/// The IP version that the process needs, if it has such kernels.
pub fn ip_version() -> Option<u32> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let code = maps.lines().filter(|line| line.contains(" r-xp "));
    let paths: BTreeSet<&str> = code.filter_map(|line| Some(&line[line.find('/')?..])).collect();
    paths.into_iter().any(|path| has_matrices(path) == Some(true)).then_some(PONTE_VECCHIO)
}

fn has_matrices(path: &str) -> Option<bool> {
    let contents = ReadCache::new(File::open(path).ok()?);
    let file = object::read::elf::ElfFile64::<object::Endianness, _>::parse(&contents).ok()?;
    let kernels = file.section_by_name(KERNELS_SECTION)?.data().ok()?;
    Some(memchr::memmem::find(kernels, DECLARATION).is_some())
}
