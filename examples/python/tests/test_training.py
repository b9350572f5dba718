"""The two trainers, as real processes. TENSORFEED_TORCHRUN names torchrun if it is not on PATH."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from itertools import islice
from pathlib import Path

import tensorfeed_example as feed
from support import EXAMPLE, DigitsTest, checksums

STEP = re.compile(r"^step (\d+) rank (\d+): (.*)$", re.MULTILINE)
# 127.0.0.1 as /proc/net/tcp shows it.
LOOPBACK = "0100007F"


def ranks_of(launcher):
    status = {path: "" for path in Path("/proc").glob("[0-9]*/status")}
    for path in status:
        with contextlib.suppress(OSError):
            status[path] = path.read_text()
    return [int(path.parent.name) for path in status if f"\nPPid:\t{launcher}\n" in status[path]]


def local_addresses(processes):
    """Where the IP sockets of these processes are bound."""
    sockets = set()
    for path in (path for pid in processes for path in Path(f"/proc/{pid}/fd").iterdir()):
        with contextlib.suppress(FileNotFoundError):
            sockets.add(os.readlink(path))
    tables = Path("/proc/net").glob("[tu][cd]p*")
    rows = (line.split() for table in tables for line in table.read_text().splitlines()[1:])
    return {row[1].split(":")[0] for row in rows if f"socket:[{row[9]}]" in sockets}


class Training(DigitsTest):
    def assert_accurate(self, output):
        self.assertGreaterEqual(
            float(re.findall(r"^accuracy: (.*)", output, re.MULTILINE)[0]), 0.93
        )

    def torchrun(self, ranks, steps):
        # torchrun's TCP store listens on every interface, so the job meets in files instead.
        command = [
            os.environ.get("TENSORFEED_TORCHRUN", "torchrun"),
            f"--nproc-per-node={ranks}",
            "--local-addr=127.0.0.1",
            "--rdzv-backend=c10d",
            "--rdzv-conf=store_type=file",
            EXAMPLE / "train_torch.py",
            self.folder,
            f"--steps={steps}",
            f"--init-method=file://{self.folder}/meeting-of-{ranks}",
        ]
        environment = os.environ | {
            "GLOO_SOCKET_IFNAME": "lo",
            "OMP_NUM_THREADS": "1",
            "TMPDIR": str(self.folder),
            "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        }
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        job = self.enterContext(subprocess.Popen(command, env=environment, **pipes))
        self.addCleanup(job.terminate)
        return job

    def test_keras_fits(self):
        command = [sys.executable, EXAMPLE / "train_keras.py", self.folder]
        environment = os.environ | {"KERAS_HOME": str(self.folder), "TF_CPP_MIN_LOG_LEVEL": "2"}
        self.assert_accurate(subprocess.check_output(command, env=environment, text=True))

    def test_one_rank_goes_on_with_the_batches_of_two_that_were_killed(self):
        job, before = self.torchrun(ranks=2, steps=10**9), ""
        while not re.search("^step 125 rank 0", before, re.MULTILINE):
            line = job.stdout.readline()
            self.assertTrue(line, before)
            before += line
        ranks = ranks_of(job.pid)
        self.assertEqual(len(ranks), 2)
        self.assertEqual(local_addresses([job.pid, *ranks]), {LOOPBACK})
        # Both stop first, so that neither sees the other die.
        for number in [signal.SIGSTOP, signal.SIGKILL]:
            for rank in ranks:
                os.kill(rank, number)
        before += job.stdout.read()
        self.assertNotEqual(job.wait(), 0)
        self.assertIn("SIGKILL", before)
        two = {(int(step), int(rank)): sums.split() for step, rank, sums in STEP.findall(before)}
        reached = max(step for step, _ in two)

        # The same on every run, unless the job has got very far ahead of this reader.
        total = max(600, reached + 50)
        job = self.torchrun(ranks=1, steps=total)
        after = job.stdout.read()
        self.assertEqual(job.wait(), 0, after)
        self.assert_accurate(after)
        one = {int(step): sums.split() for step, _, sums in STEP.findall(after)}

        unbroken = [checksums(step) for step in islice(feed.digit_lanes(self.train), total)]
        resumed = min(one)
        self.assertIn(resumed, range(100, reached + 2, 50))
        self.assertEqual(one, dict(islice(enumerate(unbroken), resumed, None)))
        self.assertLessEqual({(step, rank) for step in range(resumed) for rank in (0, 1)}, set(two))
        for (step, rank), sums in two.items():
            self.assertEqual(sums, unbroken[step][2 * rank : 2 * rank + 2], (step, rank))
