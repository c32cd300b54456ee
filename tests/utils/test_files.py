import pytest

from kbtext.utils.files import create_temporary_directory, write_atomically


def test_write_atomically_replaces_file_on_exit(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    default_mode = path.stat().st_mode
    with write_atomically(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new"
    assert path.stat().st_mode == default_mode
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("error_type", [OSError, KeyboardInterrupt])
def test_write_atomically_keeps_old_file_on_error(tmp_path, error_type):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    with pytest.raises(error_type), write_atomically(path) as file:
        file.write(b"partial")
        raise error_type
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_write_atomically_deletes_abandoned_file_but_not_one_in_use(tmp_path):
    (tmp_path / ".a[1].0123abcd.tmp").write_bytes(b"half")
    with write_atomically(tmp_path / "a[1]") as first:
        first.write(b"first")
        first.close()
        with write_atomically(tmp_path / "a[1]") as second:
            second.write(b"second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]


def test_create_temporary_directory_keeps_one_in_use(tmp_path):
    with create_temporary_directory(tmp_path) as first, create_temporary_directory(tmp_path):
        assert first.exists()
    assert not list(tmp_path.iterdir())
