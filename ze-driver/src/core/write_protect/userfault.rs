//! Write protection by `userfaultfd`, under which Linux itself puts a writer to sleep.

use crate::core::PAGE_BYTES;
use nix::errno::Errno;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

const UFFD_API: u64 = 0xaa;
const UFFD_USER_MODE_ONLY: i32 = 1;
const UFFDIO_REGISTER_MODE_WP: u64 = 2;
const UFFDIO_WRITEPROTECT_MODE_WP: u64 = 1;

// The structures of linux/userfaultfd.h are all made of 64-bit words.
nix::ioctl_readwrite!(uffdio_api, 0xaa, 0x3f, [u64; 3]);
nix::ioctl_readwrite!(uffdio_register, 0xaa, 0x00, [u64; 4]);
nix::ioctl_read!(uffdio_unregister, 0xaa, 0x01, [u64; 2]);
nix::ioctl_read!(uffdio_wake, 0xaa, 0x02, [u64; 2]);
nix::ioctl_readwrite!(uffdio_writeprotect, 0xaa, 0x06, [u64; 3]);

pub struct WriteProtection {
    descriptor: OwnedFd,
    start: u64,
    size: u64,
}

fn open(flags: i32) -> nix::Result<OwnedFd> {
    // SAFETY: the call takes a number, and returns a new descriptor.
    unsafe {
        let fd = Errno::result(libc::syscall(libc::SYS_userfaultfd, libc::O_CLOEXEC | flags))?;
        Ok(OwnedFd::from_raw_fd(fd as i32))
    }
}

impl WriteProtection {
    /// # Safety
    /// The pages are the caller's own, and readable.
    pub unsafe fn new(pages: Range<u64>) -> nix::Result<Self> {
        // Holding up system calls too may take a privilege. Without that they fail with `EFAULT`.
        let descriptor = open(0).or_else(|_| open(UFFD_USER_MODE_ONLY))?;
        let (fd, start, size) = (descriptor.as_raw_fd(), pages.start, pages.end - pages.start);
        let protection = Self { descriptor, start, size };
        // SAFETY: each argument has the layout of its request, and the pages can be read.
        unsafe {
            uffdio_api(fd, &mut [UFFD_API, 0, 0])?;
            uffdio_register(fd, &mut [start, size, UFFDIO_REGISTER_MODE_WP, 0])?;
            // Only pages that are present get protected.
            for page in pages.step_by(PAGE_BYTES as usize) {
                (page as *const u8).read_volatile();
            }
            uffdio_writeprotect(fd, &mut [start, size, UFFDIO_WRITEPROTECT_MODE_WP])?;
        }
        Ok(protection)
    }
}

impl Drop for WriteProtection {
    /// Closing the descriptor would do, unless a `fork` has copied it meanwhile.
    fn drop(&mut self) {
        let (fd, mut range) = (self.descriptor.as_raw_fd(), [self.start, self.size]);
        // SAFETY: the argument has the layout of both requests.
        unsafe {
            let _ = uffdio_unregister(fd, &mut range);
            let _ = uffdio_wake(fd, &mut range);
        }
    }
}
