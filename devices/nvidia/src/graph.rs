//! Batches, as CUDA graphs.
//!
//! They are built node by node. Capturing a stream would be shorter, but while it lasts CUDA fails
//! every synchronisation of the context, the application's own included.

use crate::cuda::{Copy3d, CudaHandle, Memset, call, fetch};
use crate::gpu::{Current, NvidiaGpu};
use crate::kernel::Function;
use crate::{launch, transfer};
use std::sync::{Arc, Mutex};
use zeolite_hal::{Error, Launch, Operation, Result};
use zeolite_process::lock;

pub struct Graph {
    gpu: Arc<NvidiaGpu>,
    /// Queues share it, and CUDA wants the calls on one graph serialised.
    executable: Mutex<CudaHandle>,
    /// They keep their code loaded.
    _operations: Box<[Operation]>,
}

/// What a graph can do with no help from the host.
pub enum Step<'a> {
    Launch(&'a Function, &'a Launch),
    Copy(Copy3d),
    Fill(Memset),
}

impl<'a> Step<'a> {
    pub fn of(cuda: &Current, operation: &'a Operation) -> Option<Self> {
        let is_mirrored =
            |to: u64, size: u64| !cuda.gpu.mirrors.touched_by(to..to + size).is_empty();
        match operation {
            Operation::Copy(copy) if is_mirrored(copy.to.address, copy.bytes()) => None,
            Operation::Fill { to, size, .. } if is_mirrored(*to, *size) => None,
            Operation::Launch(launch) => {
                let function = launch.kernel_as::<Function>().ok()?;
                (!function.waits && !launch.cooperative).then_some(Self::Launch(function, launch))
            }
            Operation::Copy(copy) => transfer::within_device(cuda, copy).map(Self::Copy),
            Operation::Fill { to, size, pattern } => {
                transfer::as_memset(cuda, *to, *size, pattern).map(Self::Fill)
            }
            Operation::Marker | Operation::Native(_) => None,
        }
    }
}

impl Graph {
    pub fn new(gpu: &Arc<NvidiaGpu>, operations: &[Operation]) -> Result<Self> {
        let cuda = gpu.enter()?;
        // SAFETY: the graph is destroyed after its last use, and the executable does not need it.
        unsafe {
            let graph = fetch!(cuda, cuGraphCreate(0))?;
            let executable = add_chain(&cuda, graph, operations)
                .and_then(|()| fetch!(cuda, cuGraphInstantiateWithFlags(graph, 0)));
            call!(cuda, cuGraphDestroy(graph))?;
            Ok(Self {
                gpu: gpu.clone(),
                executable: executable?.into(),
                _operations: operations.into(),
            })
        }
    }

    /// # Safety
    /// The memory that it reaches is valid, and it is kept, until it has finished.
    pub unsafe fn start(&self, cuda: &Current, stream: CudaHandle) -> Result<()> {
        let executable = lock(&self.executable);
        // SAFETY: the caller's.
        unsafe { call!(cuda, cuGraphLaunch(*executable, stream)) }
    }
}

/// Adds nodes that each depend on the one before.
///
/// # Safety
/// The graph is live.
unsafe fn add_chain(cuda: &Current, graph: CudaHandle, operations: &[Operation]) -> Result<()> {
    let (mut last, mut count) = (CudaHandle::default(), 0);
    for operation in operations {
        let step = Step::of(cuda, operation);
        // SAFETY: CUDA copies the descriptions, and `last` is a node of the graph if `count` is 1.
        unsafe {
            match step.ok_or_else(|| Error::Unsupported("this operation in a batch".into()))? {
                Step::Launch(function, launch) => {
                    launch::for_each_grid(function, launch, |grid| {
                        last = fetch!(cuda, cuGraphAddKernelNode(graph, &last, count, grid))?;
                        count = 1;
                        Ok(())
                    })?
                }
                Step::Copy(copy) => {
                    last = fetch!(
                        cuda,
                        cuGraphAddMemcpyNode(graph, &last, count, &copy, cuda.context)
                    )?;
                }
                Step::Fill(fill) => {
                    last = fetch!(
                        cuda,
                        cuGraphAddMemsetNode(graph, &last, count, &fill, cuda.context)
                    )?;
                }
            }
        }
        count = 1;
    }
    Ok(())
}

impl Drop for Graph {
    fn drop(&mut self) {
        let executable = *lock(&self.executable);
        // SAFETY: a stream holds the graph until it has run. This call waits for no other kernel.
        self.gpu.release(|cuda| unsafe { call!(cuda, cuGraphExecDestroy(executable)) });
    }
}
