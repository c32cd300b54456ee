"""Renders the OpenAPI schema as HTML. FastAPI's own pages load their scripts from a CDN."""

import json
import re
from typing import Any

import jinja2
from markupsafe import Markup, escape

from kbtext.server import limits


def render_api_page(schema: dict[str, Any]) -> str:
    """Return a page with each operation of the OpenAPI `schema`, and a form that calls it."""
    models = schema["components"]["schemas"]

    def resolve_reference(node: dict[str, Any]) -> dict[str, Any]:
        return node | models[node["$ref"].rpartition("/")[2]] if "$ref" in node else node

    def format_type(node: dict[str, Any]) -> str:
        node = resolve_reference(node)
        if "anyOf" in node:
            return " or ".join(map(format_type, node["anyOf"]))
        if "enum" in node:
            return " or ".join(map(json.dumps, node["enum"]))
        if "items" in node:
            length = f"at most {node['maxItems']:,} " if "maxItems" in node else ""
            return f"array of {length}{format_type(node['items'])}s"
        return node["type"] + (f" up to {node['maximum']:,.0f}" if "maximum" in node else "")

    def list_arguments(operation: dict[str, Any]) -> list[dict[str, Any]]:
        if "requestBody" not in operation:
            return [x["schema"] | x for x in operation.get("parameters", [])]
        model = resolve_reference(operation["requestBody"]["content"]["application/json"]["schema"])
        arguments = [
            node | {"name": name, "required": name in model.get("required", [])}
            for name, node in model["properties"].items()
        ]
        return sorted(arguments, key=lambda argument: not argument["required"])

    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    environment.filters["format_code"] = _format_code
    return environment.get_template("api.html").render(
        schema=schema, limits=limits, format_type=format_type, list_arguments=list_arguments
    )


def _format_code(markdown: str) -> Markup:
    return Markup(re.sub("`(.+?)`", r"<code>\1</code>", escape(markdown)))
