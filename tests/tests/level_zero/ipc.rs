use zeolite_tests::process::isolated;
use zeolite_tests::*;

const HANDLES: &str = "TEST_IPC_HANDLES";

/// The other process waits for the first event, doubles the memory and signals the second.
fn import_and_double() {
    let bytes: Vec<i8> = serde_json::from_str(&std::env::var(HANDLES).unwrap()).unwrap();
    let (memory, pool) = (bytes[..64].try_into().unwrap(), bytes[64..].try_into().unwrap());
    let rig = Rig::default();
    let pointer: *mut std::ffi::c_void =
        get!(zeMemOpenIpcHandle(rig.context, rig.device, ze_ipc_mem_handle_t { data: memory }, 0));
    let pool =
        get!(zeEventPoolOpenIpcHandle(rig.context, ze_ipc_event_pool_handle_t { data: pool }));
    let [ready, doubled] = events_of(pool);
    let double = rig
        .kernel("kernel void t(global int *p) { p[get_global_id(0)] *= 2; }")
        .argument(0, pointer);
    rig.run(|list| double.append_with(list, [4, 1, 1], doubled, &mut [ready]));
    check!(zeMemCloseIpcHandle(rig.context, pointer));
    check!(zeEventPoolCloseIpcHandle(pool));
}

#[test]
fn another_process_shares_memory_and_events() {
    let rig = Rig::default();
    skip_unless!(rig.is_cpu(), "only the CPU's memory can be shared");
    let (shared, data) = (rig.allocate(ZE_MEMORY_TYPE_DEVICE, 16), rig.buffer([1, 2, 3, 4]));
    rig.copy(shared, data.pointer(), 16);
    let pool = rig.event_pool(2, ZE_EVENT_POOL_FLAG_IPC, null());
    let memory: ze_ipc_mem_handle_t = get!(zeMemGetIpcHandle(rig.context, shared));
    let events: ze_ipc_event_pool_handle_t = get!(zeEventPoolGetIpcHandle(pool));

    let ([ready, mut doubled], [done]) = (events_of(pool), rig.events());
    let list = rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
    check!(zeCommandListAppendSignalEvent(list, ready));
    check!(zeCommandListAppendMemoryCopy(list, data.pointer(), shared, 16, done, 1, &mut doubled));
    isolated(
        &[(HANDLES, &format!("{:?}", [memory.data, events.data].concat()))],
        import_and_double,
    );
    check!(zeEventHostSynchronize(done, FOREVER));
    assert_eq!(data[..], [2, 4, 6, 8]);

    check!(zeMemFree(rig.context, shared));
    for data in [memory.data, events.data, [0; 64]] {
        let handle = ze_ipc_mem_handle_t { data };
        check!(zeMemOpenIpcHandle(rig.context, rig.device, handle, 0, &mut null_mut()) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    }
}

#[test]
fn a_handle_with_properties_is_the_plain_one_unless_it_is_for_a_fabric() {
    let rig = Rig::default();
    skip_unless!(rig.is_cpu(), "only the CPU's memory can be shared");
    let is_known = loader().zeMemGetIpcHandleWithProperties.is_some();
    skip_unless!(is_known, "the loader is older than 1.15");
    let memory = rig.allocate(ZE_MEMORY_TYPE_DEVICE, 16);
    let plain: ze_ipc_mem_handle_t = get!(zeMemGetIpcHandle(rig.context, memory));
    let [mut local, mut fabric] =
        [ZE_IPC_MEM_HANDLE_TYPE_FLAG_DEFAULT, ZE_IPC_MEM_HANDLE_TYPE_FLAG_FABRIC_ACCESSIBLE].map(
            |flags| ze_ipc_mem_handle_type_ext_desc_t { typeFlags: flags, ..Default::default() },
        );
    for properties in [null_mut(), chain(&mut local)] {
        let handle: ze_ipc_mem_handle_t =
            get!(zeMemGetIpcHandleWithProperties(rig.context, memory, properties));
        assert_eq!(handle.data, plain.data);
    }
    let (properties, out) = (chain(&mut fabric), &mut Default::default());
    check!(zeMemGetIpcHandleWithProperties(rig.context, memory, properties, out) => ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
}

#[test]
fn a_mapping_of_physical_memory_is_shared_from_its_offset() {
    let rig = Rig::default();
    skip_unless!(rig.is_cpu(), "only the CPU has virtual memory");
    skip_unless!(!is_validated(), "the old validation layer wants an address to reserve at");
    let page: usize = get!(zeVirtualMemQueryPageSize(rig.context, rig.device, 1));
    let mut desc =
        typed!(ze_physical_mem_desc_t, ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, size: 2 * page);
    let physical = get!(zePhysicalMemCreate(rig.context, rig.device, &mut desc));
    let start: *mut std::ffi::c_void = get!(zeVirtualMemReserve(rig.context, null(), page));
    let access = ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE;
    check!(zeVirtualMemMap(rig.context, start, page, physical, page, access));
    let handle = get!(zeMemGetIpcHandle(rig.context, start));
    let opened: *mut std::ffi::c_void =
        get!(zeMemOpenIpcHandle(rig.context, rig.device, handle, 0));
    let [written, seen] = [7, 0].map(|value| rig.buffer([value]));
    rig.copy(start, written.pointer(), 4);
    rig.copy(seen.pointer(), opened, 4);
    assert_eq!(seen[0], 7);
}
