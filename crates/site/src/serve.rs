//! Serves the page and the files that go with it, and nothing else of the target folder.

use std::fs::File;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;
use siltstone_core::Diagnostic;
use tiny_http::{Header, Method, Request, Response, ResponseBox};

use crate::FILE_NAME;

/// A listening server.
pub struct Server {
    http: tiny_http::Server,
    address: SocketAddr,
    folder: PathBuf,
    /// The files and folders below `folder` that may be read.
    public: Vec<PathBuf>,
}

impl Server {
    /// Listens for requests for the page in `folder`, its artifacts, and the `assets` folders there.
    pub fn bind(host: &str, port: u16, folder: &Path, assets: &[PathBuf]) -> Result<Self, Diagnostic> {
        if !folder.join(FILE_NAME).is_file() {
            return Err(Diagnostic::runtime(format!("There is no {FILE_NAME} in {} to serve.", folder.display()))
                .hint("Run `dbt docs generate` first."));
        }
        let refused = |error: &dyn std::fmt::Display| {
            Diagnostic::runtime(format!("Could not listen on {host}:{port}: {error}"))
                .hint("Choose another with --port.")
        };
        let listener = TcpListener::bind((host, port)).map_err(|error| refused(&error))?;
        let address = listener.local_addr().map_err(|error| refused(&error))?;
        let http = tiny_http::Server::from_listener(listener, None).map_err(|error| refused(&error))?;
        let files = [FILE_NAME, "manifest.json", "catalog.json"].map(PathBuf::from);
        Ok(Self { http, address, folder: folder.to_owned(), public: [&files, assets].concat() })
    }

    /// Where it listens. With port 0 this tells which port it got.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers requests until the process ends.
    pub fn run(&self) {
        for request in self.http.incoming_requests() {
            let response = self.answer(&request).unwrap_or_else(|status| Response::empty(status).boxed());
            // A browser that has gone away is no fault of ours.
            std::thread::spawn(move || request.respond(response).ok());
        }
    }

    fn answer(&self, request: &Request) -> Result<ResponseBox, u16> {
        if !matches!(request.method(), Method::Get | Method::Head) {
            return Err(405);
        }
        if self.address.ip().is_loopback() && !is_addressed_to_this_machine(request) {
            return Err(403);
        }
        let path = request.url().split('?').next().unwrap_or_default().trim_start_matches('/');
        let path = percent_decode_str(if path.is_empty() { FILE_NAME } else { path }).decode_utf8_lossy();
        let path = Path::new(&*path);
        let is_public = path.components().all(|part| matches!(part, Component::Normal(_)))
            && self.public.iter().any(|public| path.starts_with(public));
        let file = Some(self.folder.join(path)).filter(|file| is_public && file.is_file());
        let file = file.and_then(|file| File::open(file).ok()).ok_or(404_u16)?;
        let headers =
            [("Content-Type", media_type(path)), ("Cache-Control", "no-cache"), ("X-Content-Type-Options", "nosniff")];
        let headers = headers.into_iter().flat_map(|(name, value)| Header::from_bytes(name, value));
        Ok(headers.fold(Response::from_file(file), Response::with_header).boxed())
    }
}

/// Another site can point its own name at the loopback address, and so read the page from the user's browser.
fn is_addressed_to_this_machine(request: &Request) -> bool {
    let Some(host) = request.headers().iter().find(|header| header.field.equiv("Host")) else { return true };
    let host = host.value.as_str();
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    name.eq_ignore_ascii_case("localhost") || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

fn media_type(path: &Path) -> &'static str {
    match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        "html" => "text/html; charset=utf-8",
        "json" => "application/json",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "svg" => "image/svg+xml",
        "pdf" => "application/pdf",
        _ => "application/octet-stream",
    }
}
