//! Ranged reads from a server on loopback.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use tensorfeed::{parquet::Reader, prelude::*};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use crate::tables::{encode, groups_of, numbered};

/// Answers one request, and adds the length of the body to `sent`.
async fn answer(mut socket: TcpStream, file: Arc<[u8]>, sent: Arc<AtomicUsize>) {
    let (mut is_head, mut range) = (false, None);
    let mut lines = BufReader::new(&mut socket).lines();
    while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
        is_head |= line.starts_with("HEAD");
        if let Some(ends) = line.to_lowercase().strip_prefix("range: bytes=") {
            let (first, last) = ends.split_once('-').unwrap();
            let end = last.parse().map_or(file.len(), |last: usize| file.len().min(last + 1));
            range = Some(first.parse().unwrap()..end);
        }
    }
    let status = range.as_ref().map_or("200 OK".into(), |range| {
        let (first, last) = (range.start, range.end - 1);
        format!("206 Partial Content\r\ncontent-range: bytes {first}-{last}/{}", file.len())
    });
    let body = &file[range.unwrap_or(0..file.len())];
    let head = format!(
        "HTTP/1.1 {status}\r\ncontent-length: {}\r\netag: \"1\"\r\nconnection: close\r\n\r\n",
        body.len()
    );
    let body = if is_head { &[] } else { body };
    sent.fetch_add(body.len(), Relaxed);
    socket.write_all(&[head.as_bytes(), body].concat()).await.unwrap();
}

#[tokio::test]
async fn a_remote_file_is_fetched_only_where_it_is_needed() {
    let mut columns = numbered(40);
    let heavy = arrow_array::BinaryArray::from_iter_values((0..40).map(|row| [row; 50_000]));
    columns.push(("heavy", Arc::new(heavy)));
    let file: Arc<[u8]> = encode(columns, groups_of(10)).into();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/data.parquet", listener.local_addr().unwrap());
    let sent = Arc::new(AtomicUsize::new(0));
    let serve = async {
        let mut answers = JoinSet::new();
        loop {
            answers.spawn(answer(listener.accept().await.unwrap().0, file.clone(), sent.clone()));
        }
    };
    let rows = Reader::new().columns(["name", "id"]).read_as::<(String, i64)>(url);
    let rows = tokio::select! {
        rows = rows.to_vec() => rows.unwrap(),
        () = serve => unreachable!(),
    };
    assert_eq!(rows, (0..40).map(|id| (format!("row {id}"), id)).collect::<Vec<_>>());
    assert!(file.len() > 2_000_000 && sent.load(Relaxed) < 80_000, "{sent:?} bytes were sent");
}
