//! Programmatic dependent launch, which Hopper and later GPUs have.
//!
//! A kernel that begins by waiting for the writes of the one before it may be started while those
//! are still on their way. That shortens the gap between the two, and the host's call as well.

const OLDEST_SM: u32 = 90;
/// The assembler may take what these read for constant, and so move them above the wait.
const NON_COHERENT_READS: [&str; 4] = [".global.nc", "tex.", "tld4.", "suld."];

/// Adds the wait to each entry, if that is safe. The device then knows by it that it may start early.
pub fn allow(ptx: String, sm: u32) -> String {
    if sm < OLDEST_SM || NON_COHERENT_READS.iter().any(|read| ptx.contains(read)) {
        return ptx;
    }
    let (mut changed, mut is_in_header) = (String::new(), false);
    for line in ptx.split_inclusive('\n') {
        changed += line;
        is_in_header |= line.starts_with(".visible .entry ");
        if line == "{\n" && std::mem::take(&mut is_in_header) {
            changed += "\tgriddepcontrol.wait;\n";
        }
    }
    changed
}
