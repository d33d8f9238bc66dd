"""Progress output during steps that report nothing themselves."""

import time

from banditfit.support import progress


def test_a_timer_appears_during_a_long_step(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0.01)
    monkeypatch.setattr(progress, "_REFRESH_SECONDS", 0.01)
    output = ""
    deadline = time.monotonic() + 30
    with progress.enable_progress(), progress.create_progress_bar("Compiling"):
        while "Compiling: 00:" not in output and time.monotonic() < deadline:
            time.sleep(0.01)
            output += capsys.readouterr().err
    assert "Compiling: 00:" in output
