//! Which devices the driver lists, and in what order.

use super::unavailable::Unavailable;
use std::io::Write;
use std::sync::{Arc, OnceLock};
use zeolite_hal as hal;
use zeolite_intel::Nodes;
use zeolite_settings::DeviceName;

type Found = (DeviceName, Arc<dyn hal::Device>);

/// The child of a `fork` gets its parent's list, so that the handles which it has inherited keep
/// their meaning.
pub fn devices() -> Vec<Found> {
    static LISTED: OnceLock<Vec<(DeviceName, hal::DeviceInfo)>> = OnceLock::new();
    let chosen = zeolite_settings::get().device;
    let found = open(chosen);
    let listed = LISTED.get_or_init(|| {
        if let Some(chosen) = chosen.filter(|_| found.is_empty()) {
            let _ = writeln!(std::io::stderr(), "zeolite: there is no device `{chosen}` here");
        }
        found.iter().map(|(name, device)| (*name, device.info().clone())).collect()
    });
    let reopened = |(name, info): &(DeviceName, hal::DeviceInfo)| {
        let same = found.iter().find(|(own, _)| own == name).cloned();
        same.unwrap_or_else(|| (*name, Arc::new(Unavailable(info.clone()))))
    };
    listed.iter().map(reopened).collect()
}

fn open(chosen: Option<DeviceName>) -> Vec<Found> {
    let mut found = gpus(chosen);
    let has_gpu = !found.is_empty();
    if let Some(cpu) = zeolite_cpu::open(zeolite_settings::get()) {
        found.push((DeviceName::Cpu, cpu.clone()));
        // Unified Runtime ignores a driver that has no GPU-typed device.
        if !has_gpu {
            found.push((DeviceName::CpuAsGpu, cpu));
        }
    }
    if let Some(chosen) = chosen {
        if found.iter().all(|(name, _)| *name != chosen) {
            // Running on another device than the one asked for would be worse than on none.
            return Vec::new();
        }
        // The CPU keeps its alias, for Unified Runtime.
        found.retain(|(name, _)| *name == chosen || chosen == DeviceName::Cpu);
    }
    found
}

fn gpus(chosen: Option<DeviceName>) -> Vec<Found> {
    match chosen {
        Some(DeviceName::Cpu | DeviceName::CpuAsGpu) => Vec::new(),
        Some(DeviceName::Nvidia(_)) | None => {
            (0..).map(DeviceName::Nvidia).zip(zeolite_nvidia::open()).collect()
        }
        // This back end has never met hardware, so it opens a GPU only when asked to.
        Some(DeviceName::Intel(_)) => {
            (0..).map(DeviceName::Intel).zip(zeolite_intel::open(Nodes::Hardware)).collect()
        }
        Some(name @ DeviceName::IntelSim(_)) => {
            zeolite_intel::open(Nodes::Simulated).into_iter().map(|gpu| (name, gpu)).collect()
        }
    }
}
