//! Passes that remove loads and stores, and the alias analysis behind them.

pub(crate) mod alias;
mod cluster;
mod dead_stores;
mod forward;

pub use cluster::cluster_accesses;
pub use dead_stores::eliminate_dead_stores;
pub use forward::forward_loads;
