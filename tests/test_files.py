import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from modelport import ModelportError
from modelport.core.files import inside, read_text
from modelport.core.publishing import staged


def contents(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_text() for p in folder.rglob("*")}


def write_pair(target, text):
    with staged(target) as path:
        path.write_text(text)
        path.with_name("data").write_text(text)


def test_a_link_may_stay_inside_and_the_folder_may_be_a_link(tmp_path):
    (tmp_path / "real/sub").mkdir(parents=True)
    (tmp_path / "real/weights").touch()
    (tmp_path / "real/sub/link").symlink_to("../weights")
    (tmp_path / "alias").symlink_to("real")
    assert inside(tmp_path / "alias", "sub/link") == (tmp_path / "real/weights").resolve()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../model2/weights", "outside its folder"),
        ("a\0b", "outside its folder"),
        ("absent", "missing"),
        ("loop", "missing"),
        ("x" * 5000, "missing"),
        ("", "not a regular file"),
    ],
    ids=range(6),
)
def test_names_that_lead_to_no_file_inside(tmp_path, name, message):
    for folder in ("model", "model2"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "weights").touch()
    (tmp_path / "model/loop").symlink_to("loop")
    with pytest.raises(ModelportError, match=message):
        inside(tmp_path / "model", name)


def test_text_from_windows_and_text_in_another_encoding(tmp_path):
    (tmp_path / "text").write_bytes(b"\xef\xbb\xbfa\r\nb\rc")
    assert read_text(tmp_path / "text") == "a\nb\nc"
    (tmp_path / "text").write_bytes("café".encode("latin-1"))
    with pytest.raises(ModelportError, match=r"not UTF-8 text \(at byte 3\)"):
        read_text(tmp_path / "text")


def test_folders_are_made_only_for_a_result(tmp_path):
    with pytest.raises(KeyboardInterrupt), staged(tmp_path / "a/b/model") as path:
        path.write_text("half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {}
    with ThreadPoolExecutor() as pool:
        pool.submit(write_pair, tmp_path / "a/model", "new").result()
    assert contents(tmp_path) == {"a": False, "a/model": "new", "a/data": "new"}


@pytest.mark.parametrize("move", range(4))
@pytest.mark.parametrize("fault", ["error", "signal"])
def test_a_fault_between_moves_never_mixes_two_results(tmp_path, monkeypatch, move, fault):
    write_pair(tmp_path / "model", "old")
    replace, moves = Path.replace, iter(range(99))

    def faulty(path, target):
        if next(moves) == move:
            if fault == "error":
                raise OSError("the disk is gone")
            signal.raise_signal(signal.SIGINT)
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", faulty)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(ModelportError if fault == "error" else KeyboardInterrupt):
        write_pair(tmp_path / "model", "new")
    assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler
    assert contents(tmp_path) == dict.fromkeys(
        ("model", "data"), "old" if fault == "error" else "new"
    )


@pytest.mark.parametrize(("make", "kind"), [(os.mkdir, "folder"), (os.mkfifo, "device or pipe")])
def test_only_a_file_is_replaced_by_a_file(tmp_path, make, kind):
    make(tmp_path / "model")
    with pytest.raises(ModelportError, match=f"it is a {kind}"):
        write_pair(tmp_path / "model", "new")
    assert contents(tmp_path) == {"model": False}
