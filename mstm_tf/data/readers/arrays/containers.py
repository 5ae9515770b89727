"""One interface to the file formats that hold named arrays."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mstm_tf.data.extras import import_extra
from mstm_tf.data.hdf5_files import open_hdf5, read_array
from mstm_tf.data.limits import MAX_RUN_BYTES, validate_byte_count

NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf")
_PACKING_ATTRIBUTES = ("scale_factor", "add_offset", "_FillValue", "missing_value")
_NETCDF_DIMENSION_MARK = b"This is a netCDF dimension but not a netCDF variable"


class ArrayContainer:
    """Sliceable arrays by key, in which a slash separates groups. A `.npy` file has the key ""."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self._arrays = arrays

    @cached_property
    def keys(self) -> list[str]:
        """The key of every array, numeric or not."""
        return list(self._arrays)

    def get_array(self, key: str) -> Any:
        """Return an object that has a `shape` and a `dtype`, and that `read_array` can slice."""
        return self._arrays[key]

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each numeric array."""
        arrays = ((key, self.get_array(key)) for key in self.keys)
        return {key: array.shape or () for key, array in arrays if array.dtype.kind in "fiub"}

    @cached_property
    def unsupported_keys(self) -> list[str]:
        """The keys of the arrays of text, records, objects or complex numbers."""
        return [key for key in self.keys if key not in self.shapes]

    def get_attributes(self, key: str) -> Mapping[str, Any]:
        """Return the attributes of an array or a group; for the key "", those of the file."""
        return {}

    def get_dimensions(self, key: str) -> tuple[str, ...]:
        """Return the names of an array's axes, if the format has them."""
        return ()

    def get_unit(self, key: str) -> str | None:
        """Return an array's unit, if the format defines where to state it."""
        return None


class _NetcdfContainer(ArrayContainer):
    def __init__(self, groups: Mapping[str, Any]) -> None:
        self._groups = {name.strip("/"): group for name, group in groups.items()}
        super().__init__(
            {
                f"{prefix}/{name}".lstrip("/"): variable
                for prefix, group in self._groups.items()
                for name, variable in group.variables.items()
            }
        )

    def get_attributes(self, key: str) -> Mapping[str, Any]:
        return (self._groups[key] if key in self._groups else self._arrays[key]).attrs

    def get_dimensions(self, key: str) -> tuple[str, ...]:
        return self._arrays[key].dims

    def get_unit(self, key: str) -> str | None:
        return str(self._arrays[key].attrs.get("units", "")).partition(" since ")[0]


class _PackedArray:
    """An HDF5 array with the scale, offset or fill value of the CF conventions."""

    def __init__(self, dataset: h5py.Dataset, packing: dict[str, Any]) -> None:
        self._dataset = dataset
        self._packing = packing
        self.shape = dataset.shape
        self.dtype = dataset.dtype

    def __getitem__(self, index: tuple) -> np.ndarray:
        import xarray

        stored = read_array(self._dataset, index)
        packed = xarray.Dataset({"values": ("item", stored.ravel(), self._packing)})
        return xarray.decode_cf(packed)["values"].to_numpy().reshape(stored.shape)


class _Hdf5Container(ArrayContainer):
    @cached_property
    def keys(self) -> list[str]:
        keys = []

        def collect_key(key: str, item: Any) -> None:
            if isinstance(item, h5py.Dataset) and not key.startswith("#"):
                label = item.attrs.get("NAME") if item.is_scale else None
                if not (isinstance(label, bytes) and label.startswith(_NETCDF_DIMENSION_MARK)):
                    keys.append(key)

        self._arrays.visititems(collect_key)  # type: ignore[attr-defined]
        return keys

    def get_array(self, key: str) -> Any:
        dataset = self._arrays[key]
        names = [name for name in dataset.attrs if name in _PACKING_ATTRIBUTES]
        packing = {name: np.ravel(dataset.attrs[name])[0] for name in names}
        is_packed = any(value == value for value in packing.values())
        return _PackedArray(dataset, packing) if is_packed else dataset

    def get_attributes(self, key: str) -> Mapping[str, Any]:
        return self._arrays[key or "/"].attrs


class _MatlabArray:
    """An array of a MATLAB 7.3 file, which is HDF5 with the axes reversed."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self._dataset = dataset
        is_text = dataset.attrs.get("MATLAB_class") == b"char"
        self.dtype = np.dtype(str) if is_text else dataset.dtype
        self.shape = _squeeze_matlab_shape(dataset.shape[::-1])

    def __getitem__(self, index: tuple) -> np.ndarray:
        if len(self.shape) < 2:
            return read_array(self._dataset).reshape(self.shape)[index]
        return read_array(self._dataset, index[::-1]).T


class _Matlab73Container(_Hdf5Container):
    def get_array(self, key: str) -> Any:
        return _MatlabArray(self._arrays[key])


def _squeeze_matlab_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape of a vector or a scalar, which MATLAB stores as a matrix."""
    return tuple(size for size in shape if size != 1) if len(shape) == 2 else shape


def _flatten_matlab_variables(variables: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    for name, array in variables.items():
        if name.startswith("__") or not isinstance(array, np.ndarray):
            continue
        if array.dtype.names and array.size == 1:
            members = dict(zip(array.dtype.names, array.item()))
            arrays |= _flatten_matlab_variables(members, f"{prefix}{name}/")
        else:
            arrays[prefix + name] = array.reshape(_squeeze_matlab_shape(array.shape))
    return arrays


@lru_cache(maxsize=1)
def _load_archive(path: Path, modification_time: int) -> dict[str, np.ndarray]:
    """Load all arrays. An archive cannot be sliced, so the latest is cached for its other runs."""
    label = f"{path}: unpacking it"
    if path.suffix.lower() == ".mat":
        from scipy.io import loadmat, whosmat

        byte_count = sum(8 * int(np.prod(shape, dtype=float)) for _, shape, _ in whosmat(path))
        validate_byte_count(label, byte_count, MAX_RUN_BYTES, "save it with -v7.3")
        return _flatten_matlab_variables(loadmat(path))
    with np.load(path, allow_pickle=False) as archive:
        byte_count = sum(member.file_size for member in archive.zip.infolist())
        validate_byte_count(label, byte_count, MAX_RUN_BYTES, "use .npy or HDF5")
        return dict(archive)


@contextmanager
def open_container(path: Path) -> Iterator[ArrayContainer]:
    """Open `path` according to its extension; as HDF5 if that is unknown."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        yield ArrayContainer({"": np.load(path, mmap_mode="r", allow_pickle=False)})
    elif suffix == ".npz" or (suffix == ".mat" and not h5py.is_hdf5(path)):
        yield ArrayContainer(_load_archive(path, path.stat().st_mtime_ns))
    elif suffix in NETCDF_SUFFIXES:
        import_extra("netCDF4", path)
        import xarray

        groups = xarray.open_groups(
            path.absolute(),
            engine="netcdf4",
            decode_times=False,
            decode_timedelta=False,
            cache=False,
        )
        try:
            yield _NetcdfContainer(groups)
        finally:
            for group in groups.values():
                group.close()
    else:
        with open_hdf5(path) as hdf5:
            yield (_Matlab73Container if suffix == ".mat" else _Hdf5Container)(hdf5)
