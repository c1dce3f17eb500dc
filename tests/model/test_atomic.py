from pathlib import Path

import pytest

from keyphrase.model.atomic import remove_temporary_directories, write_atomically


def write_directory(path, text):
    with write_atomically(path) as temporary_path:
        temporary_path.mkdir()
        (temporary_path / "file").write_text(text)


def test_a_directory_is_replaced_and_no_temporary_file_remains(tmp_path):
    for text in ("old", "new"):
        write_directory(tmp_path / "bundle", text)
    assert [path.read_text() for path in tmp_path.rglob("file")] == ["new"]
    assert list(tmp_path.iterdir()) == [tmp_path / "bundle"]


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failure_between_the_renames_keeps_the_old_directory(tmp_path, monkeypatch, failure):
    write_directory(tmp_path / "bundle", "old")
    rename, contents_after_kill = Path.rename, []

    def fail_on_new_directory(source, target):
        if source.parent.name != "new":
            return rename(source, target)
        remove_temporary_directories(tmp_path)
        contents_after_kill.extend(path.read_text() for path in tmp_path.rglob("file"))
        raise failure

    monkeypatch.setattr(Path, "rename", fail_on_new_directory)
    with pytest.raises(failure):
        write_directory(tmp_path / "bundle", "new")
    assert contents_after_kill == ["old"]
    assert (tmp_path / "bundle" / "file").read_text() == "old"
    assert list(tmp_path.iterdir()) == [tmp_path / "bundle"]
