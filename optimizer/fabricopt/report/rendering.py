"""The Jinja environment that every page shares."""

from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from fabricopt import text
from fabricopt.design import Design
from fabricopt.design.answer import UNJOINED
from fabricopt.fleet.range_text import HOLDS, between
from fabricopt.instance.key_titles import key_title
from fabricopt.report.basis import Basis


def render(template: str, design: Design, **context: object) -> str:
    """A page about a design ends with what that design rests on."""
    return render_page(template, design=design, basis=Basis(design), **context)


def render_page(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fabricopt.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    environment.globals.update(version=version("fabricopt"), unjoined=UNJOINED, holds=HOLDS)
    environment.filters.update(
        between=between,
        counted=text.count,
        key_title=key_title,
        link_speed=text.link_speed,
        signed_usd=text.signed_usd,
        number=text.number,
        percent=text.percent,
        capitalized=text.capitalized,
        unit_price=text.unit_price,
        usd=text.usd,
        usd_short=text.usd_short,
        whole="{:,}".format,
    )
    return environment


def _shown(value: object) -> object:
    """Round floats, which in a template are coordinates, and show None as nothing."""
    if isinstance(value, float):
        return f"{round(value, 2):.12g}"
    return "" if value is None else value
