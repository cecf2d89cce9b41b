"""The window's log file."""

import logging
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from app.system.directories import get_data_directory
from app.system.versions import describe_program

_MAX_LOG_BYTES = 10**6


def get_log_path() -> Path:
    """Return the path of the current log file, which may not exist yet."""
    return get_data_directory() / "vesselwall.log"


def start_logging() -> None:
    """Write the `app` logger's records to the log file.

    An `OSError` is ignored, since a read-only home directory must not prevent the window from opening.
    """
    with suppress(OSError):
        log_path = get_log_path()
        log_path.parent.mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(log_path, maxBytes=_MAX_LOG_BYTES, backupCount=1, encoding="utf-8")
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logger = logging.getLogger("app")
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.info(describe_program())
