//! One test suite that every warehouse crate runs.
