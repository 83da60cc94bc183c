//! `i915_drm.h`

use crate::drm::DRM_COMMAND_BASE as BASE;

header! {
    constants {
        I915_PARAM_CHIPSET_ID: i32 = 4;
        I915_PARAM_REVISION: i32 = 32;
        I915_PARAM_SUBSLICE_TOTAL: i32 = 33;
        I915_PARAM_EU_TOTAL: i32 = 34;
        I915_PARAM_HAS_EXEC_SOFTPIN: i32 = 37;
        I915_PARAM_SLICE_MASK: i32 = 46;
        I915_PARAM_CS_TIMESTAMP_FREQUENCY: i32 = 51;
        I915_CONTEXT_PARAM_GTT_SIZE: u64 = 0x3;
        I915_CONTEXT_PARAM_RECOVERABLE: u64 = 0x8;
        I915_CONTEXT_PARAM_PERSISTENCE: u64 = 0xB;
        I915_EXEC_RING_MASK: u64 = 0x3F;
        I915_EXEC_RENDER: u64 = 1;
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
    }
    requests {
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
