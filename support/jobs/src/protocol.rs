//! What passes over the socket that is a worker's standard input.
//!
//! A message is a little-endian `u64` length and that many bytes of postcard. The worker answers
//! each request twice: with [`Reply::Accepted`] at once, and with the result. So a worker that died
//! while idle can be told from one that died of the job.
//!
//! A worker speaks to a fork server in the same frames. It sends one byte that carries the three
//! standard streams, and then a [`Tool`]. The answer is the fork's wait status, an `i32`.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use zeolite_abi::source::{Product, Translation};
use zeolite_abi::zebin::{Extracted, Native, Product as Gpu};
use zeolite_abi::{Job, Output, Target};

pub const VERSION: &str = concat!("zeolite ", env!("CARGO_PKG_VERSION"));
pub const MAX_MESSAGE_BYTES: u64 = 2 << 30;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request<'a> {
    Compile(Cow<'a, Job>),
    RunTool {
        tool: Tool,
        #[serde(with = "serde_bytes")]
        input: Vec<u8>,
    },
    /// Asks only for an answer.
    Ping,
    /// Loads what jobs for this target will need. It alone gets no reply.
    WarmUp(Target),
    /// Finds the SPIR-V in a binary that was built for Intel GPUs.
    Extract(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Describes such a binary's own code, if it has any for this GPU.
    Load(#[serde(with = "serde_bytes")] Vec<u8>, Gpu),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Accepted { version: String },
    Failed { log: String },
    Done,
    Compiled(Output),
    Finished(Finished),
    Extracted(Extracted),
    Loaded(Option<Native>),
}

/// A program to run once, with an argument vector and no shell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tool {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// Unset, it is the application's working directory.
    pub directory: Option<OsString>,
    /// The program is slow to load and will be wanted again. It must be safe to run twice.
    pub keep_loaded: bool,
    /// The program's output ends with LLVM bitcode, which the worker translates to SPIR-V.
    pub translate: Option<Product>,
}

/// The end of a [`Tool`] that exited by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finished {
    pub exit_code: i32,
    /// Without the bitcode that was translated.
    #[serde(with = "serde_bytes")]
    pub stdout: Vec<u8>,
    pub stderr: String,
    /// `None` unless it was asked for, and the program succeeded and wrote bitcode.
    pub translation: Option<Translation>,
}

pub fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 8]).map_err(malformed)?;
    let length = checked_length(frame.len() as u64 - 8)?;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    to.write_all(&frame)
}

pub fn receive<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    from.read_exact(&mut length)?;
    let length = checked_length(u64::from_le_bytes(length))?;
    // The length is only a claim: memory grows as the bytes arrive.
    let mut body = Vec::with_capacity(length.min(1 << 20) as usize);
    if (from.take(length).read_to_end(&mut body)? as u64) < length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    postcard::from_bytes(&body).map_err(malformed)
}

fn checked_length(length: u64) -> io::Result<u64> {
    if length > MAX_MESSAGE_BYTES {
        return Err(malformed(format!("a message of {length} bytes is over the limit of 2 GiB")));
    }
    Ok(length)
}

fn malformed(reason: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason.to_string())
}
