"""Fills an HTML template with its style, its script and the data that the script draws."""

import json
from pathlib import Path
from typing import Any


def render_template(directory: Path, data: dict[str, Any]) -> str:
    """Combine page.html, page.css and page.js of `directory` with the shared style and `data`."""
    html, style, script = ((directory / f"page.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js"))
    shared_style = Path(__file__).with_name("shared.css").read_text("utf-8")
    # Escape "<", so that a file name cannot close the script element that holds the data.
    data_text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return html.format(style=shared_style + style, script=script, data=data_text)
