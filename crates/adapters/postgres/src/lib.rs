//! PostgreSQL, with the profile fields and the model settings of dbt-postgres.

mod connection;
mod dialect;
mod profile;
mod tls;
mod value;
mod wire;

use siltstone_adapters::{Adapter, Connection, Dialect, Driver, Error, Target};

use crate::connection::PostgresConnection;
use crate::dialect::Postgres;
use crate::profile::Profile;

/// This crate's line in the registry.
pub const ADAPTER: Adapter = Adapter { name: "postgres", configure: |fields| Ok(Box::new(Profile::read(fields)?)) };

impl Driver for Profile {
    fn dialect(&self) -> &dyn Dialect {
        &Postgres
    }

    fn target(&self) -> &Target {
        &self.target
    }

    fn connect(&self) -> Result<Box<dyn Connection>, Error> {
        Ok(Box::new(PostgresConnection::open(self)?))
    }
}
