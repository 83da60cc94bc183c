//! `zeolite env`

use crate::environment::Selection;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::io::Write;
use zeolite_settings::Settings;

#[derive(clap::Args)]
pub struct EnvArguments {
    #[command(flatten)]
    selection: Selection,
    #[arg(long, value_enum, default_value_t = EnvFormat::Sh)]
    format: EnvFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum EnvFormat {
    /// For `eval "$(zeolite env)"` in sh, bash or zsh
    Sh,
    /// For `zeolite env --format fish | source`
    Fish,
    /// Unquoted NAME=VALUE lines, for `docker run --env-file` or $GITHUB_ENV
    Plain,
    /// One JSON object
    Json,
}

pub fn print(arguments: &EnvArguments, settings: &Settings, out: &mut dyn Write) -> Result<()> {
    let environment = arguments.selection.environment(settings, None)?;
    environment.warn();
    let mut variables = BTreeMap::new();
    for (name, value) in &environment.variables {
        variables
            .insert(*name, value.to_str().with_context(|| format!("{name} would not be UTF-8"))?);
    }
    out.write_all(format(&variables, arguments.format)?.as_bytes())?;
    Ok(())
}

fn format(variables: &BTreeMap<&str, &str>, format: EnvFormat) -> Result<String> {
    let lines =
        |line: fn(&str, &str) -> String| variables.iter().map(|(n, v)| line(n, v) + "\n").collect();
    Ok(match format {
        EnvFormat::Sh => {
            lines(|name, value| format!("export {name}='{}'", value.replace('\'', r"'\''")))
        }
        EnvFormat::Fish => lines(|name, value| {
            format!("set -gx {name} '{}'", value.replace('\\', r"\\").replace('\'', r"\'"))
        }),
        EnvFormat::Plain => {
            ensure!(
                variables.values().all(|value| !value.contains('\n')),
                "a value has a line break"
            );
            lines(|name, value| format!("{name}={value}"))
        }
        EnvFormat::Json => serde_json::to_string_pretty(variables)? + "\n",
    })
}
