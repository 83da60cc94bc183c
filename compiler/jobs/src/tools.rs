//! Programs that run once, such as clang.
//!
//! A worker starts them, not the application: there their exit status cannot be lost to a SIGCHLD
//! handler, and they share the worker's environment, limits and fate.

use crate::pool::{Lease, out_of_turn};
use crate::protocol::{Finished, Reply, Request, Tool};

/// Programs that have started side by side and wait for their input. Dropping this kills them.
pub struct Tools<'a> {
    lease: Lease<'a>,
    unfinished: usize,
}

impl<'a> Tools<'a> {
    pub(crate) fn start(mut lease: Lease<'a>, mut tools: Vec<Tool>) -> Result<Self, String> {
        for tool in tools.iter_mut().filter(|tool| tool.directory.is_none()) {
            tool.directory = std::env::current_dir().ok().map(Into::into);
        }
        let unfinished = tools.len();
        lease.call(&Request::StartTools(tools))?;
        Ok(Self { lease, unfinished })
    }

    /// Feeds a program its standard input and waits for it to exit. If it dies of a signal or a
    /// limit instead, the error is a log that says so.
    pub fn finish(&mut self, index: usize, input: &[u8]) -> Result<Finished, String> {
        let Reply::Finished(finished) =
            self.lease.call(&Request::FinishTool { index, input: input.to_vec() })?
        else {
            return Err(out_of_turn());
        };
        self.unfinished = self.unfinished.saturating_sub(1);
        Ok(finished)
    }
}

impl Drop for Tools<'_> {
    fn drop(&mut self) {
        if self.unfinished > 0 && self.lease.has_worker() {
            // If this fails the worker is dead, and the programs with it.
            let _ = self.lease.call(&Request::DiscardTools);
        }
    }
}
