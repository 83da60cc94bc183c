//! What Intel's OpenMP runtime makes of an NVIDIA GPU.

use super::Environment;
use super::libraries::dynamic_names;
use std::path::Path;
use zeolite_settings::install;

/// The runtime goes by the PCI id, and has no setting that would change its mind.
pub(super) fn warn_of_host_memory(environment: &mut Environment, program: Option<&Path>) {
    let names = program.and_then(install::find_program).map(|path| dynamic_names(&path));
    if names.unwrap_or_default().iter().any(|name| name.starts_with("libomptarget.so")) {
        environment.warnings.push(
            "OpenMP's runtime takes this GPU for an integrated one and leaves mapped data in host \
             memory, which can be 100 times slower. Add --as-intel to avoid that."
                .into(),
        );
    }
}
