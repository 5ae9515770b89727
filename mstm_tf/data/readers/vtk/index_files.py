"""Parsing the files that refer to other files: `.pvd`, `.series`, parallel headers and XDMF."""

import json
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from mstm_tf.core.files import read_text

SERIES_SUFFIXES = (".pvd", ".series")
STRUCTURED_PARTITION_SUFFIXES = (".pvti", ".pvtr")
XDMF_SUFFIXES = (".xdmf", ".xmf")
_XML_INDEX_SUFFIXES = (*STRUCTURED_PARTITION_SUFFIXES, ".pvts", ".pvtu", ".pvtp", ".vtm", ".vthb")
SUFFIXES = (*SERIES_SUFFIXES, *_XML_INDEX_SUFFIXES)


class IndexEntry(NamedTuple):
    """One frame of a series: its time with the digits as printed, and a file for each part."""

    time: Decimal
    paths: list[Path]


def read_series_index(path: Path) -> list[IndexEntry]:
    """Return the frames that a `.pvd` or `.series` file lists, in its order."""
    if path.suffix.lower() == ".series":
        listed = json.loads(read_text(path), parse_float=Decimal)["files"]
        return [
            IndexEntry(Decimal(e["time"]), [_resolve_reference(path, e["name"])]) for e in listed
        ]
    paths_by_frame = defaultdict(list)
    repeat_counts: Counter[tuple] = Counter()
    for element in ElementTree.parse(path).iter("DataSet"):
        time = Decimal(element.get("timestep", "0"))
        part = (time, *(element.get(key) for key in ("part", "group", "name")))
        repeat_counts[part] += 1
        paths_by_frame[time, repeat_counts[part]].append(
            _resolve_reference(path, element.attrib["file"])
        )
    return [IndexEntry(time, paths) for (time, _), paths in paths_by_frame.items()]


def list_references(path: Path) -> list[Path]:
    """Return the partitions, blocks, HDF5 or included files that `path` refers to, if any."""
    suffix = path.suffix.lower()
    if suffix in _XML_INDEX_SUFFIXES:
        names = [e.get("Source") or e.get("file") for e in ElementTree.parse(path).iter()]
    elif suffix in XDMF_SUFFIXES:
        tree = ElementTree.parse(path)
        items = tree.iter("DataItem")
        names = [
            (e.text or "").rpartition(":")[0].strip() for e in items if e.get("Format") == "HDF"
        ]
        names += [element.get("href") for element in tree.iterfind(".//{*}include")]
    else:
        return []
    return [_resolve_reference(path, name) for name in dict.fromkeys(names) if name]


def _resolve_reference(index: Path, reference: str) -> Path:
    # An index that was written on Windows has backslashes.
    return index.parent / reference.replace("\\", "/")
