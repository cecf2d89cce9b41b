from app import self_test

SLOW_CHECKS = ("segmentation", "training", "project_file", "rendering", "exports", "batch", "window", "readers")


def test_self_test_reports_failed_check_and_runs_remaining_checks(run_command, monkeypatch):
    for name in SLOW_CHECKS:
        monkeypatch.setattr(self_test._CheckSuite, f"check_{name}", lambda _: "skipped")
    monkeypatch.setattr(self_test, "read_stack", lambda path: 1 / 0)
    result = run_command("self-test")
    assert result.status == 1
    assert result.stdout.count("\nok") == 9
    assert result.stdout.count("FAILED") == 1
    assert "compressed TIFF" in result.stderr
