//! `drm.h`: what all render nodes have in common.

header! {
    constants {
        DRM_COMMAND_BASE: u32 = 0x40;
    }
    structures {
        Version = drm_version {
            version_major: i32,
            version_minor: i32,
            version_patchlevel: i32,
            name_len: usize,
            name: u64,
            date_len: usize,
            date: u64,
            desc_len: usize,
            desc: u64,
        }
        GemClose = drm_gem_close { handle: u32, pad: u32 }
    }
    replies {}
    requests {
        DRM_IOCTL_VERSION = request_code_readwrite(0x00, Version);
        DRM_IOCTL_GEM_CLOSE = request_code_write(0x09, GemClose);
    }
}
