"""The bundled data, which is at the top level of a source tree and inside an installed package."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_IS_INSTALLED = (_PACKAGE_DIRECTORY / "configs").is_dir()
_RESOURCE_ROOT = _PACKAGE_DIRECTORY if _IS_INSTALLED else _PACKAGE_DIRECTORY.parent

CONFIG_DIRECTORY = _RESOURCE_ROOT / "configs"
CORPORA_DIRECTORY = _RESOURCE_ROOT / "corpora"
