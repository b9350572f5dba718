//! A server on loopback that keeps its connections open, so that a client pools them.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    thread::Builder,
};

/// Serves `body` until the process ends, and returns its URL.
pub(crate) fn serve(body: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/lines.txt", listener.local_addr().unwrap());
    let accept = move || {
        for stream in listener.incoming().flatten() {
            Builder::new().spawn(move || answer(&stream, body)).unwrap();
        }
    };
    Builder::new().spawn(accept).unwrap();
    url
}

fn answer(mut stream: &TcpStream, body: &str) -> io::Result<()> {
    for line in BufReader::new(stream).lines() {
        if line?.is_empty() {
            write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
        }
    }
    Ok(())
}
