//! Shared allocations in CUDA's managed memory, which only the stand-in has run.

use zeolite_tests::*;

#[test]
fn shared_memory_is_managed_only_on_request() {
    stand_in::isolated(&[], || {
        let rig = Rig::default();
        let data = rig.allocate(ZE_MEMORY_TYPE_SHARED, 64);
        rig.run(|list| check!(zeCommandListAppendMemoryPrefetch(list, data, 64)));
        assert!(stand_in::is_locked(data) && stand_in::counter("prefetched_bytes") == 0);
    });
}

#[test]
fn managed_memory_takes_prefetches_and_advice() {
    stand_in::isolated(&[("ZEOLITE_NVIDIA_MANAGED", "1")], || {
        let rig = Rig::default();
        let data = rig.buffer([0u8; 1000]);
        let start = data.pointer();
        assert!(stand_in::is_on_a_gpu(start));
        rig.run(|list| {
            check!(zeCommandListAppendMemoryPrefetch(
                list,
                start.wrapping_byte_add(100),
                usize::MAX
            ));
            rig.stand_in_kernel("touch").argument(0, start).append(list, [1; 3]);
        });
        assert_eq!((data[0], stand_in::counter("prefetched_bytes")), (7, 900));
        for (advice, in_cuda) in [
            (ZE_MEMORY_ADVICE_SET_READ_MOSTLY, 1),
            (ZE_MEMORY_ADVICE_CLEAR_READ_MOSTLY, 2),
            (ZE_MEMORY_ADVICE_SET_PREFERRED_LOCATION, 3),
            (ZE_MEMORY_ADVICE_BIAS_CACHED, 3),
            (ZE_MEMORY_ADVICE_SET_SYSTEM_MEMORY_PREFERRED_LOCATION, -3),
        ] {
            // The validation layer of Debian's loader does not know the newer kinds of advice.
            if is_validated() && advice > ZE_MEMORY_ADVICE_BIAS_UNCACHED {
                continue;
            }
            rig.run(|list| {
                check!(zeCommandListAppendMemAdvise(list, rig.device, start, 1000, advice))
            });
            assert_eq!(stand_in::counter("last_advice"), in_cuda);
        }
        check!(zeMemFree(rig.context, start));
        assert_eq!(stand_in::counter("last_advice"), 4);
    });
}
