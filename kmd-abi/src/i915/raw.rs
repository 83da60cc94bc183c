//! `i915_drm.h`

use crate::drm::DRM_COMMAND_BASE as BASE;

header! {
    constants {
        I915_PARAM_CHIPSET_ID: i32 = 4;
        I915_PARAM_REVISION: i32 = 32;
        I915_PARAM_SUBSLICE_TOTAL: i32 = 33;
        I915_PARAM_EU_TOTAL: i32 = 34;
        I915_PARAM_HAS_EXEC_SOFTPIN: i32 = 37;
        I915_PARAM_MMAP_GTT_VERSION: i32 = 40;
        I915_PARAM_SLICE_MASK: i32 = 46;
        I915_PARAM_CS_TIMESTAMP_FREQUENCY: i32 = 51;
        I915_CONTEXT_PARAM_GTT_SIZE: u64 = 0x3;
        I915_CONTEXT_PARAM_RECOVERABLE: u64 = 0x8;
        I915_CONTEXT_PARAM_VM: u64 = 0x9;
        I915_CONTEXT_PARAM_ENGINES: u64 = 0xA;
        I915_CONTEXT_PARAM_PERSISTENCE: u64 = 0xB;
        I915_CONTEXT_CREATE_FLAGS_USE_EXTENSIONS: u32 = 1;
        I915_CONTEXT_CREATE_EXT_SETPARAM: u32 = 0;
        I915_CONTEXT_ENGINES_EXT_LOAD_BALANCE: u32 = 0;
        I915_ENGINE_CLASS_RENDER: u16 = crate::EngineClass::Render as u16;
        I915_ENGINE_CLASS_COPY: u16 = crate::EngineClass::Copy as u16;
        I915_ENGINE_CLASS_COMPUTE: u16 = crate::EngineClass::Compute as u16;
        I915_MEMORY_CLASS_SYSTEM: u16 = 0;
        I915_MEMORY_CLASS_DEVICE: u16 = 1;
        I915_GEM_CREATE_EXT_MEMORY_REGIONS: u32 = 0;
        I915_GEM_CREATE_EXT_FLAG_NEEDS_CPU_ACCESS: u32 = 1;
        I915_MMAP_OFFSET_FIXED: u64 = 4;
        DRM_I915_QUERY_TOPOLOGY_INFO: u64 = 1;
        DRM_I915_QUERY_ENGINE_INFO: u64 = 2;
        DRM_I915_QUERY_MEMORY_REGIONS: u64 = 4;
        DRM_I915_QUERY_HWCONFIG_BLOB: u64 = 5;
        I915_EXEC_RING_MASK: u64 = 0x3F;
        I915_EXEC_RENDER: u64 = 1;
        I915_EXEC_BLT: u64 = 3;
        I915_EXEC_NO_RELOC: u64 = 1 << 11;
        I915_EXEC_BATCH_FIRST: u64 = 1 << 18;
        EXEC_OBJECT_SUPPORTS_48B_ADDRESS: u64 = 1 << 3;
        EXEC_OBJECT_PINNED: u64 = 1 << 4;
        I915_GEM_DOMAIN_CPU: u32 = 1;
        I915_REG_READ_8B_WA: u64 = 1;
    }
    structures {
        GetParam = drm_i915_getparam { param: i32, value: u64 }
        UserPointer = drm_i915_gem_userptr { user_ptr: u64, user_size: u64, flags: u32, handle: u32 }
        ExecObject = drm_i915_gem_exec_object2 {
            handle: u32,
            relocation_count: u32,
            relocs_ptr: u64,
            alignment: u64,
            offset: u64,
            flags: u64,
            rsvd1: u64,
            rsvd2: u64,
        }
        ExecBuffer = drm_i915_gem_execbuffer2 {
            buffers_ptr: u64,
            buffer_count: u32,
            batch_start_offset: u32,
            batch_len: u32,
            DR1: u32,
            DR4: u32,
            num_cliprects: u32,
            cliprects_ptr: u64,
            flags: u64,
            rsvd1: u64,
            rsvd2: u64,
        }
        SetDomain = drm_i915_gem_set_domain { handle: u32, read_domains: u32, write_domain: u32 }
        Wait = drm_i915_gem_wait { bo_handle: u32, flags: u32, timeout_ns: i64 }
        ContextCreate = drm_i915_gem_context_create_ext { ctx_id: u32, flags: u32, extensions: u64 }
        ContextDestroy = drm_i915_gem_context_destroy { ctx_id: u32, pad: u32 }
        ContextGetParam = drm_i915_gem_context_param { ctx_id: u32, size: u32, param: u64, value: u64 }
        ContextSetParam = drm_i915_gem_context_param { ctx_id: u32, size: u32, param: u64, value: u64 }
        RegisterRead = drm_i915_reg_read { offset: u64, val: u64 }
        ResetStats = drm_i915_reset_stats {
            ctx_id: u32,
            flags: u32,
            reset_count: u32,
            batch_active: u32,
            batch_pending: u32,
            pad: u32,
        }
        Query = drm_i915_query { num_items: u32, flags: u32, items_ptr: u64 }
        QueryItem = drm_i915_query_item { query_id: u64, length: i32, flags: u32, data_ptr: u64 }
        Extension = i915_user_extension { next_extension: u64, name: u32, flags: u32, rsvd: [u32; 4] }
        SetParamExtension = drm_i915_gem_context_create_ext_setparam {
            base: Extension, param: ContextSetParam,
        }
        LoadBalanceExtension = i915_context_engines_load_balance {
            base: Extension, engine_index: u16, num_siblings: u16, flags: u32, mbz64: u64,
        }
        RegionsExtension = drm_i915_gem_create_ext_memory_regions {
            base: Extension, pad: u32, num_regions: u32, regions: u64,
        }
        GemCreate = drm_i915_gem_create { size: u64, handle: u32, pad: u32 }
        GemCreateExt = drm_i915_gem_create_ext { size: u64, handle: u32, flags: u32, extensions: u64 }
        MmapOffset = drm_i915_gem_mmap_offset {
            handle: u32, pad: u32, offset: u64, flags: u64, extensions: u64,
        }
        VmCreate = drm_i915_gem_vm_control { extensions: u64, flags: u32, vm_id: u32 }
        VmDestroy = drm_i915_gem_vm_control { extensions: u64, flags: u32, vm_id: u32 }
    }
    replies {
        TopologyInfo = drm_i915_query_topology_info {
            flags: u16,
            max_slices: u16,
            max_subslices: u16,
            max_eus_per_subslice: u16,
            subslice_offset: u16,
            subslice_stride: u16,
            eu_offset: u16,
            eu_stride: u16,
        }
        Engine = i915_engine_class_instance { engine_class: u16, engine_instance: u16 }
        Engines = drm_i915_query_engine_info { num_engines: u32, rsvd: [u32; 3] }
        EngineInfo = drm_i915_engine_info {
            engine: Engine,
            rsvd0: u32,
            flags: u64,
            capabilities: u64,
            logical_instance: u16,
            rsvd1: [u16; 3],
            rsvd2: [u64; 3],
        }
        Region = drm_i915_gem_memory_class_instance { memory_class: u16, memory_instance: u16 }
        Regions = drm_i915_query_memory_regions { num_regions: u32, rsvd: [u32; 3] }
        RegionInfo = drm_i915_memory_region_info {
            region: Region, rsvd0: u32, probed_size: u64, unallocated_size: u64, rsvd1: [u64; 8],
        }
    }
    requests {
        DRM_IOCTL_I915_GEM_CREATE = request_code_readwrite(BASE + 0x1B, GemCreate);
        DRM_IOCTL_I915_GEM_MMAP_OFFSET = request_code_readwrite(BASE + 0x24, MmapOffset);
        DRM_IOCTL_I915_QUERY = request_code_readwrite(BASE + 0x39, Query);
        DRM_IOCTL_I915_GEM_VM_CREATE = request_code_readwrite(BASE + 0x3A, VmCreate);
        DRM_IOCTL_I915_GEM_VM_DESTROY = request_code_write(BASE + 0x3B, VmDestroy);
        DRM_IOCTL_I915_GEM_CREATE_EXT = request_code_readwrite(BASE + 0x3C, GemCreateExt);
        DRM_IOCTL_I915_GETPARAM = request_code_readwrite(BASE + 0x06, GetParam);
        DRM_IOCTL_I915_GEM_SET_DOMAIN = request_code_write(BASE + 0x1F, SetDomain);
        DRM_IOCTL_I915_GEM_EXECBUFFER2 = request_code_write(BASE + 0x29, ExecBuffer);
        DRM_IOCTL_I915_GEM_WAIT = request_code_readwrite(BASE + 0x2C, Wait);
        DRM_IOCTL_I915_GEM_CONTEXT_CREATE_EXT = request_code_readwrite(BASE + 0x2D, ContextCreate);
        DRM_IOCTL_I915_GEM_CONTEXT_DESTROY = request_code_write(BASE + 0x2E, ContextDestroy);
        DRM_IOCTL_I915_REG_READ = request_code_readwrite(BASE + 0x31, RegisterRead);
        DRM_IOCTL_I915_GET_RESET_STATS = request_code_readwrite(BASE + 0x32, ResetStats);
        DRM_IOCTL_I915_GEM_USERPTR = request_code_readwrite(BASE + 0x33, UserPointer);
        DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM = request_code_readwrite(BASE + 0x34, ContextGetParam);
        DRM_IOCTL_I915_GEM_CONTEXT_SETPARAM = request_code_readwrite(BASE + 0x35, ContextSetParam);
    }
}
