//! The target and the version of PTX to write for a card and its driver.

use crate::Error;
use zeolite_abi::{CudaVersion, NvidiaSlice};

/// The compute capabilities that LLVM knows, each with the oldest PTX that we write for it. Code
/// for one also runs on those that follow, and so on cards that are newer than all of them.
const TARGETS: [(u32, u32); 14] = [
    (70, 78),
    (72, 78),
    (75, 78),
    (80, 78),
    (86, 78),
    (87, 78),
    (88, 90),
    (89, 78),
    (90, 78),
    (100, 86),
    (103, 88),
    (110, 90),
    (120, 87),
    (121, 88),
];
/// What a kernel's parameters may take, before and from the version of PTX beside it.
const PARAMETER_BYTES: [usize; 2] = [4096, 32764];
const LARGE_PARAMETERS_PTX: u32 = 81;

/// Both are the version times ten.
#[derive(Debug, PartialEq)]
pub struct Dialect {
    pub sm: u32,
    pub ptx: u32,
}

/// The newest that the driver assembles or, with no driver, the oldest that will do.
pub fn choose(
    card: u32,
    driver: Option<CudaVersion>,
    argument_bytes: usize,
) -> Result<Dialect, Error> {
    let newest = driver.map(CudaVersion::ptx).transpose().map_err(Error::OldDriver)?;
    let suits = |&&(sm, ptx): &&(u32, u32)| sm <= card && newest.is_none_or(|newest| ptx <= newest);
    let &(sm, mut oldest) = TARGETS.iter().rfind(suits).ok_or(Error::OldArchitecture(card))?;
    let bytes = argument_bytes + size_of::<NvidiaSlice>() + 8;
    if bytes > PARAMETER_BYTES[1] {
        return Err(Error::Arguments(argument_bytes));
    } else if bytes > PARAMETER_BYTES[0] {
        oldest = oldest.max(LARGE_PARAMETERS_PTX);
    }
    match driver.zip(newest) {
        Some((driver, ptx)) if ptx < oldest => {
            Err(Error::ArgumentsForDriver(argument_bytes, driver))
        }
        _ => Ok(Dialect { sm, ptx: newest.unwrap_or(oldest) }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_driver_and_the_card_set_the_dialect() {
        for (card, driver, bytes, sm, ptx) in [
            (90, None, 8, 90, 78),
            (90, None, 5000, 90, 81),
            (120, None, 8, 120, 87),
            (90, Some(11080), 8, 90, 78),
            (86, Some(12060), 5000, 86, 85),
            (121, Some(12080), 8, 120, 87),
            (140, Some(15020), 8, 121, 90),
        ] {
            assert_eq!(choose(card, driver.map(CudaVersion), bytes).unwrap(), Dialect { sm, ptx });
        }
    }

    #[test]
    fn a_refusal_names_the_driver_that_would_do() {
        let refusal = |driver, bytes| choose(80, Some(CudaVersion(driver)), bytes).unwrap_err();
        assert!(refusal(11040, 8).to_string().contains("CUDA 11.4"));
        assert!(refusal(12000, 5000).to_string().contains("driver 530"));
    }
}
