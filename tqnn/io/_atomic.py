"""Writing files so that an interruption leaves the earlier ones whole."""

import os
import uuid
from collections.abc import Collection, Mapping
from pathlib import Path


def check_writable(folder: Path, names: Collection[str]) -> None:
    """Fail now, and not after the work, if ``names`` cannot be written in ``folder``."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"cannot write to {folder}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise PermissionError(f"cannot write to {folder}: no permission to write in {nearest}")
    for name in names:
        if (folder / name).is_dir():
            raise IsADirectoryError(f"cannot write {folder / name}: it is a folder")


def write_together(folder: Path, contents: Mapping[str, str | bytes]) -> None:
    """Write every file to disk first, and only then put them all in place."""
    folder.mkdir(parents=True, exist_ok=True)
    drafts = {name: folder / f".{name}.{uuid.uuid4().hex}.tmp" for name in contents}

    def publish() -> None:
        for name, draft in drafts.items():
            if draft.exists():
                draft.replace(folder / name)

    try:
        for name, draft in drafts.items():
            content = contents[name]
            with draft.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        try:
            publish()
        except KeyboardInterrupt:
            publish()  # Half of a new set beside half of the old would be worse than either.
            raise
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
