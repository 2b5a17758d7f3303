"""Arguments and flags that several commands share."""

import gc
from pathlib import Path
from typing import Annotated

import typer

import fabricopt

Gap = Annotated[
    float, typer.Option("--gap", metavar="G", help="The relative gap to prove; 0.001 is 0.1%.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Save the result in this folder.")
]
InstanceSource = Annotated[
    str,
    typer.Argument(
        metavar="INSTANCE", help="A YAML or JSON file, or a name from `fabricopt examples`."
    ),
]
SavedDesign = Annotated[
    Path, typer.Argument(metavar="DESIGN.json", help="What `solve --out` saved, or its folder.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a dotted key; the value is YAML. Repeatable."
    ),
]
Prices = Annotated[
    list[Path] | None,
    typer.Option(
        "--prices",
        metavar="SHEET",
        help="Your prices, as CSV or xlsx. A later sheet wins.",
    ),
]


def load_instance(
    source: str, settings: list[str] | None, prices: list[Path] | None
) -> "fabricopt.Instance":
    instance = fabricopt.load(source, overrides=overrides_of(settings), prices=prices)
    gc.freeze()  # the modules stay to the end, so no collection need walk through them
    return instance


def overrides_of(settings: list[str] | None) -> dict[str, object]:
    from fabricopt.instance.loading import parse_setting

    overrides: dict[str, object] = {}
    for key, value in map(parse_setting, settings or []):
        overrides.pop(key, None)  # a repeated key takes effect in its last place
        overrides[key] = value
    return overrides
