//! The simulator decodes whatever a program hands it, so no bits may cause a panic.

use gen_isa::{GEN9, Operation, Platform, XE_HPG, XE_LP, XE2};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

#[test]
fn what_passes_the_checker_survives_encoding() {
    [&GEN9, &XE_LP, &XE_HPG, &XE2].into_iter().for_each(check);
}

fn check(platform: &Platform) {
    let mut rng = SmallRng::seed_from_u64(9);
    let mut legal = 0;
    for _ in 0..200_000 {
        // Sparse bits make valid fields more likely.
        let bits = rng.random::<u128>() & (rng.random::<u128>() | 0x7F);
        let Ok(decoded) = platform.decode(&bits.to_le_bytes()) else { continue };
        let instruction = decoded.instruction;
        if platform.check(&instruction).is_ok()
            && matches!(
                instruction.operation,
                Operation::Alu(_) | Operation::Send(_) | Operation::Dpas(_)
            )
        {
            legal += 1;
            let again = platform.decode(&platform.encode(&instruction)).unwrap();
            assert_eq!(again.instruction, instruction, "{}", platform.show(&instruction));
        }
    }
    assert!(legal > 300, "only {legal} instructions were legal");
}
