"""Find the objects that a package's modules define, so that adding one takes one file."""

import pkgutil
from importlib import import_module
from types import ModuleType
from typing import TypeVar

Kind = TypeVar("Kind")

# The attribute by which `tamis.api` marks a function in a plug-in.
MARK = "__tamis__"


def defined_in(package: ModuleType, kind: type[Kind]) -> list[Kind]:
    names = (found.name for found in pkgutil.iter_modules(package.__path__))
    modules = (import_module(f"{package.__name__}.{name}") for name in names)
    values = (value for module in modules for value in vars(module).values())
    return list(dict.fromkeys(value for value in values if isinstance(value, kind)))
