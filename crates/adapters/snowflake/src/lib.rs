//! Snowflake as a warehouse, through Apache Arrow's ADBC driver for it.

mod connection;
mod dialect;
mod library;
mod profile;
mod values;

use std::sync::Arc;

use siltstone_adapters::{Adapter, Connection, Dialect, Driver, Error, Target};

use crate::profile::Profile;

/// The registry's entry for `type: snowflake`.
pub const ADAPTER: Adapter =
    Adapter { name: "snowflake", configure: |fields| Ok(Box::new(Snowflake(Arc::new(Profile::read(fields)?)))) };

/// Unless this variable is `true`, the driver asks each cloud's metadata service where it is running, and tells
/// Snowflake. It has no option for that.
pub const NO_PLATFORM_DETECTION: &str = "SNOWFLAKE_DISABLE_PLATFORM_DETECTION";

struct Snowflake(Arc<Profile>);

impl Driver for Snowflake {
    fn dialect(&self) -> &dyn Dialect {
        &dialect::SnowflakeSql
    }

    fn target(&self) -> &Target {
        &self.0.target
    }

    fn connect(&self) -> Result<Box<dyn Connection>, Error> {
        Ok(Box::new(connection::Login::open(self.0.clone())?))
    }
}
