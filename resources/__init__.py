"""The directories of the bundled checkpoint and the icon, and of the manual."""

from pathlib import Path

RESOURCE_DIRECTORY = Path(__file__).parent
MANUAL_DIRECTORY = RESOURCE_DIRECTORY.parent / "docs"
