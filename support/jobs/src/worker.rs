//! One worker process, as the application sees it.

use crate::process::{Process, ProcessState};
use crate::protocol::{self, Reply, Request};
use crate::ticket::Ticket;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{MsgFlags, recv, send};
use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use zeolite_process::Descriptor;
use zeolite_settings::{Bytes, Settings, TABLE, install};

/// How often a silent worker is looked at.
const TICK: Duration = Duration::from_millis(100);
/// A worker that stays stopped for this long is given up.
const STOPPED_GRACE: Duration = Duration::from_secs(2);
/// How much of what a worker prints goes into the log of its death.
const LAST_WORDS_BYTES: usize = 4096;

/// LLVM and clang free and allocate small blocks all the time, and the heap should not shrink and
/// grow again with each job.
const MALLOC_TUNING: &str = "glibc.malloc.tcache_count=1024:glibc.malloc.top_pad=4194304:glibc.malloc.trim_threshold=33554432:glibc.malloc.mmap_threshold=4194304";

/// How workers are started, and their limits.
pub(crate) struct WorkerConfig {
    pub program: PathBuf,
    pub llvm: PathBuf,
    environment: Vec<(&'static str, OsString)>,
    timeout: Duration,
    memory: Bytes,
    /// The user has asked for the worker's log or dumps.
    echo: bool,
}

impl WorkerConfig {
    pub fn new(settings: &Settings) -> Self {
        let llvm = settings.llvm_path();
        let inherit = |variable| Some((variable, std::env::var_os(variable)?));
        let mut environment: Vec<_> =
            TABLE.iter().filter_map(|row| inherit(row.variable)).collect();
        environment.extend([
            ("PATH", "/usr/local/bin:/usr/bin:/bin".into()),
            ("GLIBC_TUNABLES", MALLOC_TUNING.into()),
            ("ZEOLITE_LLVM", llvm.clone().into()),
            ("ZEOLITE_PTX_ASSEMBLER", settings.ptx_assembler_path().into()),
            ("ZEOLITE_COMPILE_MEMORY", settings.compile_memory.0.to_string().into()),
        ]);
        environment
            .extend(install::bundled_llvm_libraries().map(|p| ("LD_LIBRARY_PATH", p.into())));
        Self {
            program: settings.worker_path(),
            llvm,
            environment,
            timeout: settings.compile_timeout,
            memory: settings.compile_memory,
            echo: settings.log.is_some() || settings.dump_ir.is_some(),
        }
    }
}

pub(crate) struct Worker {
    process: Process,
    socket: Descriptor,
    /// The worker's standard output and error.
    output: Descriptor,
}

/// A request that its worker did not survive.
pub(crate) struct Lost {
    pub log: String,
    /// The worker had taken the request, which may be what killed it.
    pub accepted: bool,
}

impl Worker {
    pub fn start(config: &WorkerConfig) -> Result<Self, String> {
        Self::spawn(config).map_err(|error| {
            let cure = match error.kind() {
                ErrorKind::NotFound | ErrorKind::PermissionDenied => {
                    ". Install Zeolite again (`make dist` builds the worker with the libraries), \
                     or set ZEOLITE_WORKER to the path of zeolite-worker"
                }
                _ => "",
            };
            format!(
                "error: cannot start the compile worker {}: {error}{cure}",
                config.program.display()
            )
        })
    }

    fn spawn(config: &WorkerConfig) -> io::Result<Self> {
        let connect = || -> io::Result<_> {
            let (ours, theirs) = UnixStream::pair()?;
            // The copy lies above the standard streams, even if the application has closed them.
            Ok((Descriptor::new(ours)?, OwnedFd::from(theirs).try_clone()?))
        };
        let ((socket, stdin), (output, stdout)) = (connect()?, connect()?);
        let mut command = Command::new(&config.program);
        command.env_clear().envs(config.environment.iter().map(|(name, value)| (name, value)));
        command.stdin(stdin).stderr(stdout.try_clone()?).stdout(stdout);
        let process = Process::spawn(&mut command)?;
        tracing::debug!("started compile worker {}", process.id());
        Ok(Self { process, socket, output })
    }

    pub fn is_running(&mut self) -> bool {
        self.process.state() == ProcessState::Running
    }

    /// After an error the worker is dead.
    pub fn call(
        &mut self,
        config: &WorkerConfig,
        request: &Request<'_>,
        ticket: Option<&Ticket>,
    ) -> Result<Reply, Lost> {
        let mut exchange = self.exchange(config, ticket);
        exchange.run(request).map_err(|error| exchange.post_mortem(&error))
    }

    /// Sends a request that gets no reply.
    pub fn tell(&mut self, config: &WorkerConfig, request: &Request<'_>) -> io::Result<()> {
        protocol::send(&mut self.exchange(config, None), request)
    }

