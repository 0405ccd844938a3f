"""The HTML templates. They escape every value, so a visitor's text stays text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("lesion_demo"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
# Compiled now, so that the first visitor does not wait for it.
_COMPILED = {name: _TEMPLATES.get_template(name) for name in _TEMPLATES.list_templates(["html"])}


def render(template: str, **values: object) -> str:
    return _COMPILED[f"{template}.html"].render(values)
