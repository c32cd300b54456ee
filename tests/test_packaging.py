import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
DIRECTORIES = {"kbtext": "kbtext", "configs": "kbtext/configs", "corpora": "kbtext/corpora"}


def test_wheel_contains_every_source_and_data_file(tmp_path):
    source, expected = tmp_path / "source", set()
    for name, installed_name in DIRECTORIES.items():
        ignore = shutil.ignore_patterns("__pycache__", ".*")
        directory = shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=ignore)
        paths = list(directory.rglob("*"))
        assert not any(path.is_symlink() for path in paths), "a ZIP archive would lose the link"
        files = (path.relative_to(directory) for path in paths if path.is_file())
        expected |= {f"{installed_name}/{file.as_posix()}" for file in files}
    for name in ("README.md", "pyproject.toml", "requirements.txt", "setup.py"):
        shutil.copy(ROOT / name, source)

    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(tmp_path / "site")

    load = "from kbtext.utils.resources import CORPORA_DIRECTORY; print(CORPORA_DIRECTORY)"
    output = subprocess.check_output([sys.executable, "-c", load], cwd=tmp_path / "site", text=True)
    assert Path(output.strip()).samefile(tmp_path / "site/kbtext/corpora")
