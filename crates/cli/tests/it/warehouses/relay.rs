//! A network that fails on cue, between the binary and a server on loopback.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A port that leads to `port`. The first `times` that a client sends `cue`, its connection is cut instead.
pub fn cutting(port: &str, cue: &'static str, times: usize) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (own_port, address) = (listener.local_addr().unwrap().port(), format!("127.0.0.1:{port}"));
    let cuts = Arc::new(AtomicUsize::new(0));
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, cuts) = (TcpStream::connect(&address).unwrap(), cuts.clone());
            pump(server.try_clone().unwrap(), client.try_clone().unwrap(), |_| false);
            pump(client, server, move |sent| sent.contains(cue) && cuts.fetch_add(1, Ordering::SeqCst) < times);
        }
    });
    own_port
}

fn pump(mut from: TcpStream, mut to: TcpStream, cuts: impl Fn(&str) -> bool + Send + 'static) {
    std::thread::spawn(move || {
        let mut chunk = vec![0; 64 * 1024];
        while let Ok(count @ 1..) = from.read(&mut chunk) {
            if cuts(&String::from_utf8_lossy(&chunk[..count])) || to.write_all(&chunk[..count]).is_err() {
                break;
            }
        }
        _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    });
}
