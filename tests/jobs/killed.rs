use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use crate::{example, output, write_numbers};

#[tokio::test]
#[ignore = "needs MinIO: run under .ci/servers"]
async fn a_job_that_is_killed_while_it_reads_a_bucket_loses_and_repeats_nothing() {
    let bucket = std::env::var("TENSORFEED_TEST_S3").expect("TENSORFEED_TEST_S3");
    let pattern = write_numbers(&format!("{bucket}/killed"), 0..64_000, 400).await;
    let folder = tempfile::tempdir().unwrap();
    let job = |state: &str| {
        let mut command = Command::new(example("resume"));
        command.arg(&pattern).arg(folder.path().join(state));
        command
    };
    let unbroken = output(&mut job("unbroken.json"));

    // An epoch has 250 steps, so the kills fall inside epochs and around their ends.
    for steps in [3, 120, 126, 1, 260] {
        let mut child = job("killed.json").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        for line in lines.by_ref().take(steps) {
            assert!(unbroken.contains(&(line.unwrap() + "\n")));
        }
        child.kill().unwrap();
        assert!(!child.wait().unwrap().success(), "it had finished before the kill");
    }
    let rest = output(&mut job("killed.json"));
    assert!(unbroken.ends_with(&rest) && rest.lines().count() <= 750 - 510 + 1);
    assert!(rest.contains("finished: Model { steps: 750,"));
}
