"""Filling in a template. Whatever it is given is escaped."""

import base64
from pathlib import Path
from typing import Any

from jaxmed.report import numbers


def page_start(kind: str) -> str:
    """Return the words by which a page of ours is known."""
    return f"<!doctype html>\n<!-- jaxmed {kind} -->"


def save_page(kind: str, file: Path, **content: Any) -> None:
    """Fill in ``templates/<kind>.html`` with ``content``, and write it to ``file``."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxmed.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    body = templates.get_template(f"{kind}.html").render(numbers=numbers, **content)
    file.write_text(f"{page_start(kind)}\n{body}\n", "utf-8", "replace", newline="\n")


def data_uri(image: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
