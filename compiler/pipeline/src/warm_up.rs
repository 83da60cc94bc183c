//! A program whose build loads what the first real one would otherwise wait for.

use zeolite_abi::{Program, Target, Unit};

/// `kernel void nop() {}`
pub(crate) fn empty_program(target: Target) -> Program {
    let instructions: [(u32, &[u32]); 10] = [
        (17, &[4]),                                   // OpCapability Addresses
        (17, &[6]),                                   // OpCapability Kernel
        (14, &[2, 2]),                                // OpMemoryModel Physical64 OpenCL
        (15, &[6, 3, u32::from_le_bytes(*b"nop\0")]), // OpEntryPoint Kernel
        (19, &[1]),                                   // OpTypeVoid
        (33, &[2, 1]),                                // OpTypeFunction
        (54, &[1, 3, 0, 2]),                          // OpFunction
        (248, &[4]),                                  // OpLabel
        (253, &[]),                                   // OpReturn
        (56, &[]),                                    // OpFunctionEnd
    ];
    let mut words = vec![0x0723_0203, 0x0001_0000, 0, 5, 0];
    for (opcode, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | opcode);
        words.extend(operands);
    }
    let spirv = words.into_iter().flat_map(u32::to_le_bytes).collect();
    Program { target, units: vec![Unit { spirv, ..Unit::default() }] }
}
