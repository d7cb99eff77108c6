//! BigQuery as a warehouse, through Google's client for its REST API.

mod client;
mod connection;
mod credentials;
mod dialect;
mod layout;
mod profile;
mod values;

use std::sync::{Arc, OnceLock};

use siltstone_adapters::{Adapter, Connection, Dialect, Driver, Error, Target};

use crate::client::Client;
use crate::profile::Profile;

/// The registry's entry for `type: bigquery`.
pub const ADAPTER: Adapter = Adapter {
    name: "bigquery",
    configure: |fields| Ok(Box::new(BigQuery { profile: Arc::new(Profile::read(fields)?), client: OnceLock::new() })),
};

struct BigQuery {
    profile: Arc<Profile>,
    /// BigQuery has no connections, so all workers share one client and its token.
    client: OnceLock<Result<Arc<Client>, Error>>,
}

impl Driver for BigQuery {
    fn dialect(&self) -> &dyn Dialect {
        &dialect::GoogleSql
    }

    fn target(&self) -> &Target {
        &self.profile.target
    }

    fn connect(&self) -> Result<Box<dyn Connection>, Error> {
        let client = self.client.get_or_init(|| Client::new(self.profile.clone()).map(Arc::new)).clone()?;
        Ok(Box::new(connection::Jobs::new(client)))
    }
}
