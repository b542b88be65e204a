import os
from pathlib import Path

import pytest

from tqnn.io._atomic import write_together


@pytest.mark.parametrize(
    ("owner", "step", "expected"), [(os, "fsync", "old"), (Path, "replace", "new")]
)
def test_an_interruption_leaves_one_whole_set(tmp_path, monkeypatch, owner, step, expected):
    write_together(tmp_path, {"a": "old", "b": "old"})
    real, calls = getattr(owner, step), []

    def interrupt_the_second(*args):
        calls.append(args)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return real(*args)

    monkeypatch.setattr(owner, step, interrupt_the_second)
    with pytest.raises(KeyboardInterrupt):
        write_together(tmp_path, {"a": "new", "b": "new"})
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {"a": expected, "b": expected}
