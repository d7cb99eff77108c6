//! DuckDB as a warehouse, with the profile fields and the settings of dbt-duckdb.

mod connection;
mod dialect;
mod external;
mod hidden_rows;
mod load;
mod merge;
mod profile;
mod sift;
mod source;
mod values;

use parking_lot::Mutex;
use siltstone_adapters::materialize::Materialization;
use siltstone_adapters::{Adapter, Connection, Dialect, Driver, Error, Target};

use crate::connection::DuckConnection;
use crate::dialect::DuckDialect;
use crate::profile::Profile;

/// DuckDB's line in the registry.
pub const ADAPTER: Adapter = Adapter {
    name: "duckdb",
    configure: |settings| {
        let profile = Profile::read(settings)?;
        let dialect = DuckDialect::new(profile.disable_transactions);
        Ok(Box::new(DuckDriver { dialect, profile, database: Mutex::default() }))
    },
};

struct DuckDriver {
    dialect: DuckDialect,
    profile: Profile,
    /// The open database, which every connection shares. It is checkpointed when the driver is dropped.
    database: Mutex<Option<duckdb::Connection>>,
}

impl Driver for DuckDriver {
    fn dialect(&self) -> &dyn Dialect {
        &self.dialect
    }

    fn target(&self) -> &Target {
        &self.profile.target
    }

    fn connect(&self) -> Result<Box<dyn Connection>, Error> {
        let mut database = self.database.lock();
        let database = match &mut *database {
            Some(open) => open,
            closed => closed.insert(connection::open(&self.profile)?),
        };
        Ok(Box::new(DuckConnection::new(database, &self.profile)?))
    }

    fn materialization(&self, name: &str) -> Option<Materialization> {
        match name {
            "external" => Some(external::materialize),
            "external_view" => Some(external::register),
            "table_function" => Some(dialect::table_function),
            _ => None,
        }
    }
}
