//! `xe_drm.h`

use crate::drm::DRM_COMMAND_BASE as BASE;

header! {
    constants {
        DRM_XE_DEVICE_QUERY_ENGINES: u32 = 0;
        DRM_XE_DEVICE_QUERY_MEM_REGIONS: u32 = 1;
        DRM_XE_DEVICE_QUERY_CONFIG: u32 = 2;
        DRM_XE_DEVICE_QUERY_GT_LIST: u32 = 3;
        DRM_XE_DEVICE_QUERY_HWCONFIG: u32 = 4;
        DRM_XE_DEVICE_QUERY_GT_TOPOLOGY: u32 = 5;
        DRM_XE_DEVICE_QUERY_ENGINE_CYCLES: u32 = 6;
        DRM_XE_QUERY_CONFIG_REV_AND_DEVICE_ID: usize = 0;
        DRM_XE_QUERY_CONFIG_FLAGS: usize = 1;
        DRM_XE_QUERY_CONFIG_MIN_ALIGNMENT: usize = 2;
        DRM_XE_QUERY_CONFIG_VA_BITS: usize = 3;
        DRM_XE_QUERY_CONFIG_MAX_EXEC_QUEUE_PRIORITY: usize = 4;
        DRM_XE_QUERY_CONFIG_FLAG_HAS_VRAM: u64 = 1;
        DRM_XE_QUERY_GT_TYPE_MAIN: u16 = 0;
        DRM_XE_TOPO_DSS_GEOMETRY: u16 = 1;
        DRM_XE_TOPO_DSS_COMPUTE: u16 = 2;
        DRM_XE_TOPO_L3_BANK: u16 = 3;
        DRM_XE_TOPO_EU_PER_DSS: u16 = 4;
        DRM_XE_TOPO_SIMD16_EU_PER_DSS: u16 = 5;
        DRM_XE_MEM_REGION_CLASS_SYSMEM: u16 = 0;
        DRM_XE_MEM_REGION_CLASS_VRAM: u16 = 1;
        DRM_XE_ENGINE_CLASS_RENDER: u16 = crate::EngineClass::Render as u16;
        DRM_XE_ENGINE_CLASS_COPY: u16 = crate::EngineClass::Copy as u16;
        DRM_XE_ENGINE_CLASS_COMPUTE: u16 = crate::EngineClass::Compute as u16;
        DRM_XE_GEM_CREATE_FLAG_DEFER_BACKING: u32 = 1;
        DRM_XE_GEM_CREATE_FLAG_NEEDS_VISIBLE_VRAM: u32 = 1 << 2;
        DRM_XE_VM_CREATE_FLAG_SCRATCH_PAGE: u32 = 1;
        DRM_XE_VM_CREATE_FLAG_LR_MODE: u32 = 1 << 1;
        DRM_XE_VM_CREATE_FLAG_FAULT_MODE: u32 = 1 << 2;
        DRM_XE_VM_BIND_FLAG_READONLY: u32 = 1;
        DRM_XE_VM_BIND_FLAG_IMMEDIATE: u32 = 1 << 1;
        DRM_XE_VM_BIND_FLAG_DUMPABLE: u32 = 1 << 3;
        DRM_XE_GEM_CPU_CACHING_WB: u16 = 1;
        DRM_XE_GEM_CPU_CACHING_WC: u16 = 2;
        DRM_XE_VM_BIND_OP_MAP: u32 = 0;
        DRM_XE_VM_BIND_OP_UNMAP: u32 = 1;
        DRM_XE_VM_BIND_OP_MAP_USERPTR: u32 = 2;
        DRM_XE_EXEC_QUEUE_GET_PROPERTY_BAN: u32 = 0;
        DRM_XE_SYNC_TYPE_USER_FENCE: u32 = 2;
        DRM_XE_SYNC_FLAG_SIGNAL: u32 = 1;
        DRM_XE_UFENCE_WAIT_OP_EQ: u16 = 0;
        DRM_XE_UFENCE_WAIT_OP_NEQ: u16 = 1;
        DRM_XE_UFENCE_WAIT_OP_GT: u16 = 2;
        DRM_XE_UFENCE_WAIT_OP_GTE: u16 = 3;
        DRM_XE_UFENCE_WAIT_OP_LT: u16 = 4;
        DRM_XE_UFENCE_WAIT_OP_LTE: u16 = 5;
    }
    structures {
        DeviceQuery = drm_xe_device_query {
            extensions: u64, query: u32, size: u32, data: u64, reserved: [u64; 2],
        }
        GemCreate = drm_xe_gem_create {
            extensions: u64,
            size: u64,
            placement: u32,
            flags: u32,
            vm_id: u32,
            handle: u32,
            cpu_caching: u16,
            pad: [u16; 3],
            reserved: [u64; 2],
        }
        MmapOffset = drm_xe_gem_mmap_offset {
            extensions: u64, handle: u32, flags: u32, offset: u64, reserved: [u64; 2],
        }
        VmCreate = drm_xe_vm_create { extensions: u64, flags: u32, vm_id: u32, reserved: [u64; 2] }
        VmDestroy = drm_xe_vm_destroy { vm_id: u32, pad: u32, reserved: [u64; 2] }
        BindOperation = drm_xe_vm_bind_op {
            extensions: u64,
            obj: u32,
            pat_index: u16,
            pad: u16,
            obj_offset: u64,
            range: u64,
            addr: u64,
            op: u32,
            flags: u32,
            prefetch_mem_region_instance: u32,
            pad2: u32,
            reserved: [u64; 3],
        }
        VmBind = drm_xe_vm_bind {
            extensions: u64,
            vm_id: u32,
            exec_queue_id: u32,
            pad: u32,
            num_binds: u32,
            bind: BindOperation,
            pad2: u32,
            num_syncs: u32,
            syncs: u64,
            reserved: [u64; 2],
        }
        QueueCreate = drm_xe_exec_queue_create {
            extensions: u64,
            width: u16,
            num_placements: u16,
            vm_id: u32,
            flags: u32,
            exec_queue_id: u32,
            instances: u64,
            reserved: [u64; 2],
        }
        QueueDestroy = drm_xe_exec_queue_destroy { exec_queue_id: u32, pad: u32, reserved: [u64; 2] }
        QueueProperty = drm_xe_exec_queue_get_property {
            extensions: u64, exec_queue_id: u32, property: u32, value: u64, reserved: [u64; 2],
        }
        Sync = drm_xe_sync {
            extensions: u64,
            r#type: u32,
            flags: u32,
            addr: u64,
            timeline_value: u64,
            reserved: [u64; 2],
        }
        Exec = drm_xe_exec {
            extensions: u64,
            exec_queue_id: u32,
            num_syncs: u32,
            syncs: u64,
            address: u64,
            num_batch_buffer: u16,
            pad: [u16; 3],
            reserved: [u64; 2],
        }
        WaitUserFence = drm_xe_wait_user_fence {
            extensions: u64,
            addr: u64,
            op: u16,
            flags: u16,
            pad: u32,
            value: u64,
            mask: u64,
            timeout: i64,
            exec_queue_id: u32,
            pad2: u32,
            reserved: [u64; 2],
        }
    }
    replies {
        Config = drm_xe_query_config { num_params: u32, pad: u32 }
        Engine = drm_xe_engine_class_instance {
            engine_class: u16, engine_instance: u16, gt_id: u16, pad: u16,
        }
        Engines = drm_xe_query_engines { num_engines: u32, pad: u32 }
        EngineInfo = drm_xe_engine { instance: Engine, reserved: [u64; 3] }
        Regions = drm_xe_query_mem_regions { num_mem_regions: u32, pad: u32 }
        RegionInfo = drm_xe_mem_region {
            mem_class: u16,
            instance: u16,
            min_page_size: u32,
            total_size: u64,
            used: u64,
            cpu_visible_size: u64,
            cpu_visible_used: u64,
            reserved: [u64; 6],
        }
        Gts = drm_xe_query_gt_list { num_gt: u32, pad: u32 }
        GtInfo = drm_xe_gt {
            r#type: u16,
            tile_id: u16,
            gt_id: u16,
            pad: [u16; 3],
            reference_clock: u32,
            near_mem_regions: u64,
            far_mem_regions: u64,
            ip_ver_major: u16,
            ip_ver_minor: u16,
            ip_ver_rev: u16,
            pad2: u16,
            reserved: [u64; 7],
        }
        TopologyMask = drm_xe_query_topology_mask { gt_id: u16, r#type: u16, num_bytes: u32 }
        EngineCycles = drm_xe_query_engine_cycles {
            eci: Engine, clockid: i32, width: u32, engine_cycles: u64, cpu_timestamp: u64, cpu_delta: u64,
        }
    }
    requests {
        DRM_IOCTL_XE_DEVICE_QUERY = request_code_readwrite(BASE, DeviceQuery);
        DRM_IOCTL_XE_GEM_CREATE = request_code_readwrite(BASE + 0x01, GemCreate);
        DRM_IOCTL_XE_GEM_MMAP_OFFSET = request_code_readwrite(BASE + 0x02, MmapOffset);
        DRM_IOCTL_XE_VM_CREATE = request_code_readwrite(BASE + 0x03, VmCreate);
        DRM_IOCTL_XE_VM_DESTROY = request_code_write(BASE + 0x04, VmDestroy);
        DRM_IOCTL_XE_VM_BIND = request_code_write(BASE + 0x05, VmBind);
        DRM_IOCTL_XE_EXEC_QUEUE_CREATE = request_code_readwrite(BASE + 0x06, QueueCreate);
        DRM_IOCTL_XE_EXEC_QUEUE_DESTROY = request_code_write(BASE + 0x07, QueueDestroy);
        DRM_IOCTL_XE_EXEC_QUEUE_GET_PROPERTY = request_code_readwrite(BASE + 0x08, QueueProperty);
        DRM_IOCTL_XE_EXEC = request_code_write(BASE + 0x09, Exec);
        DRM_IOCTL_XE_WAIT_USER_FENCE = request_code_readwrite(BASE + 0x0A, WaitUserFence);
    }
}
