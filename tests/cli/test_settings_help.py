import re
import sys

import pytest

from kbtext import train
from kbtext.cli.settings_help import format_setting_help, format_settings_table
from kbtext.config import SETTING_GROUPS


def test_format_settings_table_has_section_for_each_group():
    _, *parts = re.split(r"^## (.*)$", format_settings_table(), flags=re.MULTILINE)
    sections = [
        (title, re.findall(r"^\| `(\w+)` \|[^|]+\|[^|]+\|$", table, re.MULTILINE))
        for title, table in zip(parts[::2], parts[1::2], strict=True)
    ]
    assert sections == list(SETTING_GROUPS.items())


def test_format_setting_help_lists_scorer_defaults():
    help_text = format_setting_help("slices", include_plugins=False)
    assert help_text.endswith("Default: 4; 16 with scorer single-layer.")


def test_help_lists_installed_plugins_without_importing_them(tmp_path, monkeypatch, capsys):
    (distribution := tmp_path / "example_plugin-1.0.dist-info").mkdir()
    (distribution / "METADATA").write_text("Name: example-plugin\nVersion: 1.0\n")
    (distribution / "entry_points.txt").write_text(
        "[kbtext.scorers]\nplugin_scorer = example_plugin:Scorer\n"
        "[kbtext.losses]\nplugin_loss = example_plugin:compute_loss\n"
    )
    (tmp_path / "example_plugin.py").write_text("Scorer = compute_loss = None\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SystemExit):
        train.main(["--help"])
    help_text = capsys.readouterr().out
    for name in ("plugin_scorer", "plugin_loss"):
        assert name in help_text
        assert name not in format_settings_table()
    assert "example_plugin" not in sys.modules
