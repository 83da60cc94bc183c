//! `zeolite info`

use crate::driver::{LoadedDriver, call};
use crate::environment::{Environment, inherited};
use anyhow::{Result, bail};
use level_zero_sys::zeolite::ze_zeolite_device_properties_t;
use level_zero_sys::*;
use serde::{Deserialize, Serialize};
use std::io::Write;
use zeolite_settings::{Bytes, DeviceName, Settings};

#[derive(clap::Args)]
pub struct InfoArguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, Deserialize)]
struct InfoReport {
    version: String,
    devices: Vec<DeviceSummary>,
}

#[derive(Serialize, Deserialize)]
pub struct DeviceSummary {
    /// What `--device` takes.
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    kind: String,
    /// It is other hardware under this type.
    alias: bool,
    vendor_id: u32,
    compute_units: u32,
    clock_mhz: u32,
    simd_width: u32,
    sub_group_sizes: Vec<u32>,
    max_group_size: u32,
    memory_bytes: u64,
    max_allocation_bytes: u64,
    local_memory_bytes: u32,
}

impl DeviceSummary {
    pub fn is_real_gpu(&self) -> bool {
        self.kind == "gpu" && !self.alias
    }
}

pub fn print(arguments: &InfoArguments, settings: &Settings, out: &mut dyn Write) -> Result<()> {
    let devices = match settings.device {
        Some(device) if !Environment::for_device(device)?.is_in_force() => ask(Some(device))?,
        _ => {
            let driver = LoadedDriver::load()?;
            let devices = driver.devices()?.into_iter().map(|handle| describe(&driver, handle));
            devices.collect::<Result<_>>()?
        }
    };
    let report = InfoReport { version: env!("CARGO_PKG_VERSION").into(), devices };
    if arguments.json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?);
    }
    writeln!(out, "Zeolite {}", report.version)?;
    for device in &report.devices {
        let DeviceSummary { id, name, kind, compute_units, clock_mhz, simd_width, .. } = device;
        let DeviceSummary { max_group_size, sub_group_sizes, .. } = device;
        let [memory, allocation, local] =
            [device.memory_bytes, device.max_allocation_bytes, device.local_memory_bytes.into()]
                .map(Bytes);
        writeln!(out, "\n{id}: {name}")?;
        writeln!(out, "  type         {}", kind.to_uppercase())?;
        writeln!(
            out,
            "  compute      {compute_units} units at {clock_mhz} MHz, SIMD width {simd_width}"
        )?;
        writeln!(
            out,
            "  work-groups  up to {max_group_size} items, sub-groups of {sub_group_sizes:?}"
        )?;
        writeln!(out, "  memory       {memory}, {allocation} in one piece, {local} local")?;
    }
    Ok(())
}

/// The devices that a program would get under this choice.
pub fn ask(device: Option<DeviceName>) -> Result<Vec<DeviceSummary>> {
    let variables = device.map(Environment::for_device).transpose()?.unwrap_or_default().variables;
    let json = crate::ask_self(|command| {
        command.args(["info", "--json"]).env_remove("ZEOLITE_DEVICE").envs(variables)
    })?;
    Ok(serde_json::from_str::<InfoReport>(&json)?.devices)
}

pub fn require(device: DeviceName) -> Result<()> {
    match ask(Some(device)) {
        Ok(_) => return Ok(()),
        // The driver says whether the device is absent or hidden.
        Err(error) if inherited("ZE_AFFINITY_MASK").is_some() => return Err(error),
        Err(_) => {}
    }
    let present: Vec<_> = ask(None)?.into_iter().map(|device| device.id).collect();
    bail!("there is no device `{device}` on this machine, which has {}", present.join(", "))
}

fn describe(driver: &LoadedDriver, handle: ze_device_handle_t) -> Result<DeviceSummary> {
    let mut extra = ze_zeolite_device_properties_t::default();
    let mut plain = ze_device_properties_t {
        stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES,
        pNext: (&raw mut extra).cast(),
        ..Default::default()
    };
    let mut compute = ze_device_compute_properties_t {
        stype: ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES,
        ..Default::default()
    };
    let mut memory = ze_device_memory_properties_t {
        stype: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES,
        ..Default::default()
    };
    // SAFETY: the handle is the driver's, and each structure is of the type that it says.
    unsafe {
        call!(driver.device.pfnGetProperties(handle, &mut plain))?;
        call!(driver.device.pfnGetComputeProperties(handle, &mut compute))?;
        call!(driver.device.pfnGetMemoryProperties(handle, &mut 1, &mut memory))?;
    }
    // An alias divides each of its threads into execution units, as GPU programs need some.
    let cores = if extra.isAlias != 0 { 1 } else { plain.numEUsPerSubslice };
    Ok(DeviceSummary {
        id: array_text(&extra.selector),
        name: array_text(&plain.name),
        kind: if plain.type_ == ZE_DEVICE_TYPE_GPU { "gpu" } else { "cpu" }.into(),
        alias: extra.isAlias != 0,
        vendor_id: plain.vendorId,
        compute_units: plain.numSlices * plain.numSubslicesPerSlice * cores,
        clock_mhz: plain.coreClockRate,
        simd_width: plain.physicalEUSimdWidth,
        sub_group_sizes: compute.subGroupSizes[..compute.numSubGroupSizes as usize].into(),
        max_group_size: compute.maxTotalGroupSize,
        memory_bytes: memory.totalSize,
        max_allocation_bytes: plain.maxMemAllocSize,
        local_memory_bytes: compute.maxSharedLocalMemory,
    })
}
