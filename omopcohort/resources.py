"""The data folders that ship with the package."""

from pathlib import Path


def _shipped(name: str) -> Path:
    """A wheel holds the folder inside the package; a checkout holds it beside the package."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


SQL = _shipped("sql")
SYNTHETIC_CDM = _shipped("synthetic_cdm")
