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
pub const ADAPTER: Adapter = Adapter {
    name: "trino",
    configure: |fields| Ok(Box::new(TrinoDriver { profile: Profile::read(fields)?, dialect: Trino::default() })),
};

struct TrinoDriver {
    profile: Profile,
    dialect: Trino,
}

impl Driver for TrinoDriver {
    fn dialect(&self) -> &dyn Dialect {
        &self.dialect
    }

    fn target(&self) -> &Target {
        &self.profile.target
    }

    /// HTTP has no connection to open. A first query proves the login, and learns what the catalogs can do.
    fn connect(&self) -> Result<Box<dyn Connection>, Error> {
        let mut client = Client::new(&self.profile)?;
        if self.dialect.replacing_catalogs.get().is_none() {
            let sql =
                "select catalog_name from system.metadata.catalogs where connector_name in ('iceberg', 'delta_lake')";
            _ = self.dialect.replacing_catalogs.set(client.look_up::<1>(sql)?.into_flattened());
        }
        Ok(Box::new(client))
    }
}
