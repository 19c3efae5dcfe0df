"""Reading and writing files: size limits going in, and atomic replacement coming out."""

import gzip
import json
import os
import zlib
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeAlias

from threshproof.core.errors import InputError, quoted

PathLike: TypeAlias = str | os.PathLike[str]

MAX_FILE_BYTES = 256 * 2**20


def read_bytes(path: PathLike, most: int = MAX_FILE_BYTES) -> bytes:
    """A file's contents, unzipped if its name ends in .gz. The caller names the file in errors."""
    try:
        with (gzip.open if str(path).lower().endswith(".gz") else open)(path, "rb") as file:
            data: bytes = file.read(most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > most:
        raise InputError(f"it is larger than the limit of {most // 2**20} MB")
    return data


def read_text(path: PathLike, most: int = MAX_FILE_BYTES) -> str:
    try:
        return read_bytes(path, most).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: it is not UTF-8 text; save it as UTF-8") from None


def parse_json(text: str, *, exactly: bool = True) -> Any:
    """JSON with no key twice in an object. Read `exactly`, a number with a point is a Decimal."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise InputError(f"the key {quoted(key)} appears twice in one object")
            found[key] = value
        return found

    try:
        return json.loads(text, parse_float=Decimal if exactly else float, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: {error.msg}") from None
    except RecursionError:
        raise InputError("it is nested too deeply") from None
    except InputError:
        raise
    except (ValueError, ArithmeticError):
        raise InputError("a number has too many digits or an absurd exponent") from None


def write(path: PathLike, content: str | bytes) -> None:
    """Replace a file with `content`, or leave it as it was."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if Path(path).exists() and not Path(path).is_file():  # a pipe or device cannot be replaced
            Path(path).write_bytes(data)
            return
        target = Path(path).resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
        try:
            with open(draft, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None


def make_folder(path: PathLike) -> Path:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot make the folder: {error.strerror}") from None
    return Path(path)
