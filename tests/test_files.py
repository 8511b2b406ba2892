import os

import pytest

import trimtab as tt
from trimtab import files


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    path = files.write(tmp_path / "a.txt", "old")

    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        files.write(path, "new")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_bad_files_get_the_cause(tmp_path):
    with pytest.raises(tt.Error, match="No such file"):
        files.read_text(tmp_path / "absent", 100)
    path = files.write(tmp_path / "a", b"\xb0C")
    with pytest.raises(tt.Error, match="Save it as UTF-8"):
        files.read_text(path, 100)
    with pytest.raises(tt.Error, match="limit"):
        files.read_text(path, 1)
    with pytest.raises(tt.Error, match="--force"):
        files.refuse_existing(path, force=False)
