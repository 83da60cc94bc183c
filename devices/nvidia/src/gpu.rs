//! One GPU and its primary context, which CUDA code in the same process shares.

use crate::cuda::{self, Attribute, Cuda, CudaHandle, call, fetch};
use crate::host_memory::Registry;
use crate::idle::Idle;
use crate::texture::Mirrors;
use std::ffi::{CStr, c_int};
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};
use zeolite_abi::{CudaVersion, Target};
use zeolite_hal::{DeviceInfo, DeviceKind, Error, MemoryInfo, PciAddress, Result};

const VENDOR_ID: u32 = 0x10de;
const WARP: u32 = 32;
/// Older GPUs lack the memory model and the thread scheduling that the code relies on.
const OLDEST_SM: u32 = 70;

pub struct NvidiaGpu {
    pub info: DeviceInfo,
    pub registry: Arc<Registry>,
    pub mirrors: Mirrors,
    /// Counts the streams with any work.
    pub idle: Idle,
    /// Counts those with a kernel that may be waiting for the host.
    pub no_waits: Idle,
    cuda: Arc<Cuda>,
    pub device: c_int,
    /// Made on first use, as it takes hundreds of megabytes, and kept for the life of the process.
    context: OnceLock<CudaHandle>,
}

/// The GPU's context is current on this thread. Dropping this restores the application's own.
pub struct Current<'g> {
    pub gpu: &'g NvidiaGpu,
    pub context: CudaHandle,
    on_this_thread: PhantomData<*const ()>,
}

/// Where an address points, as far as CUDA knows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Residence {
    Device,
    PageLocked,
    Pageable,
}

impl NvidiaGpu {
    pub fn new(cuda: Arc<Cuda>, registry: Arc<Registry>, index: c_int) -> Result<Self> {
        // SAFETY: takes a number.
        let device = unsafe { fetch!(cuda, cuDeviceGet(index)) }?;
        Ok(Self {
            info: describe(&cuda, device)?,
            registry,
            mirrors: Mirrors::default(),
            idle: Idle::default(),
            no_waits: Idle::default(),
            cuda,
            device,
            context: OnceLock::new(),
        })
    }

    pub fn enter(&self) -> Result<Current<'_>> {
        // SAFETY: the device is valid, and its context is never released.
        unsafe {
            let context = match self.context.get() {
                Some(&context) => context,
                None => {
                    let context = fetch!(self.cuda, cuDevicePrimaryCtxRetain(self.device))?;
                    *self.context.get_or_init(|| context)
                }
            };
            call!(self.cuda, cuCtxPushCurrent_v2(context))?;
            Ok(Current { gpu: self, context, on_this_thread: PhantomData })
        }
    }

    /// Whether the host may touch managed memory while kernels run, as Level Zero lets it.
    pub fn shares_managed_memory(&self) -> bool {
        let attribute = Attribute::ConcurrentManagedAccess;
        // SAFETY: takes numbers.
        unsafe { fetch!(self.cuda, cuDeviceGetAttribute(attribute, self.device)) == Ok(1) }
    }

    /// Frees something. That fails only once the context is gone, and the thing with it.
    pub fn release(&self, free: impl FnOnce(&Current) -> Result<()>) {
        if let Err(error) = self.enter().and_then(|cuda| free(&cuda)) {
            tracing::debug!("{error}");
        }
    }
}

impl Current<'_> {
    pub fn residence(&self, address: u64) -> Residence {
        let mut memory_type = 0;
        // SAFETY: one attribute, with its place. An unknown address leaves the type zero.
        let _ = unsafe {
            (self.cuPointerGetAttributes)(
                1,
                &cuda::POINTER_MEMORY_TYPE,
                &&raw mut memory_type,
                address,
            )
        };
        match memory_type {
            0 => Residence::Pageable,
            cuda::MEMORY_HOST => Residence::PageLocked,
            _ => Residence::Device,
        }
    }
}

impl Deref for Current<'_> {
    type Target = Cuda;

    fn deref(&self) -> &Cuda {
        &self.gpu.cuda
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        // SAFETY: `enter` pushed a context on this thread.
        let _ = unsafe { (self.cuCtxPopCurrent_v2)(&mut CudaHandle::default()) };
    }
}

fn describe(cuda: &Cuda, device: c_int) -> Result<DeviceInfo> {
    use Attribute::*;
    let number = |attribute| -> Result<u32> {
        // SAFETY: takes numbers.
        unsafe { fetch!(cuda, cuDeviceGetAttribute(attribute, device)) }
    };
    let mut name = [0; 256];
    // SAFETY: the name's buffer has the length that is given.
    let (uuid, bytes) = unsafe {
        call!(cuda, cuDeviceGetName(name.as_mut_ptr(), name.len() as c_int, device))?;
        (fetch!(cuda, cuDeviceGetUuid_v2(device))?, fetch!(cuda, cuDeviceTotalMem_v2(device))?)
    };
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
    let sm = number(CapabilityMajor)? * 10 + number(CapabilityMinor)?;
    if sm < OLDEST_SM {
        return Err(Error::Unsupported(format!(
            "compute capability {}.{} ({name})",
            sm / 10,
            sm % 10
        )));
    }
    if number(RegisteredMemoryKeepsItsAddress)? == 0 {
        return Err(Error::Unsupported(format!("one address space with the host ({name})")));
    }
    // A driver that is too old still lists its GPUs, so that a build log can explain it.
    // SAFETY: the result has a place.
    let driver = CudaVersion(unsafe { fetch!(cuda, cuDriverGetVersion()) }?);
    let pci = PciAddress {
        domain: number(PciDomain)?,
        bus: number(PciBus)?,
        device: number(PciDevice)?,
        function: 0,
    };
    Ok(DeviceInfo {
        name,
        kind: DeviceKind::Gpu,
        target: Target::Nvidia { sm, driver: Some(driver) },
        vendor_id: VENDOR_ID,
        device_id: pci_device_id(pci).unwrap_or(0),
        uuid,
        pci_address: Some(pci),
        clock_mhz: number(ClockKilohertz).unwrap_or(0) / 1000,
        compute_units: number(Multiprocessors)?,
        threads_per_unit: number(ThreadsPerMultiprocessor)? / WARP,
        cores_per_unit: 1,
        simd_width: WARP,
        max_local_bytes: number(MaxSharedBytes)?,
        memory: MemoryInfo {
            bytes,
            max_allocation: bytes,
            clock_mhz: number(MemoryClockKilohertz).unwrap_or(0) / 1000,
            bus_bits: number(MemoryBusBits)?,
            cache_bytes: number(CacheBytes)?.into(),
            error_correcting: number(ErrorCorrecting)? != 0,
            is_host: false,
            reaches_all_host_memory: false,
            coherent_with_host: true,
            atomic_with_host: number(AtomicWithHost)? != 0,
        },
    })
}

fn pci_device_id(PciAddress { domain, bus, device, function }: PciAddress) -> Option<u32> {
    let path =
        format!("/sys/bus/pci/devices/{domain:04x}:{bus:02x}:{device:02x}.{function}/device");
    u32::from_str_radix(std::fs::read_to_string(path).ok()?.trim().strip_prefix("0x")?, 16).ok()
}
