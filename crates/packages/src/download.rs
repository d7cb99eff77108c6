//! HTTP requests, and the unpacking of what they bring.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use std::{fs, thread};

use itertools::Itertools;
use siltstone_core::project::FILE_NAME;
use siltstone_core::{Diagnostic, limits};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(200);

/// The machine's own certificate authorities, which a company's proxy is among. With none, the bundled ones.
static TRUST: LazyLock<TlsConfig> = LazyLock::new(|| {
    let own = rustls_native_certs::load_native_certs().certs;
    let own = own.iter().map(|der| Certificate::from_der(der).to_owned()).collect_vec();
    TlsConfig::builder().root_certs(if own.is_empty() { RootCerts::WebPki } else { own.into() }).build()
});

/// The body at `url`, or `None` where the server has nothing. Faults that may pass are tried again.
pub(crate) fn get(url: &str) -> Result<Option<Vec<u8>>, Diagnostic> {
    let request = || {
        let config = ureq::get(url).config().tls_config(TRUST.clone()).timeout_connect(Some(Duration::from_secs(30)));
        let config = config.timeout_recv_response(Some(Duration::from_secs(30)));
        let mut response = config.timeout_global(Some(Duration::from_secs(600))).build().call()?;
        response.body_mut().with_config().limit(limits::PACKAGE_BYTES).read_to_vec()
    };
    let mut attempt = 1;
    loop {
        use ureq::Error::{ConnectionFailed, HostNotFound, Io, Protocol, StatusCode, Timeout};
        match request() {
            Ok(body) => return Ok(Some(body)),
            Err(StatusCode(404)) => return Ok(None),
            Err(StatusCode(429 | 500..) | Io(_) | Timeout(_) | Protocol(_) | HostNotFound | ConnectionFailed)
                if attempt < ATTEMPTS => {}
            Err(error) => return Err(Diagnostic::runtime(format!("Could not download {url}: {error}"))),
        }
        thread::sleep(FIRST_PAUSE * attempt * attempt);
        attempt += 1;
    }
}

/// Unpacks the `.tar.gz` at `url` into an empty folder, and returns the package's root there.
pub(crate) fn tarball(url: &str, into: &Path) -> Result<PathBuf, Diagnostic> {
    let body =
        get(url)?.ok_or_else(|| Diagnostic::runtime(format!("Could not download {url}: it was not found (404).")))?;
    unpack(&body, into).map_err(|error| Diagnostic::runtime(format!("Could not unpack {url}: {error}")))
}

/// `tar` itself refuses entries and links that would write outside the folder.
fn unpack(archive: &[u8], into: &Path) -> io::Result<PathBuf> {
    let contents = || flate2::read::MultiGzDecoder::new(archive);
    // A first pass checks the size and the checksum before anything is written.
    let size = io::copy(&mut contents().take(limits::PACKAGE_BYTES + 1), &mut io::sink())
        .map_err(|error| io::Error::other(format!("it is not a whole .tar.gz file ({error})")))?;
    if size > limits::PACKAGE_BYTES {
        return Err(io::Error::other(format!(
            "it unpacks to more than the limit of {} MB",
            limits::PACKAGE_BYTES >> 20
        )));
    }
    tar::Archive::new(contents()).unpack(into)?;

    if into.join(FILE_NAME).is_file() {
        return Ok(into.to_owned());
    }
    let entries: Vec<_> = fs::read_dir(into)?.try_collect()?;
    let is_package = |path: &PathBuf| !path.is_symlink() && path.join(FILE_NAME).is_file();
    let root = entries.iter().map(fs::DirEntry::path).filter(is_package).exactly_one();
    root.map_err(|_| io::Error::other(format!("it must hold one folder with a {FILE_NAME}")))
}
