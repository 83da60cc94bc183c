//! What the system says about the processor and its memory.

use std::fs::{File, read_to_string};
use std::io::{BufRead, BufReader};
use std::path::Path;
use zeolite_abi::{CPU_LOCAL_BYTES, CpuIsa, CpuTarget, Target};
use zeolite_hal::{DeviceInfo, DeviceKind, MemoryInfo};

pub fn describe(target: CpuTarget, threads: usize) -> DeviceInfo {
    let processor = first_paragraph("/proc/cpuinfo");
    let vendor_id: u32 = match field(&processor, "vendor_id") {
        Some("GenuineIntel") => 0x8086,
        Some("AuthenticAMD") => 0x1022,
        Some("HygonGenuine") => 0x1d94,
        _ => 0,
    };
    let mut uuid = *b"zeolite-cpu\0\0\0\0\0";
    uuid[12..].copy_from_slice(&std::arch::x86_64::__cpuid(1).eax.to_le_bytes());
    let fastest = read_number("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq".as_ref());
    let clock_mhz = fastest.map(|khz| khz / 1000).or_else(|| number(&processor, "cpu MHz"));
    let bytes = memory("MemTotal").min(cgroup_limit());
    DeviceInfo {
        name: field(&processor, "model name").unwrap_or("x86-64 processor").into(),
        kind: DeviceKind::Cpu,
        target: Target::Cpu(target),
        vendor_id,
        device_id: 0,
        uuid,
        pci_address: None,
        clock_mhz: clock_mhz.unwrap_or(0) as u32,
        compute_units: threads as u32,
        // A thread holds a whole group, so it holds at least these. OpenMP's runtime sizes its
        // teams by this, and small ones suit the processor. With 1 it divides by zero, and with 2
        // it starts more teams than `omp_get_max_teams` gives.
        threads_per_unit: 4,
        cores_per_unit: 1,
        simd_width: match target.isa {
            CpuIsa::Avx2 => 8,
            CpuIsa::Avx512 => 16,
        },
        max_local_bytes: CPU_LOCAL_BYTES,
        memory: MemoryInfo {
            bytes,
            // Linux refuses a mapping as large as its memory.
            max_allocation: bytes / 16 * 15,
            cache_bytes: number(&processor, "cache size").unwrap_or(0) << 10,
            is_host: true,
            reaches_all_host_memory: true,
            coherent_with_host: true,
            atomic_with_host: true,
            ..MemoryInfo::default()
        },
    }
}

pub fn free_memory() -> u64 {
    let resident = number(&first_paragraph("/proc/self/status"), "VmRSS").unwrap_or(0) << 10;
    let allowed = cgroup_limit();
    memory("MemAvailable").min(allowed.saturating_sub(resident))
}

fn memory(name: &str) -> u64 {
    let without_proc = || nix::sys::sysinfo::sysinfo().map_or(0, |system| system.ram_total());
    number(&first_paragraph("/proc/meminfo"), name).map_or_else(without_proc, |kib| kib << 10)
}

/// The lowest memory limit of this process's cgroup and those above it, in either version of cgroups.
fn cgroup_limit() -> u64 {
    let mut limits = Vec::new();
    for line in first_paragraph("/proc/self/cgroup") {
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        limits.extend(
            groups.filter_map(|group| read_number(&Path::new(root).join(group).join(file))),
        );
    }
    limits.into_iter().min().unwrap_or(u64::MAX)
}

/// Stopping early spares the kernel describing every other processor.
fn first_paragraph(path: &str) -> Vec<String> {
    let lines = File::open(path).into_iter().flat_map(|file| BufReader::new(file).lines());
    lines.map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
}

fn field<'a>(lines: &'a [String], name: &str) -> Option<&'a str> {
    let mut pairs = lines.iter().filter_map(|line| line.split_once(':'));
    pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

fn number(lines: &[String], name: &str) -> Option<u64> {
    field(lines, name)?.split([' ', '.']).next()?.parse().ok()
}

fn read_number(path: &Path) -> Option<u64> {
    read_to_string(path).ok()?.trim().parse().ok()
}
