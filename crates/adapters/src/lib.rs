//! The warehouse contract, and every strategy and materialization, written once.
//!
//! A warehouse crate implements [`Dialect`] (pure text), [`Connection`] (I/O) and the [`Driver`] that ties them to a
//! profile, and exports an [`Adapter`]. Everything else here works through a [`Session`], and asks about
//! [`Capabilities`] rather than about a warehouse's name.

pub mod bindings;
pub mod capabilities;
mod catalog;
pub mod column;
pub mod connection;
mod contract;
pub mod dialect;
mod docs;
pub mod fields;
pub mod fit;
mod grants;
pub mod ledger;
pub mod materialize;
pub mod names;
pub mod proof;
pub mod refusal;
pub mod registry;
pub mod schema_change;
pub mod session;
pub mod split;
pub mod steps;
pub mod strategy;
pub mod table;
pub mod templates;
pub mod verify;

pub use capabilities::Capabilities;
pub use column::{Column, Type};
pub use connection::{Connection, Error, Listed, Response};
pub use dialect::Dialect;
pub use materialize::{Job, Outcome, materialize};
pub use registry::{Adapter, Driver, Target, Warehouse};
pub use session::Session;
pub use strategy::Strategy;
pub use table::{Table, Value};
pub use templates::Templates;

/// What everything above a [`Connection`] returns.
pub type Result<T, E = siltstone_core::Diagnostic> = std::result::Result<T, E>;
