//! GLRMask, in the child process that `benches/glrmask` builds.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::json;
use tokenmask::{TokenId, Vocabulary};

/// A schema that takes longer is left out for both sides.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Glrmask {
    program: PathBuf,
    vocabulary: String,
    running: Option<(Child, Receiver<String>)>,
}

impl Glrmask {
    pub fn build(vocabulary: &Vocabulary) -> Self {
        let package = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/glrmask");
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--release", "--target-dir", "target"]).current_dir(&package);
        assert!(cargo.status().expect("cargo runs").success(), "benches/glrmask doesn't build");
        let texts = (0..vocabulary.len() as TokenId).filter(|&token| !vocabulary.is_special(token));
        let tokens: Vec<_> = texts.map(|token| (token, vocabulary.token_bytes(token))).collect();
        Self {
            program: package.join("target/release/glrmask-peer"),
            vocabulary: json!(tokens).to_string(),
            running: None,
        }
    }

    fn start(&self) -> (Child, Receiver<String>) {
        let mut command = Command::new(&self.program);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("it starts");
        let (sender, answers) = channel();
        let lines = BufReader::new(child.stdout.take().expect("a pipe")).lines();
        std::thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        writeln!(child.stdin.as_ref().expect("a pipe"), "{}", self.vocabulary).expect("it reads");
        answers.recv().expect("it gets ready");
        (child, answers)
    }

    /// The time to compile, and of each step.
    pub fn replay(&mut self, schema: &str, tokens: &[TokenId]) -> Option<(f64, Vec<f64>)> {
        let (mut child, answers) = self.running.take().unwrap_or_else(|| self.start());
        let request = json!([schema, tokens]).to_string();
        writeln!(child.stdin.as_ref()?, "{request}").expect("it reads");
        let Ok(answer) = answers.recv_timeout(PATIENCE) else {
            child.kill().and_then(|()| child.wait()).expect("it ends");
            return None;
        };
        self.running = Some((child, answers));
        serde_json::from_str(&answer).expect("an answer")
    }
}
