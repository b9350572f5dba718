//! Pipes, terminals and control characters.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use crate::Folder;

const HOSTILE: &str = "\u{1b}[2J\u{9b}1m\u{7f}\u{202e}\r\u{7}";

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let folder = Folder::new();
    folder.put_numbers("a.jsonl", 50_000);
    for arguments in ["cat a.jsonl", "head a.jsonl -n 50000"] {
        let mut command = folder.command(arguments);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[cfg(unix)]
#[test]
fn neither_content_nor_names_come_out_as_control_characters() {
    let (folder, row) = (Folder::new(), serde_json::json!({HOSTILE: {HOSTILE: HOSTILE}}));
    folder.put(&format!("good{HOSTILE}.jsonl"), row.to_string());
    folder.put(&format!("bad{HOSTILE}.jsonl"), format!("{{}}\n{{{HOSTILE}\n"));
    let printed = folder.lines("cat good*");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&printed[0]).unwrap(), row);
    for command in ["cat", "head", "count", "schema", "verify", "index", "bench", "convert"] {
        for pattern in ["good*", "bad*", "none*"] {
            let target = if command == "convert" { " out --to tfrecord" } else { "" };
            let (_, out, messages) = folder.run(&format!("{command} {pattern}{target}"));
            let all = out + &messages;
            let is_raw = |c: char| HOSTILE.contains(c) && !c.is_ascii_graphic();
            assert!(!all.is_empty() && !all.contains(is_raw), "{command} {pattern}: {all:?}");
        }
    }
}

#[test]
#[ignore = "needs TENSORFEED_PYTHON"]
fn long_work_shows_a_bar_on_a_terminal() {
    let folder = Folder::new();
    folder.put_numbers("in.jsonl", 50_000);
    let python = std::env::var_os("TENSORFEED_PYTHON").expect("set TENSORFEED_PYTHON");
    for (arguments, shown) in
        [("convert in.jsonl a --to parquet", "finding the types"), ("verify a-*", "/50,000")]
    {
        let mut command = Command::new(&python);
        command.args([
            "-c",
            "import pty, sys; pty.spawn(sys.argv[1:])",
            env!("CARGO_BIN_EXE_tensorfeed"),
        ]);
        command.args(arguments.split(' ')).current_dir(folder.path("")).env("TERM", "xterm");
        let screen = command.env_remove("NO_COLOR").stdin(Stdio::null()).output().unwrap().stdout;
        assert!(String::from_utf8_lossy(&screen).contains(shown), "{}", screen.escape_ascii());
    }
}
