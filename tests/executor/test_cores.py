import threading
from contextlib import closing

from cryomend.executor.cores import allowed_cores, spread, using_cores


def test_items_run_at_once_and_come_back_in_order():
    meeting = threading.Barrier(3, timeout=20)
    with using_cores(3):
        assert list(spread(lambda item: (meeting.wait(), item)[1], range(6))) == list(range(6))


def test_only_the_thread_that_was_given_cores_may_spread():
    with using_cores(3):
        assert list(spread(lambda _: allowed_cores(), range(2))) == [1, 1]
    assert allowed_cores() == 1


def test_items_that_have_not_begun_are_dropped_when_the_caller_stops():
    begun = []

    def slow(item):
        begun.append(item)
        threading.Event().wait(0.05)

    with closing(spread(slow, range(1000))) as results:
        next(results)
    assert len(begun) < 1000
