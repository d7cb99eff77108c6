//! libpq's `sslmode` and certificate files, on rustls.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore, SignatureScheme, StreamOwned};
use siltstone_adapters::fields::{Fields, invalid};
use socket2::Socket;
use strum::VariantNames;

use crate::wire::Stream;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Plain,
    Encrypted,
}

#[derive(Clone)]
pub struct Tls {
    mode: Mode,
    roots: Option<PathBuf>,
    identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    /// As in libpq, a field that is not set comes from its `PG` variable, and a file from `~/.postgresql`.
    pub fn read(fields: Fields) -> siltstone_adapters::Result<Self> {
        let setting = |name: &str| {
            let variable = || std::env::var(format!("PG{}", name.to_uppercase())).ok().filter(|it| !it.is_empty());
            fields.optional::<String>(name).map(|field| field.or_else(variable))
        };
        let file = |name, usual: &str| {
            let usual =
                || std::env::home_dir().map(|home| home.join(".postgresql").join(usual)).filter(|it| it.exists());
            setting(name).map(|path| path.map(PathBuf::from).or_else(usual))
        };
        let roots = file("sslrootcert", "root.crt")?;
        let trusts_system = roots.as_deref() == Some(Path::new("system"));
        let mode = setting("sslmode")?.unwrap_or_else(|| if trusts_system { "verify-full" } else { "prefer" }.into());
        let mode =
            mode.parse().map_err(|_| invalid("sslmode", format!("must be one of {}", Mode::VARIANTS.join(", "))))?;
        if trusts_system && mode != Mode::VerifyFull {
            // Anyone can get a certificate from a public authority, so only the name in it proves anything.
            return Err(invalid("sslmode", "must be verify-full when sslrootcert is 'system'"));
        }
        let identity = match (file("sslcert", "postgresql.crt")?, file("sslkey", "postgresql.key")?) {
            (Some(_), None) => return Err(invalid("sslkey", "must come with sslcert")),
            (certificate, key) => certificate.zip(key),
        };
        Ok(Self { mode, roots, identity })
    }

    /// What to try first, and what then.
    pub fn transports(&self) -> (Transport, Option<Transport>) {
        match self.mode {
            Mode::Disable => (Transport::Plain, None),
            Mode::Allow => (Transport::Plain, Some(Transport::Encrypted)),
            Mode::Prefer => (Transport::Encrypted, Some(Transport::Plain)),
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => (Transport::Encrypted, None),
        }
    }

    /// Starts TLS if the transport has it. Every fault of TLS itself is `InvalidData`.
    pub fn wrap(&self, mut socket: Socket, host: &str, transport: Transport) -> io::Result<Box<dyn Stream>> {
        if transport == Transport::Plain {
            return Ok(Box::new(socket));
        }
        let (mut request, mut answer) = (bytes::BytesMut::new(), [0]);
        postgres_protocol::message::frontend::ssl_request(&mut request);
        socket.write_all(&request)?;
        socket.read_exact(&mut answer)?;
        if answer != *b"S" {
            return Err(fault("the server does not offer TLS"));
        }
        let name = ServerName::try_from(host.to_owned()).map_err(fault)?;
        let mut client = ClientConnection::new(Arc::new(self.config()?), name).map_err(fault)?;
        client.complete_io(&mut socket)?;
        Ok(Box::new(StreamOwned::new(client, socket)))
    }

    fn config(&self) -> io::Result<ClientConfig> {
        let trusted = match (self.roots.as_deref(), self.mode) {
            (Some(path), _) if path == "system" => Some(rustls_native_certs::load_native_certs().certs),
            (Some(path), _) => Some(certificates(path)?),
            (None, Mode::VerifyCa | Mode::VerifyFull) => {
                return Err(fault("this sslmode needs sslrootcert: a file of trusted certificates, or 'system'"));
            }
            (None, _) => None,
        };
        let provider =
            CryptoProvider::get_default().ok_or_else(|| fault("the program has installed no cryptography"))?;
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(fault)?;
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { trusted, checks_name: self.mode == Mode::VerifyFull, algorithms };
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = &self.identity else { return Ok(builder.with_no_client_auth()) };
        let key = PrivateKeyDer::from_pem_file(key).map_err(|error| fault(format!("{}: {error}", key.display())))?;
        builder.with_client_auth_cert(certificates(certificate)?, key).map_err(fault)
    }
}

fn certificates(path: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    read.map_err(|error| fault(format!("{}: {error}", path.display())))
}

fn fault(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

/// Checks as much as the mode asks. rustls's own verifier always checks both the chain and the name.
#[derive(Debug)]
struct Verifier {
    /// With none, any certificate will do.
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Signed = Result<HandshakeSignatureValid, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(leaf)?;
        // A self-signed certificate is commonly given as its own root.
        if let Some(trusted) = self.trusted.as_ref().filter(|trusted| !trusted.iter().any(|root| root == leaf)) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, chain, now, self.algorithms.all)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, message: &[u8], leaf: &CertificateDer, signed: &DigitallySignedStruct) -> Signed {
        crypto::verify_tls12_signature(message, leaf, signed, &self.algorithms)
    }

    fn verify_tls13_signature(&self, message: &[u8], leaf: &CertificateDer, signed: &DigitallySignedStruct) -> Signed {
        crypto::verify_tls13_signature(message, leaf, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
