//! HTTP/1.1, as far as the library's client uses it.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use bytes::Bytes;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::{Instant, sleep, sleep_until},
};

use super::{Fault, Link};

const CHUNK: usize = 256 << 10;

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) method: String,
    /// The path and query as they were sent.
    pub(crate) target: String,
    /// Decoded, and without the query.
    pub(crate) path: String,
    pub(crate) query: BTreeMap<String, String>,
    /// Names are in lower case.
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) range: Option<Range<usize>>,
}

impl Request {
    pub(crate) fn is_listing(&self) -> bool {
        self.query.contains_key("list-type")
    }

    pub(super) async fn read(stream: &mut BufReader<TcpStream>) -> Option<(Self, Bytes)> {
        let mut lines = Vec::new();
        loop {
            let mut line = String::new();
            stream.read_line(&mut line).await.ok().filter(|&len| len > 0)?;
            match line.trim_end() {
                "" => break,
                line => lines.push(line.to_owned()),
            }
        }
        let mut words = lines.first()?.split(' ');
        let (method, target) = (words.next()?.to_owned(), words.next()?);
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let decode =
            |text: &str| url::form_urlencoded::parse(text.as_bytes()).into_owned().collect();
        let path: BTreeMap<_, _> = decode(&format!("={}", path.replace('+', "%2B")));
        let headers: BTreeMap<_, _> = (lines[1..].iter().filter_map(|line| line.split_once(": ")))
            .map(|(name, value)| (name.to_ascii_lowercase(), value.to_owned()))
            .collect();
        let range = headers.get("range").and_then(|range| {
            let (first, last) = range.strip_prefix("bytes=")?.split_once('-')?;
            Some(first.parse().ok()?..last.parse::<usize>().ok()? + 1)
        });
        let mut body = vec![0; headers.get("content-length").map_or(Some(0), |n| n.parse().ok())?];
        stream.read_exact(&mut body).await.ok()?;
        let path = path.into_values().next()?;
        Some((
            Self { method, target: target.to_owned(), path, query: decode(query), headers, range },
            body.into(),
        ))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Response {
    status: u16,
    headers: String,
    body: Bytes,
}

impl Response {
    pub(crate) fn new(status: u16, body: impl Into<Bytes>) -> Self {
        Self { status, headers: String::new(), body: body.into() }
    }

    /// It repeats the request, secrets included, as S3 does when a signature is wrong.
    pub(super) fn error(status: u16, code: &str, request: &Request) -> Self {
        let details = format!("<Region>eu-north-1</Region><Request>{request:?}</Request>");
        Self::new(status, format!("<Error><Code>{code}</Code>{details}</Error>"))
    }

    pub(crate) fn with(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    /// `None` closes the connection.
    pub(super) async fn write(
        self,
        stream: &mut TcpStream,
        is_head: bool,
        fault: &Fault,
        link: Link,
    ) -> Option<()> {
        let stall = if let Fault::Stall(time) = fault { *time } else { Duration::ZERO };
        if !(link.delay + stall).is_zero() {
            sleep(link.delay + stall).await;
        }
        let length = match fault {
            Fault::HangUp => return None,
            Fault::Chunked => "Transfer-Encoding: chunked".to_owned(),
            _ => format!("Content-Length: {}", self.body.len()),
        };
        let head = format!("HTTP/1.1 {} Reply\r\n{}{length}\r\n\r\n", self.status, self.headers);
        stream.write_all(head.as_bytes()).await.ok()?;
        if is_head {
            return Some(());
        }
        let (first, second) = self.body.split_at(self.body.len() / 2);
        match fault {
            Fault::Cut => send(stream, first, link).await.and(None),
            Fault::StallBody(time) => {
                send(stream, first, link).await?;
                sleep(*time).await;
                send(stream, second, link).await
            }
            Fault::Chunked => {
                for chunk in self.body.chunks(CHUNK).chain([&[][..]]) {
                    let framed =
                        [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat();
                    send(stream, &framed, link).await?;
                }
                Some(())
            }
            _ => send(stream, &self.body, link).await,
        }
    }
}

/// No byte leaves before the link's rate allows it to have arrived.
async fn send(stream: &mut TcpStream, bytes: &[u8], link: Link) -> Option<()> {
    let Some(rate) = link.bytes_a_second else { return stream.write_all(bytes).await.ok() };
    let mut due = Instant::now();
    for chunk in bytes.chunks(CHUNK) {
        due += Duration::from_secs_f64(chunk.len() as f64 / rate);
        sleep_until(due).await;
        stream.write_all(chunk).await.ok()?;
    }
    Some(())
}
