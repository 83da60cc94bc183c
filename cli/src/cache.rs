//! `zeolite cache`

use anyhow::{Context, Result};
use std::io::Write;
use zeolite_jobs::Cache;
use zeolite_settings::{Bytes, Settings};

#[derive(Clone, Copy, clap::Subcommand)]
pub enum CacheAction {
    /// Show where the cache is and how full
    Info,
    /// Remove all entries
    Clear,
}

pub fn act(action: CacheAction, settings: &Settings, out: &mut dyn Write) -> Result<()> {
    // A cache that is switched off may still hold entries.
    let cache = Cache::from_settings(&Settings { cache: true, ..settings.clone() });
    let cache =
        cache.context("there is no cache, for want of a home folder; set ZEOLITE_CACHE_DIR")?;
    let folder = cache.folder().display();
    let usage = cache.usage().with_context(|| format!("cannot read {folder}"))?;
    let (entries, size) = (usage.entries, Bytes(usage.bytes));
    match action {
        CacheAction::Info => {
            let state = match cache.folder().exists().then(|| cache.prepare()) {
                _ if !settings.cache => "switched off by ZEOLITE_CACHE".into(),
                Some(Err(error)) => format!("unusable: {error}"),
                _ => "in use".into(),
            };
            writeln!(out, "folder   {folder}\nstate    {state}\nentries  {entries}")?;
            writeln!(out, "size     {size} of {}", settings.cache_size)?;
        }
        CacheAction::Clear => {
            cache.clear().with_context(|| format!("cannot clear {folder}"))?;
            writeln!(out, "removed {entries} entries ({size}) from {folder}")?;
        }
    }
    Ok(())
}
