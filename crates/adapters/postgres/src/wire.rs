//! A blocking conversation in Postgres's protocol, on the `postgres-protocol` codec.
//!
//! The `postgres` client is built on the same codec, but for a script it hides the two things that dbt needs: the
//! types of the columns and the command tag.

use std::io::{self, Read, Write};

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::{md5_hash, sasl};
use postgres_protocol::message::backend::{ErrorResponseBody, Message};
use postgres_protocol::message::frontend;

/// A socket, with or without TLS.
pub trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

/// Why an exchange failed.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Io(#[from] io::Error),
    /// The server said no. `code` is the SQLSTATE, and after a fatal error the connection is over.
    #[error("{text}")]
    Server { code: String, text: String, is_fatal: bool },
}

/// What the last statement of a script returned.
#[derive(Default)]
pub struct Reply {
    /// Such as `INSERT 0 3`.
    pub tag: String,
    pub fields: Vec<Field>,
    pub rows: Vec<Vec<Option<String>>>,
}

/// A column of a reply.
pub struct Field {
    pub name: String,
    pub oid: u32,
    pub modifier: i32,
}

pub struct Wire {
    stream: Box<dyn Stream>,
    received: BytesMut,
    /// The message that cancels this connection's statement when it is sent on another.
    pub cancel_request: BytesMut,
    /// The SQLSTATE with which the last script failed, if it did.
    pub last_code: Option<String>,
}

impl Wire {
    /// Proves who we are, and waits until the server is ready.
    pub fn log_in(
        stream: Box<dyn Stream>,
        parameters: &[(&str, &str)],
        user: &str,
        password: &str,
    ) -> Result<Self, Failure> {
        let mut wire = Self { stream, received: BytesMut::new(), cancel_request: BytesMut::new(), last_code: None };
        wire.send(|out| frontend::startup_message(parameters.iter().copied(), out))?;
        loop {
            match wire.receive()? {
                Message::AuthenticationCleartextPassword => {
                    wire.send(|out| frontend::password_message(password.as_bytes(), out))?
                }
                Message::AuthenticationMd5Password(body) => {
                    let hash = md5_hash(user.as_bytes(), password.as_bytes(), body.salt());
                    wire.send(|out| frontend::password_message(hash.as_bytes(), out))?;
                }
                Message::AuthenticationSasl(_) => wire.scram(password)?,
                Message::BackendKeyData(key) => {
                    frontend::cancel_request(key.process_id(), key.secret_key(), &mut wire.cancel_request)
                }
                Message::ErrorResponse(body) => return Err(refusal(&body, "")),
                Message::ReadyForQuery(_) => return Ok(wire),
                Message::AuthenticationOk | Message::ParameterStatus(_) | Message::NoticeResponse(_) => {}
                _ => return Err(io::Error::other("only passwords and client certificates are supported").into()),
            }
        }
    }

    fn scram(&mut self, password: &str) -> Result<(), Failure> {
        let mut scram = sasl::ScramSha256::new(password.as_bytes(), sasl::ChannelBinding::unsupported());
        self.send(|out| frontend::sasl_initial_response(sasl::SCRAM_SHA_256, scram.message(), out))?;
        loop {
            match self.receive()? {
                Message::AuthenticationSaslContinue(body) => scram.update(body.data())?,
                Message::AuthenticationSaslFinal(body) => return Ok(scram.finish(body.data())?),
                Message::ErrorResponse(body) => return Err(refusal(&body, "")),
                _ => return Err(io::Error::other("the server broke off the password exchange").into()),
            }
            self.send(|out| frontend::sasl_response(scram.message(), out))?;
        }
    }

    /// Runs a script, and keeps `limit` rows at most. If it has `copy ... from stdin`, that reads `input`.
    pub fn run(
        &mut self,
        sql: &str,
        limit: usize,
        mut input: Option<&mut dyn Iterator<Item = Vec<u8>>>,
    ) -> Result<Reply, Failure> {
        self.send(|out| frontend::query(sql, out))?;
        let (mut current, mut last) = (Reply::default(), Ok(Reply::default()));
        loop {
            match self.receive()? {
                Message::RowDescription(body) => {
                    let fields = body.fields().map(|it| {
                        Ok(Field { name: it.name().into(), oid: it.type_oid(), modifier: it.type_modifier() })
                    });
                    current.fields = fields.collect()?;
                }
                Message::DataRow(row) if current.rows.len() < limit => {
                    let text = |range| String::from_utf8_lossy(&row.buffer()[range]).into_owned();
                    current.rows.push(row.ranges().map(|range| Ok(range.map(text))).collect()?);
                }
                Message::CommandComplete(body) => {
                    last = Ok(Reply { tag: body.tag()?.into(), ..std::mem::take(&mut current) })
                }
                Message::CopyInResponse(_) => self.copy(input.take())?,
                Message::ErrorResponse(body) => match refusal(&body, sql) {
                    fatal @ Failure::Server { is_fatal: true, .. } => return Err(fatal),
                    failure => last = Err(failure),
                },
                Message::ReadyForQuery(_) => {
                    self.last_code =
                        if let Err(Failure::Server { code, .. }) = &last { Some(code.clone()) } else { None };
                    return last;
                }
                _ => {}
            }
        }
    }

    fn copy(&mut self, input: Option<&mut dyn Iterator<Item = Vec<u8>>>) -> io::Result<()> {
        let Some(chunks) = input else { return self.send(|out| frontend::copy_fail("there is no input", out)) };
        for chunk in chunks {
            self.send(|out| frontend::CopyData::new(chunk.as_slice()).map(|data| data.write(out)))?;
        }
        self.send(|out| {
            frontend::copy_done(out);
            Ok(())
        })
    }

    fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> io::Result<()> {
        let mut out = BytesMut::new();
        write(&mut out)?;
        self.stream.write_all(&out)?;
        self.stream.flush()
    }

    fn receive(&mut self) -> io::Result<Message> {
        loop {
            if let Some(message) = Message::parse(&mut self.received)? {
                return Ok(message);
            }
            let mut chunk = [0; 16 * 1024];
            match self.stream.read(&mut chunk) {
                Ok(0) => return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the server closed the connection")),
                Ok(count) => self.received.extend_from_slice(&chunk[..count]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        // Without a goodbye, the server logs every connection as broken.
        _ = self.send(|out| {
            frontend::terminate(out);
            Ok(())
        });
    }
}

/// The server's message, with its detail, hint, context and line of `sql` under the labels that psql gives them.
fn refusal(body: &ErrorResponseBody, sql: &str) -> Failure {
    let field = |kind| {
        let found = body.fields().find(|field| Ok(field.type_() == kind)).ok()??;
        Some(String::from_utf8_lossy(found.value_bytes()).into_owned())
    };
    let line = field(b'P').and_then(|position| {
        let number = sql.chars().take(position.parse::<usize>().ok()?.checked_sub(1)?).filter(|it| *it == '\n').count();
        Some(format!("\nLINE {}: {:.200}", number + 1, sql.lines().nth(number)?.trim()))
    });
    let more = [(b'D', "DETAIL"), (b'H', "HINT"), (b'W', "CONTEXT")];
    let more = more.into_iter().filter_map(|(kind, label)| Some(format!("\n{label}: {}", field(kind)?)));
    Failure::Server {
        code: field(b'C').unwrap_or_default(),
        text: field(b'M').into_iter().chain(more).chain(line).collect(),
        is_fatal: matches!(field(b'V').as_deref(), Some("FATAL" | "PANIC")),
    }
}
