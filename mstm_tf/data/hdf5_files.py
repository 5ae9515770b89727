"""Opening HDF5 files, and converting their strings."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mstm_tf.core.errors import InputError
from mstm_tf.core.locking import LOCKING_UNSUPPORTED_ERRNOS
from mstm_tf.data.extras import import_extra

HDF5_SUFFIXES = (".hdf5", ".h5", ".hdf", ".he5")


def open_hdf5(path: Path) -> h5py.File:
    """Open an HDF5 file for reading, also on a file system that has no locks.

    Raises:
        InputError: Another program has the file open for writing. Its frames may be incomplete,
            and those that are not yet flushed would be read as zeros.
        OSError: The file is missing or corrupt.
    """
    try:
        return h5py.File(path)
    except OSError as error:
        if error.errno in LOCKING_UNSUPPORTED_ERRNOS:
            return h5py.File(path, locking=False)
        if isinstance(error, BlockingIOError) or "already open for write" in str(error):
            raise InputError(
                f"{path}: is still open for writing; wait until the program that writes it has "
                "finished, or run `h5clear -s` on it if that program crashed"
            ) from error
        raise


def read_array(array: Any, index: tuple = ()) -> np.ndarray:
    """Return `array[index]`, after loading the compression filters if an HDF5 array needs them.

    Raises:
        MissingOptionError: The library of the filters is not installed.
    """
    try:
        return np.asarray(array[index])
    except OSError:
        if not isinstance(array, h5py.Dataset):
            raise
        properties = array.id.get_create_plist()
        filter_ids = [properties.get_filter(i)[0] for i in range(properties.get_nfilters())]
        if all(map(h5py.h5z.filter_avail, filter_ids)):
            raise
    import_extra("hdf5plugin", array.file.filename)
    return np.asarray(array[index])


def decode_string(value: str | bytes) -> str:
    """Return a string attribute, which HDF5 stores as either text or bytes."""
    return value.decode() if isinstance(value, bytes) else str(value)


def encode_strings(strings: Iterable[str]) -> np.ndarray:
    """Return `strings` as an array that HDF5 can store, even if it is empty."""
    return np.array(list(strings), h5py.string_dtype())
