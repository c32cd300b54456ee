"""Regenerate docs/reference/api.md and docs/reference/settings.md."""

from pathlib import Path

from tools.docs.api_page import render_api_page
from tools.docs.settings_page import render_settings_page

REFERENCE_DIRECTORY = Path(__file__).parents[2] / "docs/reference"
PAGE_RENDERERS = {"api.md": render_api_page, "settings.md": render_settings_page}


def main() -> None:
    """Write each page of `PAGE_RENDERERS`."""
    for file_name, render_page in PAGE_RENDERERS.items():
        path = REFERENCE_DIRECTORY / file_name
        path.write_text(render_page(), encoding="utf-8")
        print(f"Wrote {path}")


if __name__ == "__main__":
    main()
