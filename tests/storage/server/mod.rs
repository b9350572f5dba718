//! A loopback server that speaks plain HTTP and enough of S3, and misbehaves on request.
//!
//! It has one bucket, named `bucket`, which needs no credentials. The benchmark uses it too.
// Tests and the benchmark each use a part of it, and its tasks are not the library's.
#![allow(dead_code, clippy::disallowed_methods)]

mod objects;
mod wire;

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tensorfeed::storage::{Storage, StorageBuilder};
use tokio::{
    io::BufReader,
    net::{TcpSocket, TcpStream},
    sync::watch,
    task::JoinSet,
};

pub(crate) use self::{
    objects::Objects,
    wire::{Request, Response},
};

/// What happens to one request.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fault {
    None,
    /// This status, and an S3 error with this code.
    Refuse(u16, &'static str),
    /// This answer in place of the bucket's.
    Answer(Response),
    /// One more header.
    Header(&'static str, &'static str),
    /// The connection closes before any answer.
    HangUp,
    /// The connection closes half way through the body.
    Cut,
    /// A pause before the answer.
    Stall(Duration),
    /// A pause half way through the body.
    StallBody(Duration),
    /// The whole object, whatever range was asked for.
    IgnoreRange,
    /// The same, without a Content-Length.
    Chunked,
}

/// Longer than any test may take.
pub(crate) const FOREVER: Duration = Duration::from_secs(1 << 20);

/// 5% of requests are answered 503, 5% are cut, and 1% stall.
pub(crate) fn seeded(seed: u64, stall: Duration) -> impl FnMut(&Request) -> Fault + Send {
    let mut rng = StdRng::seed_from_u64(seed);
    move |_| match rng.random_range(0..200) {
        0..10 => Fault::Refuse(503, "SlowDown"),
        10..20 => Fault::Cut,
        20 => Fault::Stall(stall),
        21 => Fault::StallBody(stall),
        _ => Fault::None,
    }
}

/// What the network does to every request.
#[derive(Clone, Copy, Default)]
pub(crate) struct Link {
    pub(crate) delay: Duration,
    /// For each connection.
    pub(crate) bytes_a_second: Option<f64>,
}

type Faults = Box<dyn FnMut(&Request) -> Fault + Send>;

struct Shared {
    objects: Objects,
    link: Link,
    faults: Mutex<Faults>,
    log: watch::Sender<Vec<Request>>,
    connections: watch::Sender<usize>,
}

/// It stops when it is dropped.
pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    shared: Arc<Shared>,
    _listener: JoinSet<()>,
}

impl Server {
    pub(crate) fn start() -> Self {
        Self::serving(Objects::default(), Link::default())
    }

    pub(crate) fn serving(objects: Objects, link: Link) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listener = socket.listen(1024).unwrap();
        let address = listener.local_addr().unwrap();
        let faults = Mutex::new(Box::new(|_: &Request| Fault::None) as Faults);
        let (log, connections) = Default::default();
        let shared = Arc::new(Shared { objects, link, faults, log, connections });
        let (served, mut task) = (shared.clone(), JoinSet::new());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                served.connections.send_modify(|count| *count += 1);
                while connections.try_join_next().is_some() {}
                connections.spawn(serve(served.clone(), stream));
            }
        });
        Self { address, shared, _listener: task }
    }

    pub(crate) fn objects(&self) -> &Objects {
        &self.shared.objects
    }

    pub(crate) fn put(&self, key: &str, content: impl Into<Bytes>) {
        self.objects().put(key, content.into());
    }

    pub(crate) fn endpoint(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The HTTP URL of an object.
    pub(crate) fn url(&self, key: &str) -> String {
        format!("http://{}/bucket/{key}", self.address)
    }

    /// Settings under which `s3://bucket` is this server.
    pub(crate) fn settings(&self) -> StorageBuilder {
        s3_settings(&self.endpoint())
    }

    pub(crate) fn storage(&self) -> Storage {
        self.settings().build().unwrap()
    }

    pub(crate) fn misbehave(&self, faults: impl FnMut(&Request) -> Fault + Send + 'static) {
        *self.shared.faults.lock().unwrap() = Box::new(faults);
    }

    /// These faults for the next requests, and then none.
    pub(crate) fn in_turn(
        &self,
        faults: impl IntoIterator<Item = Fault, IntoIter: Send + 'static>,
    ) {
        let mut faults = faults.into_iter();
        self.misbehave(move |_| faults.next().unwrap_or(Fault::None));
    }

    pub(crate) fn connections(&self) -> usize {
        *self.shared.connections.borrow()
    }

    /// The requests since the last call, without their bodies.
    pub(crate) fn take_log(&self) -> Vec<Request> {
        self.shared.log.send_replace(Vec::new())
    }

    /// Waits until the log satisfies `enough`. A request is logged once it has had its effect.
    pub(crate) async fn until(&self, enough: impl Fn(&[Request]) -> bool) {
        self.shared.log.subscribe().wait_for(|log| enough(log)).await.unwrap();
    }
}

pub(crate) fn s3_settings(endpoint: &str) -> StorageBuilder {
    (Storage::builder().ignore_env().option("AWS_ENDPOINT_URL", endpoint))
        .option("AWS_ACCESS_KEY_ID", "testkey")
        .option("AWS_SECRET_ACCESS_KEY", "testsecret")
}

async fn serve(shared: Arc<Shared>, stream: TcpStream) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut stream = BufReader::new(stream);
    loop {
        let (request, body) = Request::read(&mut stream).await?;
        let fault = shared.faults.lock().unwrap()(&request);
        let response = match &fault {
            Fault::Refuse(status, code) => Response::error(*status, code, &request),
            Fault::Answer(response) => response.clone(),
            Fault::Header(name, value) => shared.objects.answer(&request, body).with(name, value),
            Fault::HangUp => Response::new(500, ""),
            Fault::IgnoreRange | Fault::Chunked => {
                shared.objects.answer(&Request { range: None, ..request.clone() }, body)
            }
            _ => shared.objects.answer(&request, body),
        };
        let is_head = request.method == "HEAD";
        shared.log.send_modify(|log| log.push(request));
        response.write(stream.get_mut(), is_head, &fault, shared.link).await?;
    }
}
