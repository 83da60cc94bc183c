//! The places whose faults are not reported.

use std::path::Path;
use zeolite_abi::{Check, Checks};
use zeolite_check_plan::Frame;

/// From lines of the form `CHECKS PATTERN`.
#[derive(Default)]
pub struct Suppressions(Vec<(Checks, String)>);

impl Suppressions {
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = std::fs::read_to_string(path);
        let text = text.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let lines = (1..).zip(text.lines().map(str::trim));
        let rules = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let parse = |(number, line): (u32, &str)| {
            let fault = |why: String| format!("{}:{number}: {why}", path.display());
            let (checks, pattern) = line
                .split_once(char::is_whitespace)
                .ok_or_else(|| fault("expected a list of checks and a pattern".into()))?;
            Ok((checks.parse().map_err(fault)?, pattern.trim().into()))
        };
        rules.map(parse).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn cover<'a>(
        &self,
        check: Check,
        kernel: &str,
        frames: impl Iterator<Item = &'a Frame>,
    ) -> bool {
        let mut names = vec![kernel.to_owned()];
        for Frame { function, file, line, .. } in frames {
            let tails = file.match_indices('/').map(|(at, _)| &file[at + 1..]).chain([&**file]);
            names.extend(tails.flat_map(|tail| [tail.into(), format!("{tail}:{line}")]));
            names.push(function.clone());
        }
        let mut rules = self.0.iter().filter(|(checks, _)| checks.has(check));
        rules.any(|(_, pattern)| names.iter().any(|name| matches(pattern, name)))
    }
}

/// `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.rsplit_once('*') else { return pattern == name };
    let mut pieces = head.split('*');
    let rest = name.strip_prefix(pieces.next().unwrap_or_default());
    let rest = pieces.fold(rest, |rest, piece| Some(rest?.split_once(piece)?.1));
    rest.is_some_and(|rest| rest.ends_with(tail))
}
