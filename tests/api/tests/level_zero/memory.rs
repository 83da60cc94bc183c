use zeolite_tests::*;

const KINDS: [ze_memory_type_t; 3] =
    [ZE_MEMORY_TYPE_HOST, ZE_MEMORY_TYPE_DEVICE, ZE_MEMORY_TYPE_SHARED];

fn kind_of(rig: &Rig, pointer: *mut std::ffi::c_void) -> (ze_memory_type_t, ze_device_handle_t) {
    let mut properties =
        typed!(ze_memory_allocation_properties_t, ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
    let device = get!(zeMemGetAllocProperties(rig.context, pointer, &mut properties));
    (properties.type_, device)
}

#[test]
fn interior_pointers_find_their_allocation() {
    let rig = Rig::default();
    for kind in KINDS {
        let start = rig.allocate(kind, 1000);
        let (last, mut base) = (start.wrapping_byte_add(999), null_mut());
        let owner = if kind == ZE_MEMORY_TYPE_HOST { null_mut() } else { rig.device };
        assert_eq!(kind_of(&rig, last), (kind, owner));
        assert_eq!((get!(zeMemGetAddressRange(rig.context, last, &mut base)), base), (1000, start));
        assert_eq!(kind_of(&rig, last.wrapping_byte_add(1)).0, ZE_MEMORY_TYPE_UNKNOWN);
        assert_eq!(kind_of(&Rig::default(), start).0, ZE_MEMORY_TYPE_UNKNOWN);

        check!(zeMemFree(rig.context, last) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
        check!(zeMemFree(rig.context, start));
        check!(zeMemFree(rig.context, start) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    }
}

#[test]
fn sizes_and_alignments_are_checked() {
    let (rig, mut pointer) = (Rig::default(), null_mut());
    let desc = typed!(ze_device_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
    let mut allocate = |size, align| {
        ze!(zeMemAllocDevice(rig.context, &desc, size, align, rig.device, &mut pointer))
    };
    assert_eq!(allocate(0, 0), ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
    assert_eq!(allocate(usize::MAX, 0), ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
    assert_eq!(allocate(8, 24), ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT);
    assert_eq!(allocate(1, 1 << 20), ZE_RESULT_SUCCESS);
    assert!(pointer.addr().is_multiple_of(1 << 20));
}

#[test]
fn a_kernel_reaches_past_four_gibibytes() {
    const SIZE: usize = (4 << 30) + 4096;
    let rig = Rig::default();
    skip_unless!(describe(rig.device).0.maxMemAllocSize >= SIZE as u64, "the device is too small");
    let large = rig.allocate(ZE_MEMORY_TYPE_DEVICE, SIZE);
    let kernel = rig.kernel(
        "kernel void t(global uchar *p, ulong at) { p[at + get_global_id(0)] = get_global_id(0); }",
    );
    rig.launch(kernel.argument(0, large).argument(1, SIZE as u64 - 64), 64, 32);
    let tail = rig.buffer([0u8; 64]);
    rig.copy(tail.pointer(), large.wrapping_byte_add(SIZE - 64), 64);
    assert!(tail.iter().copied().eq(0..64));
}

#[test]
fn copies_pass_through_every_kind_of_memory() {
    let rig = Rig::default();
    let source: Vec<u8> = (0..3_000_001u32).map(|i| (i % 251) as u8).collect();
    let mut result = vec![0u8; source.len()];
    let stops = KINDS.map(|kind| rig.allocate(kind, source.len() + 3).wrapping_byte_add(3));
    let path = [&[source.as_ptr() as *mut _], &stops[..], &[result.as_mut_ptr().cast()]].concat();
    path.windows(2).for_each(|step| rig.copy(step[1], step[0], source.len()));
    assert!(result == source);
}

#[test]
fn fills_repeat_patterns_of_every_size() {
    let rig = Rig::default();
    let pattern: Vec<u8> = (1..=251).cycle().take(1024).collect();
    for length in [1, 2, 4, 8, 16, 32, 64, 128, 256, 1024] {
        // The validation layer takes only whole repeats.
        let size = if is_validated() { 1024 } else { 1024 + length / 2 };
        let buffer = rig.buffer([0u8; 1600]);
        let (to, from) = (buffer.pointer().wrapping_byte_add(1), pattern.as_ptr().cast());
        rig.run(|list| {
            check!(zeCommandListAppendMemoryFill(list, to, from, length, size, null_mut(), 0, null_mut()));
            check!(zeCommandListAppendMemoryFill(list, to, from, 3, 9, null_mut(), 0, null_mut()) => ZE_RESULT_ERROR_INVALID_SIZE);
        });
        let expected =
            (0..1600).map(|i| if (1..=size).contains(&i) { pattern[(i - 1) % length] } else { 0 });
        assert!(buffer.iter().copied().eq(expected), "a pattern of {length} bytes");
    }
}

#[test]
fn a_pattern_may_be_long_and_longer_than_its_fill() {
    skip_unless!(!is_validated(), "the validation layer takes only whole repeats");
    let rig = Rig::default();
    let pattern: Vec<u8> = (1..=251).cycle().take(1 << 16).collect();
    for size in [100, 1000, 200_000] {
        let buffer = rig.buffer(vec![0u8; size + 1]);
        let (to, from, length) = (buffer.pointer(), pattern.as_ptr().cast(), pattern.len());
        rig.run(|list| {
            check!(zeCommandListAppendMemoryFill(
                list,
                to,
                from,
                length,
                size,
                null_mut(),
                0,
                null_mut()
            ))
        });
        assert!(buffer.iter().eq(pattern.iter().cycle().take(size).chain(&[0])), "{size} bytes");
    }
}

#[test]
fn regions_are_copied_between_pitches() {
    let rig = Rig::default();
    let region = |[x, y, z]: [u32; 3]| ze_copy_region_t {
        originX: x,
        originY: y,
        originZ: z,
        width: 3,
        height: 2,
        depth: 2,
    };
    let (from, to) = (rig.buffer(0..=255u8), rig.buffer([0u8; 100]));
    rig.run(|list| {
        let copy = |to, to_at, [row, slice]: [u32; 2]| {
            let (to_at, from_at) = (region(to_at), region([1, 2, 1]));
            ze!(zeCommandListAppendMemoryCopyRegion(
                list,
                to,
                &to_at,
                row,
                slice,
                from.pointer(),
                &from_at,
                8,
                64,
                null_mut(),
                0,
                null_mut()
            ))
        };
        assert_eq!(copy(to.pointer(), [2, 1, 0], [5, 25]), ZE_RESULT_SUCCESS);
        assert_eq!(copy(from.pointer(), [3, 3, 2], [8, 64]), ZE_RESULT_ERROR_OVERLAPPING_REGIONS);
        assert_eq!(copy(from.pointer(), [4, 2, 1], [8, 64]), ZE_RESULT_SUCCESS);
    });
    let mut expected = [0; 100];
    for (x, y, z) in (0..12).map(|i| (i % 3, i / 3 % 2, i / 6)) {
        expected[2 + x + 5 * (1 + y) + 25 * z] = (1 + x + 8 * (2 + y) + 64 * (1 + z)) as u8;
    }
    assert_eq!(to[..], expected);
    assert_eq!(from[84..87], [81, 82, 83]);
}

#[test]
fn freed_memory_outlives_the_commands_that_use_it() {
    const SIZE: usize = 300 << 20;
    let rig = Rig::default();
    let ([mut gate, done], list) =
        (rig.events(), rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS));
    let (freed, result) = (rig.allocate(ZE_MEMORY_TYPE_DEVICE, SIZE), rig.buffer([0u8; 4]));
    check!(zeCommandListAppendMemoryFill(
        list,
        freed,
        [7u8].as_ptr().cast(),
        1,
        4,
        null_mut(),
        1,
        &mut gate
    ));
    check!(zeCommandListAppendMemoryCopy(list, result.pointer(), freed, 4, done, 0, null_mut()));
    let policy = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE;
    let desc = typed!(ze_memory_free_ext_desc_t, ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC, freePolicy: policy);
    check!(zeMemFreeExt(rig.context, &desc, freed));
    check!(zeEventHostSignal(gate));
    check!(zeEventHostSynchronize(done, FOREVER));
    assert_eq!(result[..], [7; 4]);
}

#[test]
fn the_hosts_own_memory_can_be_imported() {
    skip_unless!(!is_validated(), "the validation layer refuses structures that it does not know");
    let rig = Rig::default();
    let mut storage = vec![1i32; 80];
    let first_line = storage.as_ptr().align_offset(64);
    let data = &mut storage[first_line..][..64];
    let mut imported =
        ze_zeolite_host_pointer_desc_t { pointer: data.as_mut_ptr().cast(), ..Default::default() };
    let desc = typed!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, pNext: chain(&mut imported));
    let pointer = get!(zeMemAllocHost(rig.context, &desc, 256, 0));
    assert_eq!((pointer, kind_of(&rig, pointer).0), (imported.pointer, ZE_MEMORY_TYPE_HOST));
    rig.launch(rig.kernel(crate::ADD).argument(0, pointer).argument(1, 2), 64, 8);
    check!(zeMemFree(rig.context, pointer));
    assert_eq!(data, [3; 64]);
}

/// CUDA would go on copying to those pages after the program had freed them.
#[test]
fn no_page_stays_locked_when_one_of_two_overlapping_imports_ends() {
    skip_unless!(!is_validated(), "the validation layer refuses structures that it does not know");
    stand_in::isolated(&[], || {
        let rig = Rig::default();
        let (touch, mut own) = (rig.stand_in_kernel("touch"), vec![0u8; 4 << 12]);
        let (start, last) = (own.as_mut_ptr().cast(), chain(&mut own[3 << 12]));
        rig.queue(0);
        rig.import(start, own.len());
        rig.import(last, 1);
        check!(zeMemFree(rig.context, start));
        assert_eq!([start, last].map(stand_in::is_locked), [false, true]);
        rig.launch(touch.argument(0, last), 1, 1);
        assert_eq!(own[3 << 12], 7);
    });
}

#[test]
fn physical_memory_shows_wherever_it_is_mapped() {
    let rig = Rig::default();
    skip_unless!(has_virtual_memory(&rig), "the device has no virtual memory");
    map_physical_memory_twice(rig);
}

#[test]
fn an_nvidia_gpu_maps_parts_of_physical_memory() {
    stand_in::isolated(&[], || map_physical_memory_twice(Rig::default()));
}

fn has_virtual_memory(rig: &Rig) -> bool {
    rig.is_cpu() || describe(rig.device).1.starts_with("nvidia")
}

fn map_physical_memory_twice(rig: Rig) {
    let page: usize = get!(zeVirtualMemQueryPageSize(rig.context, rig.device, 1));
    let mut desc =
        typed!(ze_physical_mem_desc_t, ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, size: 2 * page);
    let physical = get!(zePhysicalMemCreate(rig.context, rig.device, &mut desc));
    let hint = std::ptr::without_provenance(1 << 40);
    let start: *mut std::ffi::c_void = get!(zeVirtualMemReserve(rig.context, hint, 4 * page));
    let at = |pages| start.wrapping_byte_add(pages * page);
    let map = |first, count, offset| {
        let access = ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE;
        ze!(zeVirtualMemMap(rig.context, at(first), count * page, physical, offset * page, access))
    };
    assert_eq!([map(0, 2, 0), map(3, 1, 1)], [ZE_RESULT_SUCCESS; 2]);
    assert_eq!([map(1, 1, 0), map(2, 1, 2), map(4, 1, 0)], [ZE_RESULT_ERROR_INVALID_ARGUMENT; 3]);
    assert_eq!(kind_of(&rig, at(1)), (ZE_MEMORY_TYPE_DEVICE, rig.device));

    check!(zeVirtualMemSetAccessAttribute(
        rig.context,
        at(0),
        page,
        ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY
    ));
    let mut access = 0;
    let alike: usize =
        get!(zeVirtualMemGetAccessAttribute(rig.context, at(1), 3 * page, &mut access));
    assert_eq!((access, alike), (ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE, page));

    let (mut word, mut seen) = (0x1234_5678, 0);
    rig.copy(at(1), chain(&mut word), 4);
    check!(zeVirtualMemUnmap(rig.context, at(0), 2 * page));
    rig.copy(chain(&mut seen), at(3), 4);
    assert_eq!((seen, kind_of(&rig, at(1)).0), (word, ZE_MEMORY_TYPE_UNKNOWN));
    check!(zeVirtualMemUnmap(rig.context, at(3), page));
    check!(zeVirtualMemFree(rig.context, start, 4 * page));
    check!(zePhysicalMemDestroy(rig.context, physical));
}

/// A client that is not told so writes to such a mapping, and faults.
#[test]
fn read_only_mappings_are_said_to_be_enforced() {
    skip_unless!(!is_validated(), "the validation layer refuses structures that it does not know");
    let rig = Rig::default();
    let mut read_only = typed!(
        ze_device_readonly_memory_ext_properties_t,
        ZE_STRUCTURE_TYPE_DEVICE_READONLY_MEMORY_EXT_PROPERTIES
    );
    let mut all = typed!(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, pNext: chain(&mut read_only));
    check!(zeDeviceGetProperties(rig.device, &mut all));
    let is_enforced = read_only.readonlyCapability == ZE_DEVICE_READONLY_MEMORY_CAPABILITY_ENFORCED;
    assert_eq!(is_enforced, has_virtual_memory(&rig));
}

#[test]
fn a_kernel_may_read_just_outside_its_array() {
    let rig = Rig::default();
    skip_unless!(rig.is_cpu(), "only the CPU's allocations have margins");
    let peek =
        "kernel void t(global volatile int *p, int n) { p[0] = 1 | p[-1] | p[n] | p[n + 16000]; }";
    let kernel = rig.kernel(peek);
    for count in [1 << 10, 1 << 20] {
        let data = rig.buffer(vec![0; count]);
        rig.launch(kernel.argument(0, data.pointer()).argument(1, count as i32), 1, 1);
        assert_eq!(data[0], 1);
    }
}

#[test]
fn an_atomic_attribute_is_given_back() {
    skip_unless!(loader().zeMemSetAtomicAccessAttributeExp.is_some(), "the loader is too old");
    let rig = Rig::default();
    let (memory, asked) =
        (rig.allocate(ZE_MEMORY_TYPE_SHARED, 64), ZE_MEMORY_ATOMIC_ATTR_EXP_FLAG_DEVICE_ATOMICS);
    check!(zeMemSetAtomicAccessAttributeExp(rig.context, rig.device, memory, 64, asked));
    let kept: u32 = get!(zeMemGetAtomicAccessAttributeExp(rig.context, rig.device, memory, 64));
    assert_eq!(kept, asked);

    let mut own = [0u8; 64];
    let own = own.as_mut_ptr().cast::<std::ffi::c_void>();
    let result = ze!(zeMemSetAtomicAccessAttributeExp(rig.context, rig.device, own, 32, asked));
    if !rig.is_cpu() {
        return assert_eq!(result, ZE_RESULT_ERROR_INVALID_ARGUMENT);
    }
    let kept = [31, 32].map(|offset| -> u32 {
        let byte = own.wrapping_byte_add(offset);
        get!(zeMemGetAtomicAccessAttributeExp(rig.context, rig.device, byte, 1))
    });
    assert_eq!((result, kept), (ZE_RESULT_SUCCESS, [asked, 0]));
}

#[test]
fn a_full_gpu_takes_back_what_was_freed_under_a_running_kernel() {
    stand_in::isolated(&[], || {
        let (rig, more_than_half) = (Rig::default(), 600 << 20);
        let (mut flag, first) =
            (rig.buffer([0]), rig.allocate(ZE_MEMORY_TYPE_DEVICE, more_than_half));
        let list = rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
        rig.stand_in_kernel("wait_for_flag").argument(0, flag.pointer()).append(list, [1; 3]);
        check!(zeMemFree(rig.context, first));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(std::time::Duration::from_millis(50));
                flag[0] = 1;
            });
            rig.allocate(ZE_MEMORY_TYPE_DEVICE, more_than_half);
        });
    });
}
