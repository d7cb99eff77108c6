//! Stands in front of an emulator, to record what it is asked and to answer as only the real service would.

use std::sync::{Arc, Mutex};

use serde_json::Value;

/// One HTTP request.
#[derive(Debug, Clone)]
pub struct Call {
    pub url: String,
    pub headers: String,
    pub text: String,
    /// `text`, if it is JSON.
    pub body: Value,
}

/// A status and a JSON body.
pub type Reply = (u16, Value);

pub struct Front {
    pub port: u16,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Front {
    /// `answer` is given each call, and a way to pass it on to the emulator at `upstream`.
    pub fn of(upstream: String, answer: impl Fn(&Call, &dyn Fn() -> Reply) -> Reply + Send + Sync + 'static) -> Self {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let front = Self { port: server.server_addr().to_ip().unwrap().port(), calls: Arc::default() };
        let (calls, shared) = (front.calls.clone(), Arc::new((upstream, answer)));
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let (calls, shared) = (calls.clone(), shared.clone());
                std::thread::spawn(move || {
                    let (upstream, answer) = &*shared;
                    let text = std::io::read_to_string(request.as_reader()).unwrap_or_default();
                    let headers = request.headers().iter().map(|header| format!("{header}\n")).collect();
                    let body = serde_json::from_str(&text).unwrap_or_default();
                    let call = Call { url: request.url().to_owned(), headers, text, body };
                    calls.lock().unwrap().push(call.clone());
                    let (status, body) = answer(&call, &|| pass_on(upstream, &request, &call.text));
                    _ = request.respond(tiny_http::Response::from_string(body.to_string()).with_status_code(status));
                });
            }
        });
        front
    }

    /// The calls so far that have `text` in their URL or their body.
    pub fn calls(&self, text: &str) -> Vec<Call> {
        self.calls.lock().unwrap().iter().filter(|call| call.has(text)).cloned().collect()
    }
}

impl Call {
    pub fn has(&self, text: &str) -> bool {
        self.url.contains(text) || self.text.contains(text)
    }

    /// A parameter of the URL.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.url.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }
}

fn pass_on(upstream: &str, request: &tiny_http::Request, body: &str) -> Reply {
    // A request to a proxy names its host too.
    let path = request.url().parse::<ureq::http::Uri>().unwrap().path_and_query().unwrap().to_string();
    let mut forward = ureq::http::Request::builder().method(request.method().as_str()).uri(format!("{upstream}{path}"));
    for header in
        request.headers().iter().filter(|it| it.field.equiv("authorization") || it.field.equiv("content-type"))
    {
        forward = forward.header(header.field.as_str().as_str(), header.value.as_str());
    }
    let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let mut reply = agent.run(forward.body(body).unwrap()).unwrap();
    (reply.status().as_u16(), reply.body_mut().with_config().read_json().unwrap_or_default())
}
