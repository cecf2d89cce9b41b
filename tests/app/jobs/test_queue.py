import threading

from PySide6.QtCore import QThread

from app.jobs.queue import JobKind, JobQueue
from core.utils.errors import CancelledError

KIND = JobKind("Working")


def test_each_job_starts_after_previous_result_is_delivered(qtbot):
    queue = JobQueue()
    results = []
    busy_changes = []
    queue.busy_changed.connect(busy_changes.append)
    for _ in range(5):
        queue.submit(KIND, lambda _: (len(results), QThread.isMainThread()), results.append)
    qtbot.waitUntil(lambda: not queue.is_busy)
    assert results == [(index, False) for index in range(5)]
    assert busy_changes == [True] * 5 + [False]


def test_job_submitted_by_handler_runs_after_pending_jobs(qtbot):
    queue = JobQueue()
    results = []
    queue.submit(KIND, lambda _: None, lambda _: queue.submit(KIND, lambda _: "third", results.append))
    queue.submit(KIND, lambda _: "second", results.append)
    qtbot.waitUntil(lambda: not queue.is_busy)
    assert results == ["second", "third"]


def test_failure_handler_can_discard_pending_jobs_of_one_kind(qtbot):
    queue = JobQueue()
    results = []
    errors = []
    is_cancel_requested = threading.Event()

    def report_progress(progress):
        is_cancel_requested.wait(10)
        progress(0.5, "stage")

    queue.failed.connect(errors.append)
    queue.failed.connect(lambda: queue.discard_pending(KIND))
    queue.submit(KIND, report_progress, results.append)
    queue.submit(KIND, lambda _: "discarded", results.append)
    queue.submit(JobKind(), lambda _: "kept", results.append)
    queue.cancel()
    is_cancel_requested.set()
    qtbot.waitUntil(lambda: not queue.is_busy)
    assert [type(error) for error in errors] == [CancelledError]
    assert results == ["kept"]
