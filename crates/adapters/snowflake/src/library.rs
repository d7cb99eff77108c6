//! Finds the driver's shared library, and loads it at the first connection.

use std::env::consts::DLL_SUFFIX;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use adbc_core::options::AdbcVersion::V110;
use adbc_driver_manager::ManagedDriver;
use siltstone_adapters::Error;

const VARIABLE: &str = "SILTSTONE_SNOWFLAKE_DRIVER";

/// The driver. It holds a Go runtime, which cannot be unloaded, so it is kept for the life of the process.
pub fn driver() -> Result<ManagedDriver, Error> {
    static DRIVER: LazyLock<Result<ManagedDriver, Error>> = LazyLock::new(load);
    DRIVER.clone()
}

fn load() -> Result<ManagedDriver, Error> {
    let executable = std::env::current_exe().ok();
    let own = executable.as_deref().and_then(|path| path.parent()?.parent()).map(Path::to_owned);
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let named = std::env::var_os(VARIABLE).map(PathBuf::from);
    let cause = match named.or_else(|| own.into_iter().chain(active).find_map(|root| installed_in(&root))) {
        None => "Snowflake's driver is not installed".to_owned(),
        Some(path) => match ManagedDriver::load_dynamic_from_filename(&path, Some(b"AdbcDriverInit"), V110) {
            Ok(driver) => return Ok(driver),
            Err(error) => format!("Could not load Snowflake's driver from {}: {}", path.display(), error.message),
        },
    };
    let hint = format!(
        "Run `pip install adbc-driver-snowflake` in the Python environment that holds dbt, or in the active one. \
         Or set {VARIABLE} to the path of libadbc_driver_snowflake{DLL_SUFFIX}."
    );
    Err(Error::Connect { cause, hint: Some(hint) })
}

/// The library in a Python environment. The wheel calls it `.so` on every system.
fn installed_in(root: &Path) -> Option<PathBuf> {
    let versions = std::fs::read_dir(root.join("lib")).ok()?.flatten().map(|entry| entry.path());
    let folders = versions.flat_map(|python| [python.join("site-packages"), python.join("dist-packages"), python]);
    folders.map(|folder| folder.join("adbc_driver_snowflake/libadbc_driver_snowflake.so")).find(|path| path.is_file())
}
