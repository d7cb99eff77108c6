//! A target's fields, and the way from them to a connection that is logged in.

use std::io;
use std::net::ToSocketAddrs;
use std::time::Duration;

use siltstone_adapters::fields::{Fields, invalid};
use siltstone_adapters::{Error, Result, Target};
use siltstone_core::JsonMap;
use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};

use crate::tls::{Tls, Transport};
use crate::wire::{Failure, Stream, Wire};

#[derive(Clone)]
pub struct Profile {
    pub target: Target,
    pub role: Option<String>,
    host: String,
    port: u16,
    user: String,
    password: String,
    search_path: Option<String>,
    application_name: String,
    connect_timeout: u64,
    keepalives_idle: u64,
    retries: u64,
    tls: Tls,
}

impl Profile {
    pub fn read(fields: &JsonMap) -> Result<Self> {
        let fields = Fields(fields);
        if fields.optional("autocommit")? == Some(true) {
            return Err(invalid("autocommit", "is not supported, as a load must be all or nothing")
                .hint("Remove it. A hook that must run outside the transaction takes `transaction: false`."));
        }
        let (database, schema) = (fields.required("dbname|database")?, fields.required("schema")?);
        let public = ["host", "user", "database|dbname", "dbname|database", "schema", "role", "search_path"];
        let public = [&public[..], &["sslmode", "sslcert", "sslkey", "sslrootcert"]].concat();
        let mut profile = Self {
            target: Target { database, schema, fields: fields.public(&public) },
            role: fields.optional("role")?,
            host: fields.required("host")?,
            port: fields.required("port")?,
            user: fields.required("user")?,
            password: fields
                .optional("password|pass")?
                .or_else(|| std::env::var("PGPASSWORD").ok())
                .unwrap_or_default(),
            search_path: fields.optional("search_path")?,
            application_name: fields.optional("application_name")?.unwrap_or_else(|| "dbt".into()),
            connect_timeout: fields.optional("connect_timeout")?.unwrap_or(10),
            keepalives_idle: fields.optional("keepalives_idle")?.unwrap_or(0),
            retries: fields.optional("retries")?.unwrap_or(1),
            tls: Tls::read(fields)?,
        };
        let filled_in = [
            ("port", profile.port.into()),
            ("application_name", profile.application_name.clone().into()),
            ("connect_timeout", profile.connect_timeout.into()),
            ("keepalives_idle", profile.keepalives_idle.into()),
            ("retries", profile.retries.into()),
            ("autocommit", false.into()),
        ];
        profile.target.fields.extend(filled_in.map(|(name, value)| (name.to_owned(), value)));
        Ok(profile)
    }

    /// Connects, and asks again after 0, 1, 4, 9... seconds if the server may only be busy or restarting.
    pub fn connect(&self) -> Result<(Wire, Transport), Error> {
        let mut pauses = (0..self.retries).map(|retry| Duration::from_secs(retry * retry));
        loop {
            let failure = match self.try_each_transport() {
                Ok(connected) => return Ok(connected),
                Err(failure) => failure,
            };
            // Class 28 is a refused login, and 3D a database that does not exist.
            let hint = match &failure {
                Failure::Server { code, .. } if code.starts_with("28") => {
                    "Check the profile's user, password and sslmode."
                }
                Failure::Server { code, .. } if code.starts_with("3D") => "Check the profile's dbname.",
                Failure::Io(error) if error.kind() == io::ErrorKind::InvalidData => {
                    "Check the profile's host, sslmode and certificate files."
                }
                _ if pauses.next().map(std::thread::sleep).is_some() => continue,
                _ => "Check the profile's host and port, and that the server is running.",
            };
            let cause = format!("Could not connect to Postgres at {}:{}: {failure}", self.host, self.port);
            return Err(Error::Connect { cause, hint: Some(hint.into()) });
        }
    }

    /// Under `allow` and `prefer`, what one transport is refused the other may be granted.
    fn try_each_transport(&self) -> Result<(Wire, Transport), Failure> {
        let attempt = |transport| Ok((self.log_in(transport)?, transport));
        let (first, second) = if self.is_local_socket() { (Transport::Plain, None) } else { self.tls.transports() };
        attempt(first).or_else(|failure| match (&failure, second) {
            // A wrong password is as wrong on the other.
            (Failure::Server { code, .. }, _) if code != "28000" => Err(failure),
            (Failure::Io(error), _) if error.kind() != io::ErrorKind::InvalidData => Err(failure),
            (_, Some(second)) => attempt(second),
            (_, None) => Err(failure),
        })
    }

    fn log_in(&self, transport: Transport) -> Result<Wire, Failure> {
        let options = self
            .search_path
            .iter()
            .map(|path| format!("-c search_path={}", path.replace('\\', r"\\").replace(' ', r"\ ")));
        let options: Vec<String> =
            options.chain(std::env::var("PGOPTIONS").ok().filter(|_| self.search_path.is_none())).collect();
        let zone = std::env::var("PGTZ").ok();
        let mut parameters = vec![
            ("user", self.user.as_str()),
            ("database", &self.target.database),
            ("application_name", &self.application_name),
            ("client_encoding", "UTF8"),
        ];
        parameters.extend(options.iter().map(|options| ("options", options.as_str())));
        parameters.extend(zone.iter().map(|zone| ("timezone", zone.as_str())));
        let (stream, socket) = self.dial(transport)?;
        let wire = Wire::log_in(stream, &parameters, &self.user, &self.password)?;
        socket.set_read_timeout(None)?;
        Ok(wire)
    }

    /// A stream to the server whose reads end after `connect_timeout`, and its socket, on which to lift that limit.
    pub fn dial(&self, transport: Transport) -> io::Result<(Box<dyn Stream>, Socket)> {
        let timeout = Some(Duration::from_secs(self.connect_timeout)).filter(|timeout| !timeout.is_zero());
        let addresses = if self.is_local_socket() {
            vec![SockAddr::unix(format!("{}/.s.PGSQL.{}", self.host, self.port))?]
        } else {
            (self.host.as_str(), self.port).to_socket_addrs()?.map(SockAddr::from).collect()
        };
        let open = |address: &SockAddr| {
            let socket = Socket::new(address.domain(), Type::STREAM, None)?;
            timeout.map_or_else(|| socket.connect(address), |timeout| socket.connect_timeout(address, timeout))?;
            if address.domain() != Domain::UNIX {
                socket.set_tcp_nodelay(true)?;
                socket.set_tcp_keepalive(&match self.keepalives_idle {
                    0 => TcpKeepalive::new(),
                    idle => TcpKeepalive::new().with_time(Duration::from_secs(idle)),
                })?;
            }
            io::Result::Ok(socket)
        };
        let no_address = Err(io::Error::other("the host has no address"));
        let socket = addresses.iter().fold(no_address, |opened, address| opened.or_else(|_| open(address)))?;
        socket.set_read_timeout(timeout)?;
        Ok((self.tls.wrap(socket.try_clone()?, &self.host, transport)?, socket))
    }

    fn is_local_socket(&self) -> bool {
        self.host.starts_with('/')
    }
}
