"""Model files: a zip of a JSON manifest and NumPy arrays. Opening one runs none of its content."""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.format import read_array

from curecast import __version__, storable
from curecast.errors import InputError
from curecast.model import format_1
from curecast.model.protocol import METHODS, method_class
from curecast.notes import Note
from curecast.register.register import Register

FORMAT = "curecast-model"
FORMAT_VERSION = 2
MANIFEST = "manifest.json"
MAX_BYTES = 2**30
MAX_MANIFEST_BYTES = 2**26
_TABLES = ("batches", "specimens")
_DESCRIPTION = ("materials", "covariates", "factors", "mapping", "units")


@cache
def revision() -> str:
    """A digest of the code and constants that give a fitted state its meaning."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for package in ("gp", "model", "published", "register"):
        for file in sorted((root / package).rglob("*"), key=Path.as_posix):
            if file.suffix in (".py", ".toml", ".csv"):
                digest.update(file.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:16]


def pack(register: Register, settings: dict[str, Any], fitted: dict[str, Any]) -> bytes:
    """A model file. The same model always gives the same bytes.

    `register` and `settings`, the keywords of `fit`, are enough to fit again. The storable objects
    in `fitted` save doing so, until the revision changes.
    """
    arrays: dict[str, np.ndarray] = {}
    described = {name: getattr(register, name) for name in _DESCRIPTION}
    described |= {name: _to_columns(getattr(register, name)) for name in _TABLES}
    manifest = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "written_by": f"curecast {__version__}",
        "method": settings["method"],
        "target": settings["target"],
        "settings": storable.flatten(settings, arrays),
        "register": storable.flatten(described, arrays),
        "revision": revision(),
        "content": storable.flatten(fitted, arrays),
        "arrays": list(arrays),
    }
    members = {}
    for key, array in arrays.items():
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"{key}.npy"] = buffer.getvalue()
    manifest["sha256"] = _digest(manifest, members.values())
    members = {MANIFEST: json.dumps(manifest).encode("utf-8"), **members}
    _check_size("This", {name: len(data) for name, data in members.items()})
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return packed.getvalue()


def load(path: str | os.PathLike[str]) -> tuple[Register | None, dict[str, Any], Any]:
    """What `pack` was given. Format 1 has no register, and another revision no fitted state."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _unpack(archive, path)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot open the model {path}: {error.strerror}.") from error
    except (InputError, ImportError):
        raise
    except Exception as error:  # Unexpected content can make zipfile, NumPy or a class raise any.
        problem = "{path} is damaged, or is not a curecast model."
        raise InputError(Note(problem, path=str(path), remedy="Fit it again.")) from error


def _unpack(archive: zipfile.ZipFile, path: str | os.PathLike[str]) -> Any:
    _check_size(path, {member.filename: member.file_size for member in archive.infolist()})
    manifest = json.loads(_member(archive, MANIFEST))
    if manifest["format"] != FORMAT:
        raise ValueError("another program's manifest")
    if manifest["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} was saved by a newer curecast, in model format {manifest['version']}; "
            f"this one reads up to {FORMAT_VERSION}. Upgrade curecast, or fit the model again."
        )
    members = {key: _member(archive, f"{key}.npy") for key in dict.fromkeys(manifest["arrays"])}
    if manifest.pop("sha256") != _digest(manifest, members.values()):
        raise ValueError("the checksum differs")
    named = {"method": manifest["method"], "target": manifest["target"]}
    if named["method"] not in METHODS:
        raise InputError(f"{path} holds a method that this curecast lacks. Upgrade curecast.")
    method_class(named["method"])  # Importing its module is what allows its classes to be rebuilt.
    arrays = {key: read_array(io.BytesIO(npy), allow_pickle=False) for key, npy in members.items()}
    if manifest["version"] == 1:
        return None, named, storable.rebuild(manifest["content"], arrays, format_1.CLASSES)
    settings, parts = (storable.rebuild(manifest[k], arrays, {}) for k in ("settings", "register"))
    parts |= {name: _from_columns(parts[name]) for name in _TABLES}
    current = manifest["revision"] == revision()
    fitted = storable.rebuild(manifest["content"], arrays, {}) if current else None
    return Register(**parts), settings | named, fitted


def _to_columns(table: pd.DataFrame) -> dict[Any, Any]:
    """Numbers and dates as arrays; text as codes, with the labels that they stand for."""
    columns: dict[Any, Any] = {name: values.to_numpy() for name, values in table.items()}
    for name, values in table.items():
        if values.dtype.kind == "O":
            codes, labels = pd.factorize(values.fillna(""))
            columns[name] = {"codes": codes, "labels": [str(label) for label in labels]}
    return columns


def _from_columns(columns: dict[str, Any]) -> pd.DataFrame:
    for name, held in columns.items():
        if isinstance(held, dict):
            columns[name] = pd.Series(np.array(held["labels"], object)[held["codes"]], dtype=object)
    return pd.DataFrame(columns)


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Unpack no more than the size that the archive declares, which has been checked."""
    info = archive.getinfo(name)
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("a compression whose output cannot be bounded")
    with archive.open(info) as member:
        return member.read(info.file_size)


def _check_size(path: str | os.PathLike[str], sizes: dict[str, int]) -> None:
    if sum(sizes.values()) > MAX_BYTES or sizes.get(MANIFEST, 0) > MAX_MANIFEST_BYTES:
        raise InputError(
            f"{path} is too large for a model: the limit is {MAX_BYTES >> 20:,} MB unpacked, "
            f"{MAX_MANIFEST_BYTES >> 20} MB of it for the manifest. Fit on fewer results."
        )


def _digest(manifest: dict[str, Any], arrays: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join([json.dumps(manifest).encode("utf-8"), *arrays])).hexdigest()
