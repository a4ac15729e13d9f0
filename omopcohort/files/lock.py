"""One writer at a time in a folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from omopcohort.errors import LockedError, UsageError
from omopcohort.files.whole import OWNER_FILE, private_folder

LOCK_NAME = ".lock"


@contextmanager
def locked(folder: Path, wait_seconds: float = 0) -> Iterator[None]:
    """Hold a folder's lock, which the system releases if the process dies."""
    is_new = not folder.exists()
    with private_folder(folder):
        lock = FileLock(folder / LOCK_NAME, timeout=wait_seconds, mode=OWNER_FILE)
        try:
            lock.acquire()
        except Timeout:
            raise LockedError(f"Another omopcohort process is writing to {folder}.") from None
        except OSError as error:
            raise UsageError(f"Cannot write {folder}: {error.strerror}.") from None
        try:
            yield
        finally:
            if is_new and all(path.name == LOCK_NAME for path in folder.iterdir()):
                with suppress(OSError):
                    (folder / LOCK_NAME).unlink()
            lock.release()
