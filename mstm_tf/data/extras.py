"""Importing the optional libraries, only for the files that need them."""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from mstm_tf.core.errors import MissingOptionError

_EXTRAS = {"pyvista": "vtk", "yt": "amr", "hdf5plugin": "compression", "netCDF4": "netcdf"}
"""The extra that installs each library. The `readers` extra includes them all."""


def import_extra(library: str, source: object) -> ModuleType:
    """Import `library`, which the file `source` needs.

    Raises:
        MissingOptionError: It is not installed. The message has the command that installs it.
    """
    if module := sys.modules.get(library):
        return module
    if not find_spec(library):
        extra = _EXTRAS[library]
        raise MissingOptionError(f"{source}: needs the {extra} extra: pip install '.[{extra}]'")
    return import_module(library)
