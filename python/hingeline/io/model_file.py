"""The container of saved models: safetensors, with a version and a checksum. See docs/models.md."""

import hashlib
import json
import os
from contextlib import suppress
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from hingeline.io.atomic import replacing
from hingeline.io.errors import InputError
from hingeline.io.soundness import UNSOUND
from hingeline.io.sources import Path

VERSION = 1


def section(name: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{name}.{key}": array for key, array in arrays.items()}


def from_section(arrays: dict[str, np.ndarray], name: str) -> dict[str, np.ndarray]:
    """The arrays that `section` put under this name."""
    start = len(name) + 1
    return {key[start:]: array for key, array in arrays.items() if key[:start] == f"{name}."}


def _checksum(content: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(content.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"\n{name} {array.dtype.str} {list(array.shape)}\n".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def write(path: Path, content: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    text = json.dumps(content, separators=(",", ":"))
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    metadata = {"format": "hingeline", "version": str(VERSION), "content": text}
    packed = safetensors.numpy.save(arrays, metadata | {"sha256": _checksum(text, arrays)})
    # The library's order of metadata is random, and the same model should give the same bytes.
    end = 8 + int.from_bytes(packed[:8], "little")
    header = json.dumps(json.loads(packed[8:end]), separators=(",", ":"), sort_keys=True).encode()
    header += b" " * (-len(header) % 8)
    with replacing(path) as file:
        file.writelines([len(header).to_bytes(8, "little"), header, memoryview(packed)[end:]])


def read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with open(path, "rb") as file:
        start = file.read(9)
        if start[8:] != b"{" and len(start) == 9:
            raise InputError(f"{path} is not a hingeline model.")
        try:
            with safetensors.safe_open(os.fspath(path), "numpy") as tensors:
                metadata = tensors.metadata() or {}
                _check_version(path, metadata)
                arrays = {name: tensors.get_tensor(name) for name in tensors.keys()}  # noqa: SIM118
        except (safetensors.SafetensorError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is truncated or damaged: {error}") from None
        file.seek(int.from_bytes(start[:8], "little"))
        padded = file.read(8).strip(b" ")[-1:] in b"}"  # the one part that no checksum covers
    text = metadata.get("content", "")
    if not padded or metadata.get("sha256") != _checksum(text, arrays):
        raise InputError(f"{path} has been altered: its checksum does not match.")
    with suppress(*UNSOUND):
        return {**json.loads(text)}, arrays
    raise InputError(f"{path} is damaged: its content is not a JSON object.")


def _check_version(path: Path, metadata: dict[str, str]) -> None:
    if metadata.get("format") != "hingeline":
        raise InputError(f"{path} is not a hingeline model, or has been altered.")
    version = metadata.get("version", "")
    if not (version.isascii() and version.isdigit() and int(version[:9]) > 0):
        raise InputError(f"{path} has been altered: it has no format version.")
    if int(version[:9]) > VERSION:
        raise InputError(
            f"{path} has the newer format {version}; this hingeline reads up to {VERSION}. Upgrade."
        )
