//! The order of a run, on manifests built in memory. Selection is tested through the binary.

mod order;
mod project;
mod random;
