use zeolite_tests::process::isolated;
use zeolite_tests::*;

fn names() -> Vec<String> {
    devices().1.into_iter().map(|device| describe(device).1).collect()
}

#[test]
fn the_cpu_comes_with_a_gpu_typed_alias() {
    isolated(&[("ZEOLITE_DEVICE", "cpu")], || {
        assert_eq!(names(), ["cpu", "cpu-as-gpu"]);
        let [cpu, alias] = [0, 1].map(|index| describe(devices().1[index]).0);
        assert_eq!((cpu.type_, alias.type_), (ZE_DEVICE_TYPE_CPU, ZE_DEVICE_TYPE_GPU));
        assert!(text(&alias.name).contains("CPU as GPU"));
        assert_ne!(cpu.uuid.id, alias.uuid.id);
        assert_ne!(alias.vendorId, 0x8086);
        assert_eq!(alias.numSubslicesPerSlice, cpu.numSubslicesPerSlice);
        assert!(alias.numSubslicesPerSlice * alias.numEUsPerSubslice >= 8);
    });
}

#[test]
fn the_chosen_device_is_listed_alone() {
    for name in ["cpu-as-gpu", "nvidia:0", "nvidia:1"] {
        stand_in::isolated(&[("ZEOLITE_DEVICE", name)], || {
            assert_eq!(names(), [std::env::var("ZEOLITE_DEVICE").unwrap()]);
        });
    }
}

#[test]
fn a_gpu_stays_closed_until_it_gets_a_queue() {
    skip_unless!(!is_validated(), "the validation layer refuses structures that it does not know");
    stand_in::isolated(&[("ZEOLITE_DEVICE", "")], || {
        assert_eq!(names(), ["nvidia:0", "nvidia:1", "cpu"]);
        let mut rig = Rig::default();
        let gpu = std::mem::replace(&mut rig.device, devices().1[2]);
        let mut data = vec![1i32; 64];
        let pointer = rig.import(data.as_mut_ptr().cast(), 256);
        rig.launch(rig.kernel(crate::ADD).argument(0, pointer).argument(1, 2), 64, 8);
        assert_eq!((data[63], stand_in::opened_contexts()), (3, 0));

        rig.device = gpu;
        rig.launch(rig.stand_in_kernel("touch").argument(0, pointer), 1, 1);
        assert_eq!(data[0], 7);
    });
}

#[test]
fn a_chosen_device_that_is_absent_is_named() {
    let printed = isolated(&[("ZEOLITE_DEVICE", "nvidia:99")], || {
        assert_ne!(ze!(zeInit(0)), ZE_RESULT_SUCCESS);
    });
    assert!(printed.stderr.contains("nvidia:99"), "{}", printed.stderr);
}

#[test]
fn the_affinity_mask_hides_devices() {
    isolated(&[("ZEOLITE_DEVICE", "cpu"), ("ZE_AFFINITY_MASK", "7, 1.0")], || {
        assert_eq!(names(), ["cpu-as-gpu"]);
    });
}

/// Clients compare properties with `memcmp`.
#[test]
fn the_padding_of_properties_is_zero() {
    let rig = Rig::default();
    let mut group = typed!(
        ze_command_queue_group_properties_t,
        ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES,
        __bindgen_padding_1: [0xff; 4],
        __bindgen_padding_2: [0xff; 4],
    );
    check!(zeDeviceGetCommandQueueGroupProperties(rig.device, &mut 1, &mut group));
    assert_eq!([group.__bindgen_padding_1, group.__bindgen_padding_2], [[0; 4]; 2]);
}

#[test]
fn properties_are_plausible_and_keep_their_chain() {
    let rig = Rig::default();
    let mut units = typed!(ze_eu_count_ext_t, ZE_STRUCTURE_TYPE_EU_COUNT_EXT);
    let mut all = typed!(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2, pNext: chain(&mut units));
    check!(zeDeviceGetProperties(rig.device, &mut all));
    assert_eq!(
        (all.stype, all.pNext),
        (ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2, chain(&mut units))
    );
    assert_eq!(units.numTotalEUs, all.numSlices * all.numSubslicesPerSlice * all.numEUsPerSubslice);
    assert_eq!((all.timerResolution, describe(rig.device).0.timerResolution), (1_000_000_000, 1));

    let mut memory =
        typed!(ze_device_memory_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
    check!(zeDeviceGetMemoryProperties(rig.device, &mut 1, &mut memory));
    assert!((1 << 20..=memory.totalSize).contains(&all.maxMemAllocSize));

    let mut compute =
        typed!(ze_device_compute_properties_t, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
    check!(zeDeviceGetComputeProperties(rig.device, &mut compute));
    assert_eq!(compute.subGroupSizes[..compute.numSubGroupSizes as usize], [8, 16, 32]);
    assert!(compute.maxSharedLocalMemory >= 32 << 10 && compute.maxTotalGroupSize >= 256);
}

#[test]
fn what_is_missing_says_unsupported() {
    let rig = Rig::default();
    check!(zeDeviceReserveCacheExt(rig.device, 0, 0) => ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    let (name, mut function) = (c"zexDriverImportExternalPointer".as_ptr(), null_mut());
    assert_ne!(
        ze!(zeDriverGetExtensionFunctionAddress(rig.driver, name, &mut function)),
        ZE_RESULT_SUCCESS
    );
}

#[test]
fn sysman_reports_free_memory_and_no_fans() {
    let mut device = devices().1[0];
    if loader().zesInit.is_some() {
        check!(zesInit(0));
        device = get!(zesDeviceGet(get!(zesDriverGet(&mut 1)), &mut 1));
    }
    let mut state = typed!(zes_mem_state_t, ZES_STRUCTURE_TYPE_MEM_STATE);
    check!(zesMemoryGetState(get!(zesDeviceEnumMemoryModules(device, &mut 1)), &mut state));
    assert!((1..=state.size).contains(&state.free));
    let mut fans = 9;
    check!(zesDeviceEnumFans(device, &mut fans, null_mut()));
    assert_eq!(fans, 0);
}

#[test]
fn the_hosts_timestamp_is_its_raw_clock() {
    let raw = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the result has room.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut time) };
        time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
    };
    let (device, before, mut host) = (devices().1[0], raw(), 0);
    check!(zeDeviceGetGlobalTimestamps(device, &mut host, &mut 0));
    assert!((before..=raw()).contains(&host));
}
