//! The command `tensorfeed`, run as a process.

mod converting;
#[path = "../support/folder.rs"]
mod folder;
mod killed;
mod looking;
mod terminal;

use std::process::Command;

use self::folder::Folder;

impl Folder {
    /// The command in this folder. No argument has a space.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tensorfeed"));
        command.args(arguments.split(' ')).current_dir(self.path(""));
        command
    }

    /// Whether it succeeded, what it printed, and its messages.
    fn run(&self, arguments: &str) -> (bool, String, String) {
        let output = self.command(arguments).output().unwrap();
        let [out, messages] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        (output.status.success(), out, messages)
    }

    #[track_caller]
    fn lines(&self, arguments: &str) -> Vec<String> {
        let (is_ok, out, messages) = self.run(arguments);
        assert!(is_ok && messages.is_empty(), "{arguments}: {messages}");
        out.lines().map(String::from).collect()
    }

    #[track_caller]
    fn assert_fails(&self, arguments: &str, words: &[&str]) {
        let (is_ok, out, messages) = self.run(arguments);
        let says = |word: &&str| out.contains(word) || messages.contains(word);
        assert!(!is_ok && words.iter().all(says), "{arguments}: {out}{messages}");
    }

    fn put_numbers(&self, name: &str, count: usize) {
        let line = |n| format!("{{\"n\":{n},\"text\":\"{}\"}}\n", "x".repeat(n % 50));
        self.put(name, String::from_iter((0..count).map(line)));
    }
}
