"""Every table, for whatever needs the whole schema."""

from importlib import import_module
from pkgutil import iter_modules

from sqlalchemy import MetaData

from monitor import store
from monitor.store.schema import metadata


def whole_schema() -> MetaData:
    for module in iter_modules(store.__path__):
        if module.name.endswith(("_table", "_tables")):
            import_module(f"{store.__name__}.{module.name}")
    return metadata