    fn exchange<'a>(
        &'a mut self,
        config: &'a WorkerConfig,
        ticket: Option<&'a Ticket>,
    ) -> Exchange<'a> {
        Exchange {
            worker: self,
            config,
            ticket,
            accepted: false,
            printed: Vec::new(),
            output_open: true,
            last_look: Instant::now(),
            running: Duration::ZERO,
            stopped: Duration::ZERO,
        }
    }
}

/// One request and its replies. As a stream it is the worker's socket, with every wait supervised.
struct Exchange<'a> {
    worker: &'a mut Worker,
    config: &'a WorkerConfig,
    ticket: Option<&'a Ticket>,
    accepted: bool,
    printed: Vec<u8>,
    output_open: bool,
    last_look: Instant,
    running: Duration,
    stopped: Duration,
}

impl Exchange<'_> {
    fn run(&mut self, request: &Request<'_>) -> io::Result<Reply> {
        protocol::send(self, request)?;
        match protocol::receive(self)? {
            Reply::Accepted { version } if version == protocol::VERSION => self.accepted = true,
            _ => return Err(io::Error::new(ErrorKind::InvalidData, "it is of another version")),
        }
        let reply = protocol::receive(self)?;
        if self.config.echo {
            self.collect_output();
        }
        Ok(reply)
    }

    fn when_ready(
        &mut self,
        ready: PollFlags,
        mut transfer: impl FnMut(RawFd) -> nix::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match transfer(self.worker.socket.get()?.as_raw_fd()) {
                Err(Errno::EAGAIN | Errno::EINTR) => {}
                result => return Ok(result?),
            }
            self.check_health()?;
            let mut watched = [
                PollFd::new(self.worker.socket.get()?, ready),
                PollFd::new(self.worker.output.get()?, PollFlags::POLLIN),
            ];
            match poll(&mut watched[..1 + usize::from(self.output_open)], TICK.as_millis() as u16) {
                Ok(_) | Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
            if watched[1].any() == Some(true) {
                self.collect_output();
            }
        }
    }

    fn check_health(&mut self) -> io::Result<()> {
        let passed = self.last_look.elapsed();
        if passed < TICK {
            return Ok(());
        }
        // Time in which the application itself was suspended is not the worker's fault.
        let passed = passed.min(10 * TICK);
        self.last_look = Instant::now();
        self.running += passed;
        self.stopped = match self.worker.process.state() {
            ProcessState::Running => Duration::ZERO,
            ProcessState::Stopped => self.stopped + passed,
            ProcessState::Ended | ProcessState::Gone => return Err(ErrorKind::UnexpectedEof.into()),
        };
        if self.ticket.is_some_and(|ticket| ticket.has_expired(self.running)) {
            return Err(io::Error::other("its job was cancelled"));
        }
        if self.stopped > STOPPED_GRACE {
            return Err(io::Error::other("it was stopped by a signal and not continued"));
        }
        if self.running > self.config.timeout {
            let limit = self.config.timeout.as_secs_f64();
            let reason =
                format!("it ran past the time limit of {limit} s (ZEOLITE_COMPILE_TIMEOUT)");
            return Err(io::Error::other(reason));
        }
        Ok(())
    }

    fn collect_output(&mut self) {
        let Ok(output) = self.worker.output.get() else { return };
        // As much as the socket holds, so that one call gets all that a dead worker said.
        let mut buffer = vec![0; 256 << 10];
        let Ok(count) = recv(output.as_raw_fd(), &mut buffer, MsgFlags::MSG_DONTWAIT) else {
            return;
        };
        self.output_open = count > 0;
        if self.config.echo {
            let _ = io::stderr().write_all(&buffer[..count]);
        }
        self.printed.extend(&buffer[..count]);
        self.printed.drain(..self.printed.len().saturating_sub(LAST_WORDS_BYTES));
    }

    fn post_mortem(&mut self, error: &io::Error) -> Lost {
        let status = self.worker.process.end();
        self.collect_output();
        let printed = String::from_utf8_lossy(&self.printed);
        let exhausted = ["memory allocation of", "out of memory", "bad_alloc"];
        let reason = match error.kind() {
            _ if exhausted.iter().any(|words| printed.contains(words)) => {
                format!(
                    "it ran out of memory; the limit is {} (ZEOLITE_COMPILE_MEMORY)",
                    self.config.memory
                )
            }
            ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
                status.map_or("it died".into(), |status| format!("it died with {status}"))
            }
            _ if error.raw_os_error() == Some(Errno::EBADF as i32) => {
                "the application closed the descriptor that leads to it".into()
            }
            _ => error.to_string(),
        };
        let program = self.config.program.display();
        let log = format!("error: the compile worker {program} failed: {reason}\n{printed}");
        Lost { log, accepted: self.accepted }
    }
}

impl Read for Exchange<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::POLLIN, |socket| recv(socket, buffer, MsgFlags::MSG_DONTWAIT))
    }
}

impl Write for Exchange<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_NOSIGNAL;
        self.when_ready(PollFlags::POLLOUT, |socket| send(socket, bytes, flags))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
