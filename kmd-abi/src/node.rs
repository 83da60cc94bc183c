//! An open render node.

use crate::{Errno, Ioctl, Result, drm};
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub struct Node(File);

/// How a kernel driver introduces itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub name: String,
    pub description: String,
}

impl Node {
    /// The paths at which render nodes can be.
    pub fn paths() -> impl Iterator<Item = PathBuf> {
        (128..192).map(|minor| format!("/dev/dri/renderD{minor}").into())
    }

    pub fn open(path: &Path) -> std::io::Result<Self> {
        File::options().read(true).write(true).open(path).map(Self)
    }

    /// Makes a request, again and again while the kernel asks for that.
    ///
    /// # Safety
    /// The addresses in `argument` are valid for what the request does with them.
    pub(crate) unsafe fn call<R: Ioctl>(&self, mut argument: R) -> Result<R> {
        loop {
            // SAFETY: the number belongs to the argument's type; the caller vouches for the rest.
            let status =
                unsafe { nix::libc::ioctl(self.0.as_raw_fd(), R::NUMBER, &raw mut argument) };
            match Errno::result(status) {
                Err(Errno::EINTR | Errno::EAGAIN) => {}
                result => return result.map(|_| argument),
            }
        }
    }

    pub fn version(&self) -> Result<Version> {
        let (mut name, mut description) = ([0_u8; 128], [0_u8; 128]);
        let request = drm::Version {
            name_len: name.len(),
            name: name.as_mut_ptr() as u64,
            desc_len: description.len(),
            desc: description.as_mut_ptr() as u64,
            ..Default::default()
        };
        // SAFETY: both buffers outlive the call and have the lengths given.
        let reply = unsafe { self.call(request) }?;
        let text = |bytes: &[u8], length: usize| {
            String::from_utf8_lossy(&bytes[..length.min(bytes.len())]).into_owned()
        };
        Ok(Version {
            name: text(&name, reply.name_len),
            description: text(&description, reply.desc_len),
        })
    }

    /// Gives up a buffer. The kernel keeps its pages for as long as the GPU uses them.
    pub fn close_buffer(&self, handle: u32) -> Result<()> {
        // SAFETY: the request holds no address.
        unsafe { self.call(drm::GemClose { handle, pad: 0 }) }.map(drop)
    }
}

/// Buffers are mapped through the node, at the offsets that their driver gives.
impl AsFd for Node {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
