"""Installs the top-level data directories inside the package.

pyproject.toml cannot combine package discovery with such a mapping, and a symbolic link does not
survive a ZIP archive or a default checkout on Windows.
"""

from setuptools import find_namespace_packages, setup

DATA_DIRECTORIES = {"kbtext.configs": "configs", "kbtext.corpora": "corpora"}

setup(
    packages=[*find_namespace_packages(include=["kbtext*"]), *DATA_DIRECTORIES],
    package_dir=DATA_DIRECTORIES,
)
