import gzip
import os

import pytest

from instances import InputError, files


@pytest.mark.parametrize("name", ["note.txt", "note.txt.GZ"])
def test_text_comes_back(tmp_path, name):
    files.write_text(tmp_path / name, "é\n")
    assert files.read_text(tmp_path / name) == "é\n"
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    path = tmp_path / "kept.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), files.replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_writing_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.touch(mode=0o600)
    link.symlink_to(real)
    files.write_text(link, "new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o600)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("", "it is a folder"), ("absent/x", "does not exist"), ("pipe", "not an ordinary file"), ("x" * 300, "too long")],
)
def test_bad_output_paths_are_caught_early_and_late(tmp_path, name, cause):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match=cause):
        files.require_writable(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        files.write_text(tmp_path / name, "text")
    assert [path.is_fifo() for path in tmp_path.iterdir()] == [True]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.gz", gzip.compress(b"[1, 2, 3]", mtime=0)[:-6], "cannot read"),
        ("plain.gz", b"[1]", "Not a gzipped file"),
        ("deep.json", b"[" * 100_000, "not valid JSON"),
        ("latin.json", b'"\xe9"', "not valid JSON"),
    ],
)
def test_damaged_files_name_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        files.read_json(tmp_path / name)


def test_missing_files_and_other_encodings(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        files.read_text(tmp_path / "absent")
    (tmp_path / "latin").write_bytes(b"a\nb\xe9")
    with pytest.raises(InputError, match="line 2: not UTF-8"):
        files.read_text(tmp_path / "latin")
