"""Saving a file so that it is never left half written."""

import os
import secrets
import shutil
from pathlib import Path

PathLike = str | os.PathLike[str]


def write_whole(path: PathLike, content: bytes) -> None:
    """Write beside the target, then swap the two in one step."""
    if Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir()):
        Path(path).write_bytes(content)  # a pipe or a device, which a swap would destroy
        return
    target = Path(path).resolve()  # write through a symbolic link, not over it
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: create the folder {target.parent} first.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot save {path}: it is a folder. Give a file name.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"Cannot save {path}: it is read-only. Give another file name.")
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
