use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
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
            |flags| typed!(ze_ipc_mem_handle_type_ext_desc_t, ZE_STRUCTURE_TYPE_IPC_MEM_HANDLE_TYPE_EXT_DESC, typeFlags: flags),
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

/// Exports allocations while a kernel and a thread count in every page of them.
fn export_under_writers() {
    const PAGES: usize = 2048;
    const WORDS: usize = 1024;
    let rig = Rig::default();
    let kernel = rig.kernel(&format!(
        "kernel void t(global atomic_uint *words, global atomic_uint *stop_and_rounds) {{
            while (!atomic_load(stop_and_rounds)) {{
                for (int page = 0; page < {PAGES}; page++) atomic_fetch_add(words + page * {WORDS}, 1);
                atomic_fetch_add(stop_and_rounds + 1, 1);
            }}
        }}"
    ));
    for kind in [ZE_MEMORY_TYPE_HOST, ZE_MEMORY_TYPE_DEVICE] {
        // Pages of the second half are touched for the first time while the memory moves.
        let (memory, control) =
            (rig.allocate(kind, 8 * PAGES * WORDS), rig.buffer([0; 2]).pointer());
        // SAFETY: both allocations are fresh, and last as long as the context.
        let ((counted, untouched), [stop, kernel_rounds]) = unsafe {
            let words = std::slice::from_raw_parts(memory.cast::<AtomicU32>(), 2 * PAGES * WORDS);
            (words.split_at(PAGES * WORDS), &*control.cast::<[AtomicU32; 2]>())
        };
        let (list, [done]) = (rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS), rig.events());
        kernel.argument(0, memory).argument(1, control).append_with(list, [1; 3], done, &mut []);
        while kernel_rounds.load(SeqCst) == 0 {
            std::thread::yield_now();
        }
        let (handle, rounds) = std::thread::scope(|scope| {
            let counter = scope.spawn(|| {
                let mut rounds = 0;
                while stop.load(SeqCst) == 0 {
                    counted.chunks(WORDS).for_each(|page| _ = page[1].fetch_add(1, SeqCst));
                    untouched[rounds % PAGES * WORDS].fetch_add(1, SeqCst);
                    rounds += 1;
                }
                rounds as u32
            });
            let handle: ze_ipc_mem_handle_t = get!(zeMemGetIpcHandle(rig.context, memory));
            stop.store(1, SeqCst);
            (handle, counter.join().unwrap())
        });
        check!(zeEventHostSynchronize(done, FOREVER));
        let opened: *mut std::ffi::c_void =
            get!(zeMemOpenIpcHandle(rig.context, rig.device, handle, 0));
        // SAFETY: the mapping has this size, and nothing writes to it any more.
        let words = unsafe { std::slice::from_raw_parts(opened.cast::<u32>(), 2 * PAGES * WORDS) };
        let (counted, untouched) = words.split_at(PAGES * WORDS);
        let expected = [kernel_rounds.load(SeqCst), rounds];
        assert_eq!(counted.chunks(WORDS).find(|page| page[..2] != expected).map(|p| &p[..2]), None);
        assert_eq!(untouched.iter().sum::<u32>(), rounds);
    }
}

#[test]
fn making_a_handle_loses_no_write() {
    isolated(&[("ZEOLITE_DEVICE", "cpu")], export_under_writers);
}

/// Makes `userfaultfd` fail on this thread, as a container's filter does.
fn forbid_userfaultfd() {
    use libc::*;
    let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd as u32, 1),
        step(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM as u32, 0),
        step(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0),
    ];
    let filter = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the filter is valid, and only takes a system call away.
    unsafe {
        assert_eq!(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    }
}

#[test]
fn without_userfaultfd_no_write_is_lost_and_the_programs_fault_handler_still_works() {
    static FAULTS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn unprotect(_: i32, info: *mut libc::siginfo_t, _: *mut std::ffi::c_void) {
        FAULTS.fetch_add(1, SeqCst);
        // SAFETY: the only fault that is expected is at the start of the page below.
        unsafe { libc::mprotect((*info).si_addr(), 1, libc::PROT_WRITE) };
    }
    isolated(&[("ZEOLITE_DEVICE", "cpu")], || {
        use nix::sys::signal::*;
        forbid_userfaultfd();
        let action =
            SigAction::new(SigHandler::SigAction(unprotect), SaFlags::empty(), SigSet::empty());
        for round in 1..=2 {
            // SAFETY: the handler makes the page writable.
            unsafe {
                sigaction(SIGSEGV, &action).unwrap();
                export_under_writers();
                let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
                libc::mmap(null_mut(), 1, libc::PROT_READ, flags, -1, 0)
                    .cast::<u8>()
                    .write_volatile(1);
            }
            assert_eq!(FAULTS.load(SeqCst), round);
        }
    });
}
