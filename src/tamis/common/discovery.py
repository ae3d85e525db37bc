"""Find the objects that a package's modules define, so that a new one needs only a new file."""

import pkgutil
from importlib import import_module
from types import ModuleType
from typing import TypeVar

Kind = TypeVar("Kind")

# The decorators `@measure` and `@metric` of `tamis.api` set this attribute on a user's function.
MARK = "__tamis__"


def defined_in(package: ModuleType, kind: type[Kind]) -> list[Kind]:
    """Import each module of a package, and return its top-level instances of `kind`.

    An instance that several modules have is listed once.
    """
    instances: list[Kind] = []
    for entry in pkgutil.iter_modules(package.__path__):
        module = import_module(f"{package.__name__}.{entry.name}")
        instances += [value for value in vars(module).values() if isinstance(value, kind)]
    return list(dict.fromkeys(instances))
