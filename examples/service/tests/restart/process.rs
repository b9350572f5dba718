//! The service as a child process.

use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

#[derive(Debug, Deserialize)]
pub struct Progress {
    pub phase: String,
    pub epoch: u64,
    pub step: u64,
    pub first_step: u64,
    pub saved_step: u64,
    pub loss: Option<f32>,
}

pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tensorfeed-service"));
    command.kill_on_drop(true);
    command
}

pub fn train(data: &str, snapshot: &str, epochs: u64) -> Command {
    let mut command = command();
    command.args(["train", "--listen", "127.0.0.1:0", "--save-every", "20"]);
    command.args(["--data", data, "--snapshot", snapshot, "--epochs", &epochs.to_string()]);
    command
}

pub struct Service {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
    client: reqwest::Client,
    url: String,
}

impl Service {
    pub async fn start(mut command: Command) -> Result<Self> {
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        let mut output = BufReader::new(child.stdout.take().context("no pipe")?).lines();
        let line = output.next_line().await?.context("the service ended at once")?;
        let url = line.strip_prefix("listening on ").context(line.clone())?.to_owned();
        Ok(Self { child, output, client: reqwest::Client::builder().no_proxy().build()?, url })
    }

    pub async fn text(&self, path: &str) -> Result<String> {
        let response = self.client.get(format!("{}{path}", self.url)).send().await?;
        Ok(response.error_for_status()?.text().await?)
    }

    pub async fn json<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        Ok(serde_json::from_str(&self.text(path).await?)?)
    }

    pub async fn until(&self, reached: impl Fn(&Progress) -> bool) -> Result<Progress> {
        loop {
            let progress = self.json("/progress").await?;
            if reached(&progress) {
                return Ok(progress);
            }
        }
    }

    pub async fn post(&self, path: &str) -> Result<()> {
        self.client.post(format!("{}{path}", self.url)).send().await?.error_for_status()?;
        Ok(())
    }

    pub async fn terminate(&self) -> Result<()> {
        let id = self.child.id().context("the service has ended")?;
        let sent = Command::new("sh").args(["-c", &format!("kill -TERM {id}")]).status().await?;
        ensure!(sent.success(), "cannot send SIGTERM");
        Ok(())
    }

    pub async fn kill(mut self) -> Result<ExitStatus> {
        self.child.start_kill()?;
        Ok(self.child.wait().await?)
    }

    /// Waits for a clean exit, and returns the progress that was printed last.
    pub async fn ended(mut self) -> Result<Progress> {
        let line = self.output.next_line().await?;
        let status = self.child.wait().await?;
        ensure!(status.success(), "the service ended with {status}");
        Ok(serde_json::from_str(&line.context("no last line")?)?)
    }
}
