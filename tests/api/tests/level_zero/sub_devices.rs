//! The CPU's sub-devices.

use crate::ADD;
use zeolite_tests::process::{affinities, has_cores, isolated};
use zeolite_tests::*;

const CPU: (&str, &str) = ("ZEOLITE_DEVICE", "cpu");
const ONE_CORE: &str = "one processor cannot be divided";

fn sub_devices(device: ze_device_handle_t) -> Vec<ze_device_handle_t> {
    let mut count = 0;
    check!(zeDeviceGetSubDevices(device, &mut count, null_mut()));
    let mut all = vec![null_mut(); count as usize];
    check!(zeDeviceGetSubDevices(device, &mut count, all.as_mut_ptr()));
    all
}

#[test]
fn sub_devices_divide_the_cpu() {
    skip_unless!(has_cores(), ONE_CORE);
    isolated(&[CPU], || {
        let (mut uuids, roots) = (std::collections::HashSet::new(), devices().1);
        for root in roots {
            let (whole, parts) = (describe(root).0, sub_devices(root));
            assert!(parts.len() > 1 && uuids.insert(whole.uuid.id));
            let mut units = 0;
            for (id, part) in (0..).zip(parts) {
                let own = describe(part).0;
                assert_eq!(
                    (own.subdeviceId, own.flags),
                    (id, whole.flags | ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE)
                );
                assert!(uuids.insert(own.uuid.id) && sub_devices(part).is_empty());
                units += own.numSubslicesPerSlice;
            }
            assert_eq!(units, whole.numSubslicesPerSlice);
        }
    });
}

#[test]
fn a_sub_device_runs_even_brief_kernels_on_its_own_processors() {
    skip_unless!(has_cores(), ONE_CORE);
    isolated(&[CPU], || {
        let mut rig = Rig::default();
        let (data, parts) = (rig.allocate(ZE_MEMORY_TYPE_SHARED, 4), sub_devices(rig.device));
        let kernel =
            rig.kernel("kernel void t(global int *p, int v) { *p = v; }").argument(0, data);
        for count in 1..=2 {
            rig.device = parts[count - 1];
            rig.launch(kernel.argument(1, count as i32), 1, 1);
            // SAFETY: the kernel has ended.
            let value = unsafe { *data.cast::<i32>() };
            assert_eq!((value as usize, affinities().len()), (count, count));
        }
    });
}

#[test]
fn a_flat_hierarchy_lists_the_sub_devices() {
    skip_unless!(has_cores(), ONE_CORE);
    isolated(&[("ZEOLITE_DEVICE", "cpu-as-gpu"), ("ZE_FLAT_DEVICE_HIERARCHY", "FLAT")], || {
        assert!(devices().1.len() > 1);
        let rig = Rig::default();
        assert!(sub_devices(rig.device).is_empty());
        let data = rig.buffer([1; 1 << 16]);
        rig.launch(rig.kernel(ADD).argument(0, data.pointer()).argument(1, 2), 1 << 16, 64);
        assert!(data.iter().all(|&value| value == 3));
        assert_eq!(affinities().len(), 1);
    });
}

#[test]
fn every_part_of_the_cpu_as_a_gpu_has_eight_execution_units() {
    skip_unless!(has_cores(), ONE_CORE);
    isolated(&[("ZEOLITE_DEVICE", "cpu-as-gpu")], || {
        let root = devices().1[0];
        for (own, _) in sub_devices(root).into_iter().chain([root]).map(describe) {
            assert!(own.numSubslicesPerSlice * own.numEUsPerSubslice >= 8);
        }
    });
}
