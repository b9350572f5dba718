use std::{path::Path, process::Command};

use crate::{example, output, write_numbers};

/// Runs steps `first..end` under `mpirun` on loopback, and returns the global steps.
fn launch(settings: &[&str], folder: &Path, ranks: usize, first: u64, end: u64) -> Vec<Vec<i64>> {
    // Open MPI refuses loopback where there is another interface, so it gets a network with none.
    let mut mpirun = Command::new("unshare");
    mpirun.args([
        "--net",
        "--map-root-user",
        "sh",
        "-c",
        r#"ip link set lo up && exec mpirun "$@""#,
        "sh",
    ]);
    mpirun.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]);
    mpirun.args(["--host", &format!("localhost:{ranks}"), "--prtemca", "prte_if_include", "lo"]);
    mpirun.args(["-n", &ranks.to_string()]).arg(example("distributed"));
    output(mpirun.arg(folder).args([first, end].map(|step| step.to_string())).args(settings));
    let parts: Vec<Vec<Vec<i64>>> = (0..ranks)
        .map(|rank| std::fs::read(folder.join(format!("steps-{first}-rank-{rank}.json"))).unwrap())
        .map(|json| serde_json::from_slice(&json).unwrap())
        .collect();
    (0..parts[0].len())
        .map(|step| parts.iter().flat_map(|part| part[step].clone()).collect())
        .collect()
}

#[tokio::test]
#[ignore = "needs Linux, and Open MPI's mpirun"]
async fn a_job_saved_on_four_ranks_and_finished_on_two_has_the_same_global_steps() {
    let [data, unbroken, broken] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let pattern = write_numbers(data.path().to_str().unwrap(), 0..6_400, 0).await;
    let settings = ["16", "1", &pattern];
    let expected = launch(&settings, unbroken.path(), 4, 0, 1000);
    let mut numbers = expected.concat();
    numbers.sort();
    assert_eq!((expected.len(), numbers), (50, Vec::from_iter(0..6_400)));

    let mut steps = launch(&settings, broken.path(), 4, 0, 17);
    steps.extend(launch(&settings, broken.path(), 2, 17, 1000));
    assert_eq!(steps, expected);
}

#[tokio::test]
#[ignore = "needs Linux, and Open MPI's mpirun"]
async fn a_job_goes_on_with_two_of_four_ranks_new_weights_and_another_batch_size() {
    let [web, books, job] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let web = write_numbers(web.path().to_str().unwrap(), 0..32_000, 0).await;
    let books = write_numbers(books.path().to_str().unwrap(), 32_000..64_000, 0).await;
    let before = launch(&["16", "9", &web, "1", &books], job.path(), 4, 0, 40);
    let after = launch(&["24", "1", &web, "3", &books], job.path(), 2, 40, 1000);

    assert_eq!((before[39].len(), after[0].len()), (8 * 16, 8 * 24));
    for (steps, weight) in [(&before[..], 0.1), (&after[50..100], 0.75)] {
        let numbers = steps.concat();
        let share = numbers.iter().filter(|&&n| n >= 32_000).count() as f64 / numbers.len() as f64;
        assert!((share - weight).abs() < 0.02, "{share} for a weight of {weight}");
    }
    let mut numbers = [before, after].concat().concat();
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(0..64_000));
}
