//! Trino, with the profile fields and the model settings of dbt-trino.

mod client;
mod connection;
mod dialect;
mod profile;
mod value;

use siltstone_adapters::{Adapter, Connection, Dialect, Driver, Error, Target};

use crate::client::Client;
use crate::dialect::Trino;
use crate::profile::Profile;

/// This crate's line in the registry.
pub const ADAPTER: Adapter = Adapter { name: "trino", configure: |fields| Ok(Box::new(Profile::read(fields)?)) };

impl Driver for Profile {
    fn dialect(&self) -> &dyn Dialect {
        &Trino
    }

    fn target(&self) -> &Target {
        &self.target
    }

    /// HTTP has no connection to open, so a first query proves the address and the login.
    fn connect(&self) -> Result<Box<dyn Connection>, Error> {
        let mut client = Client::new(self)?;
        client.run("select 1", 0)?;
        Ok(Box::new(client))
    }
}
