//! What passes and back ends are tested against: an [`Interpreter`] for the IR, and random
//! [`Case`]s whose results the IR fully specifies.
//!
//! ```text
//! let case = Case::generate(seed, Features::ALL);
//! let module = optimise(case.module.clone());
//! case.check_module(&module, sub_group_size)?;                 // a pass
//!
//! let code = compile(&module);                                 // a back end
//! let mut run = case.place(&module, device_address);
//! /* copy run.memory there, launch with run.header and run.arguments, copy it back */
//! case.check(&run.memory, code.sub_group_size)?;
//! ```
//!
//! [`Case::reduce`] makes a failing case small.
#![forbid(unsafe_code)]

mod case;
mod generate;
mod interpret;
mod reduce;

pub use case::{Case, Failure, Run};
pub use generate::{Dice, Features};
pub use interpret::{Fault, Interpreter, Launch, Memory, launch_header};

/// The seeds for a test: `0..count`, or those that `ORACLE_SEEDS` names as `N` or `FROM..TO`.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    let Ok(text) = std::env::var("ORACLE_SEEDS") else { return 0..count };
    let number = |text: &str| text.parse::<u64>().expect("ORACLE_SEEDS is N or FROM..TO");
    match text.split_once("..") {
        Some((from, to)) => number(from)..number(to),
        None => number(&text)..number(&text) + 1,
    }
}
