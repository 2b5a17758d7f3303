"""The model that a measured row names, usually by its Hugging Face id."""

import os
import re
import time
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from fabricopt.calibration.records import Record, Refusal
from fabricopt.checkpoints.lookup import catalog_llm, read_llm
from fabricopt.errors import InputError
from fabricopt_models.llm import Llm

# What a checkpoint's name adds to its model's: a tuning, a precision, a date.
_SUFFIX = re.compile(
    r"(-(instruct|chat|thinking|base|hf|preview|terminus|bf16|fp8|(nv|mx)?fp4|kv|dynamic|block"
    r"|v0\.\d|\d{4}))+(-v\d)?$"
)
# Models with the layers of a catalog model. Llama 2 differs in its smaller vocabulary.
_SAME_LAYERS = {
    "deepseek-r1": "deepseek-v3",
    "deepseek-v3.1": "deepseek-v3",
    "deepseek-r1-distill-llama-70b": "llama-3.1-70b",
    "deepseek-r1-distill-llama-8b": "llama-3.1-8b",
    "llama-2-70b": "llama-3.1-70b",
    "llama-3-70b": "llama-3.1-70b",
    "llama-3.3-70b": "llama-3.1-70b",
    "llama-3-8b": "llama-3.1-8b",
}


def llm_named(record: Record) -> Llm:
    """A catalog model, a Hugging Face id, or the path of a config, relative to the file of rows."""
    if record.llm:
        return record.llm
    if not record.has("model"):
        raise record.missing("model", "llama-3.1-70b")
    name, directory = record.text("model"), record.directory
    path = directory / os.path.expanduser(name)
    # A checkpoint on disk is preferred to the catalog model that its folder is named after.
    config = next(filter(os.path.isfile, (path / "config.json", path)), None)
    if not config and (llm := from_catalog(name)):
        return llm
    # Many rows name one model. A file is read again when it changes, and the hub each minute.
    found = _read(name, directory, config.stat().st_mtime_ns if config else time.time() // 60)
    if isinstance(found, str):
        raise Refusal(found)
    return found


def from_catalog(name: str) -> Llm | None:
    """The very checkpoint if the catalog has it, and otherwise the model that it came from."""
    folder = PureWindowsPath(name).name.casefold()
    short = _SUFFIX.sub("", folder).removeprefix("meta-")
    return catalog_llm(name) or catalog_llm(folder) or catalog_llm(_SAME_LAYERS.get(short, short))


@lru_cache(maxsize=64)
def _read(name: str, directory: Path, version: float) -> Llm | str:
    try:
        return read_llm(name, directory)
    except InputError as error:
        return str(error)
