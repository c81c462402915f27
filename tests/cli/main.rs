//! The `tokenmask` command, run as a user runs it.

#[cfg(feature = "llama")]
mod batch;
mod diff;
#[cfg(feature = "llama")]
mod eval;
mod files;
#[cfg(feature = "llama")]
mod generate;
mod grammar_tools;
#[cfg(feature = "hub")]
mod hub;
mod matching;
#[path = "../support/mod.rs"]
mod support;
mod tools;

use std::io::Write;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A folder to run commands in.
struct Folder(TempDir);

#[derive(Debug, PartialEq)]
struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.0.path().join(name), contents).unwrap();
        self
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tokenmask"));
        command.args(args).current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn start(&self, args: &[&str]) -> Child {
        self.command(args).spawn().unwrap()
    }

    fn run(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Outcome {
        let mut child = self.start(args);
        // A command that fails early doesn't read its input.
        let _ = child.stdin.take().unwrap().write_all(stdin.as_ref());
        Outcome::of(child)
    }
}

impl Outcome {
    fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:?}");
        self
    }

    /// Bad input: status 2, no results, and a message with these words.
    #[track_caller]
    fn expect_refusal(self, words: &str) {
        assert!(self.stdout.is_empty() && self.stderr.contains(words), "no {words:?} in {self:?}");
        self.expect(2);
    }

    fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
