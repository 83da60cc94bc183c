//! Dividing a device into sub-devices.

use super::prelude::*;
use crate::core::Device;

type Property = cl_device_partition_property;

/// From the widest to the narrowest, each with the driver's level for it.
const DOMAINS: [(cl_device_affinity_domain, u32); 5] = [
    (CL_DEVICE_AFFINITY_DOMAIN_NUMA, 0),
    (CL_DEVICE_AFFINITY_DOMAIN_L4_CACHE, 4),
    (CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE, 3),
    (CL_DEVICE_AFFINITY_DOMAIN_L2_CACHE, 2),
    (CL_DEVICE_AFFINITY_DOMAIN_L1_CACHE, 1),
];

/// The domains that divide the device, each with the compute units of its parts.
fn dividing_domains(
    device: &Device,
) -> impl Iterator<Item = (cl_device_affinity_domain, Vec<u32>)> {
    let sizes = |&(domain, level)| (domain, device.ze.affinity_domains(level).unwrap_or_default());
    DOMAINS
        .iter()
        .filter(|_| device.ze.is_divisible)
        .map(sizes)
        .filter(|(_, sizes)| sizes.len() > 1)
}

pub fn device_info(device: &Device, name: cl_device_info) -> Option<Answer> {
    let (is_divisible, partition) = (device.ze.is_divisible, device.partition.as_ref());
    let domains = || dividing_domains(device).map(|(domain, _)| domain).sum::<cl_bitfield>();
    Some(match name {
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => {
            answer(if is_divisible { device.ze.compute_units() } else { 0 })
        }
        CL_DEVICE_PARTITION_PROPERTIES if !is_divisible => answer::<Property>(0),
        CL_DEVICE_PARTITION_PROPERTIES => {
            let by_domain = (domains() != 0).then_some(CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN);
            Answer::list(
                [CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS]
                    .into_iter()
                    .chain(by_domain),
            )
        }
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => answer(match domains() {
            0 => 0,
            some => some | CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE,
        }),
        CL_DEVICE_PARTITION_TYPE => {
            Answer::list(partition.iter().flat_map(|own| own.properties.iter().copied()))
        }
        CL_DEVICE_PARENT_DEVICE => {
            answer(partition.map_or(std::ptr::null_mut(), |own| own.parent.raw()))
        }
        CL_DEVICE_REFERENCE_COUNT => answer(device.reference_count()),
        _ => return None,
    })
}

/// The compute units of each sub-device, and the properties that they are to report.
fn divide(device: &Device, given: In<Property>) -> Result<(Vec<u32>, Vec<Property>)> {
    let invalid = |why| error!(CL_INVALID_VALUE, "properties", "{why}");
    let failed = |why| error!(CL_DEVICE_PARTITION_FAILED, "in_device", "{why}").into_probe();
    let scheme = given.get(0).ok_or_else(|| invalid("it is null"))?;
    if !matches!(scheme, CL_DEVICE_PARTITION_EQUALLY..=CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN) {
        return Err(invalid("it names no way to divide a device"));
    }
    if !device.ze.is_divisible {
        return Err(failed("it cannot be divided"));
    }
    let units = device.ze.compute_units();
    let values: Vec<_> =
        (1..).map_while(|index| given.get(index).filter(|&value| value != 0)).collect();
    match (scheme, &values[..]) {
        (CL_DEVICE_PARTITION_EQUALLY, &[size]) if size > 0 => {
            let each = u32::try_from(size).unwrap_or(u32::MAX);
            ensure!(
                each <= units,
                CL_INVALID_DEVICE_PARTITION_COUNT,
                "properties",
                "{size} is more than the {units} compute units"
            )?;
            if each == units {
                return Err(failed("a sub-device would have all of its compute units"));
            }
            Ok((vec![each; (units / each) as usize], vec![scheme, size, 0]))
        }
        (CL_DEVICE_PARTITION_BY_COUNTS, [_, ..]) => {
            let sizes: Vec<_> =
                values.iter().map(|&size| size.try_into().unwrap_or(u32::MAX)).collect();
            ensure!(
                sizes.iter().copied().fold(0, u32::saturating_add) <= units,
                CL_INVALID_DEVICE_PARTITION_COUNT,
                "properties",
                "a count is negative, or they add up to more than the {units} compute units"
            )?;
            Ok((
                sizes,
                [&[scheme], &values[..], &[CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0]].concat(),
            ))
        }
        (CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, &[wanted]) => {
            let wanted = wanted as cl_device_affinity_domain;
            let is_any = wanted == CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE;
            if !is_any && DOMAINS.iter().all(|&(domain, _)| domain != wanted) {
                return Err(invalid("it names no affinity domain"));
            }
            if dividing_domains(device).next().is_none() {
                return Err(invalid("the device has no affinity domains").into_probe());
            }
            let found = dividing_domains(device).find(|&(domain, _)| is_any || domain == wanted);
            let (domain, sizes) = found.ok_or_else(|| failed("no such domain divides it"))?;
            Ok((sizes, vec![scheme, domain as Property, 0]))
        }
        _ => Err(invalid("its values do not suit its way to divide the device")),
    }
}

pub fn create_sub_devices(
    device: cl_device_id,
    properties: In<Property>,
    capacity: cl_uint,
    devices: Out<cl_device_id>,
    count: Out<cl_uint>,
) -> Result<()> {
    let device = Device::lookup(device).of("in_device")?;
    let (sizes, properties) = divide(device, properties)?;
    if !devices.is_null() {
        let needed = sizes.len();
        ensure!(
            capacity as usize >= needed,
            CL_INVALID_VALUE,
            "num_devices",
            "there are {needed} sub-devices"
        )?;
        let ranges =
            sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)..*end));
        devices.set_all(ranges.map(|units| device.sub_device(units, &properties).raw()));
    }
    count.set(sizes.len() as cl_uint);
    Ok(())
}

pub fn retain_device(device: cl_device_id) -> Result<()> {
    Device::lookup(device).map(Device::retain)
}

pub fn release_device(device: cl_device_id) -> Result<()> {
    Device::lookup(device)?.release()
}
