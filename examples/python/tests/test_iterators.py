"""The iterators, as a Python program meets them."""

import gc
import os
import pickle
import signal
import threading
import time
import traceback
from itertools import islice
from unittest import mock

import numpy as np
import tensorfeed_example as feed
from support import DEADLINE, EXAMPLE, DigitsTest, checksums


class Arrays(DigitsTest):
    def test_an_epoch_has_every_digit_once(self):
        batches = [*feed.digits(self.train), *feed.digits(self.folder / "test-*")]
        images, labels = batches[0]
        self.assertEqual((images.shape, images.dtype), ((32, 64), np.float32))
        self.assertEqual((labels.shape, labels.dtype), ((32,), np.int64))
        rows = np.concatenate([np.column_stack([x * 16, y]) for x, y in batches])
        table = np.loadtxt(EXAMPLE.parent / "data/digits.csv.gz", delimiter=",")
        self.assertEqual(sorted(rows.tolist()), sorted(table.tolist()))

    def test_numpy_has_the_buffer_that_the_pipeline_made(self):
        features, address = next(feed._addressed())
        self.assertEqual(features.ctypes.data, address[0])
        for array in [*next(feed.digits(self.train)), *next(feed.digit_lanes(self.train))[0]]:
            flags = array.flags
            self.assertTrue(flags.c_contiguous and flags.writeable and not flags.owndata)

    def test_errors_are_pythons_own(self):
        with self.assertRaisesRegex(FileNotFoundError, "absent"):
            next(feed.digits(self.folder / "absent-*"))
        with self.assertRaisesRegex(ValueError, '"x" is missing'):
            next(feed.vectors(self.train))


class Waiting(DigitsTest):
    def handle(self, number, handler):
        self.addCleanup(signal.signal, number, signal.signal(number, handler))

    def stalled(self, number):
        """A source that signals this process when it is asked, and is silent until it is let go."""
        first, go = threading.Lock(), threading.Event()
        self.addCleanup(go.set)

        def stall():
            if first.acquire(blocking=False):
                os.kill(os.getpid(), number)
            go.wait()

        return feed.digits(self.serve(stall)), go

    def test_other_threads_run_while_it_waits(self):
        # The server is asked only inside `next`, and cannot answer without the GIL.
        batches = feed.digits(self.serve(lambda: None))
        self.assertEqual(checksums(batches), checksums(feed.digits(self.shard)))

    def test_ctrl_c_ends_the_wait_for_a_stalled_source_and_loses_nothing(self):
        self.handle(signal.SIGINT, signal.default_int_handler)
        batches, go = self.stalled(signal.SIGINT)
        with self.assertRaises(KeyboardInterrupt):
            next(batches)
        go.set()
        self.assertEqual(checksums(batches), checksums(feed.digits(self.shard)))

    def test_ctrl_c_ends_a_loop_that_never_returns_to_python(self):
        self.handle(signal.SIGINT, signal.default_int_handler)
        steps, seen = feed.digit_lanes(self.train), []

        def interrupt():
            while not seen:
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt, daemon=True).start()
        with self.assertRaises(KeyboardInterrupt):
            seen.extend(map(len, steps))

    def test_a_signal_handler_can_save_during_the_wait(self):
        batches, go = self.stalled(signal.SIGTERM)
        states = []
        self.handle(signal.SIGTERM, lambda *_: (states.append(batches.state_dict()), go.set()))
        whole = checksums(batches)
        batches.load_state_dict(*states)
        self.assertEqual(checksums(batches), whole)


class State(DigitsTest):
    def test_a_new_iterator_goes_on_from_any_position(self):
        whole = checksums(feed.digits(self.train, epochs=2))
        for taken in [0, 1, len(whole) // 2 + 3, len(whole)]:
            first, second = feed.digits(self.train, epochs=2), feed.digits(self.train, epochs=2)
            head = checksums(islice(first, taken))
            second.load_state_dict(pickle.loads(pickle.dumps(first.state_dict())))
            self.assertEqual(head + checksums(second), whole)

    def test_a_state_that_does_not_fit_is_refused_and_changes_nothing(self):
        batches = feed.digits(self.train)
        head = checksums(islice(batches, 3))
        others = [feed.digits(self.train, epochs=2), feed.digit_lanes(self.train)]
        for state in [{"checkpoint": b"junk"}, *(other.state_dict() for other in others)]:
            with self.assertRaises(ValueError):
                batches.load_state_dict(state)
        self.assertEqual(head + checksums(batches), checksums(feed.digits(self.train)))

    def test_the_states_of_all_ranks_are_needed(self):
        with mock.patch.dict(os.environ, RANK="0", WORLD_SIZE="2"):
            state = feed.digit_lanes(self.train).state_dict()
        with self.assertRaisesRegex(ValueError, "lane 2 of 4 is missing"):
            feed.merge_states([state])


class Fork(DigitsTest):
    def in_child(self, check):
        if (child := os.fork()) == 0:
            try:
                signal.alarm(DEADLINE)
                check()
                os._exit(0)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)

    def test_an_iterator_that_the_parent_began_says_what_to_do(self):
        for build in [feed.digits, feed.digit_lanes]:
            begun = [build(self.train)]
            next(begun[0])

            def check(begun=begun):
                for call in ["state_dict", "__next__"]:
                    with self.assertRaisesRegex(RuntimeError, "in the child.*spawn.*num_workers=0"):
                        getattr(begun[0], call)()
                begun.clear()
                gc.collect()

            self.in_child(check)
            np.testing.assert_equal(
                list(islice(begun[0], 40)), list(islice(build(self.train), 1, 41))
            )

    def test_the_child_reads_what_it_builds_or_begins(self):
        url, whole = self.serve(lambda: None), checksums(feed.digits(self.shard))
        begun, unread = feed.digits(url), feed.digits(url)
        head = checksums(islice(begun, 1))

        def check():
            self.assertEqual(checksums(feed.digits(url)), whole)
            self.assertEqual(checksums(unread), whole)

        self.in_child(check)
        self.assertEqual(head + checksums(begun), whole)
