import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from smc_localization.base.errors import InputError
from smc_localization.base.files import read_text, write_atomically


def test_a_byte_order_mark_and_crlf_make_no_difference(tmp_path):
    (tmp_path / "notes").write_bytes("\ufeffå\r\nb\r\n".encode())
    assert read_text(tmp_path / "notes", "the notes", 99) == "å\nb\n"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing", "No such file"),
        (".", "Is a directory"),
        ("wide", "line 1 is not UTF-8"),
        ("latin", "line 2 is not UTF-8"),
        ("long", "over 9,999 bytes"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, name, cause):
    (tmp_path / "wide").write_text("text", encoding="utf-16")
    (tmp_path / "latin").write_text("a: 1\n# Höhe", encoding="latin-1")
    (tmp_path / "long").write_text("a" * 10_000)
    with pytest.raises(InputError, match=f"cannot read the notes {tmp_path}.*{cause}"):
        read_text(tmp_path / name, "the notes", 9999)


@pytest.mark.parametrize("name", ["map.json", "m" * 250], ids=["short", "long"])
def test_writing_makes_folders_replaces_and_leaves_nothing_else(tmp_path, name):
    path = tmp_path / "new" / "folder" / name
    write_atomically(path, "old and long")
    write_atomically(path, "né")
    assert path.read_bytes() == "né".encode()
    assert list(path.parent.iterdir()) == [path]


def test_a_reader_never_sees_half_a_file(tmp_path):
    path, texts = tmp_path / "map", ["a" * 200_000, "b" * 300_000]
    write_atomically(path, texts[0])
    with ThreadPoolExecutor(2) as pool:
        writes = [pool.submit(write_atomically, path, text) for text in texts * 15]
        seen = {path.read_text()}
        while not all(write.done() for write in writes):
            seen.add(path.read_text())
    assert not any(write.exception() for write in writes)
    assert seen <= set(texts)


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(28, "No space left on device"), InputError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch, fault, raised):
    def fail(_):
        raise fault

    path = tmp_path / "map"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        write_atomically(path, "new")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("file/map", "cannot create the folder"),
        ("folder", "cannot write .*Is a directory"),
        ("m" * 300, "cannot write .*too long"),
    ],
    ids=["below a file", "a folder", "too long"],
)
def test_an_unwritable_path_is_named_with_the_cause(tmp_path, name, message):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    with pytest.raises(InputError, match=message):
        write_atomically(tmp_path / name, "text")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "folder"]
