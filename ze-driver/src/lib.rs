//! The Level Zero driver. [`api`] checks and converts the arguments of C calls; [`core`] holds the
//! objects behind the handles and knows nothing of C.

mod api;
mod core;
