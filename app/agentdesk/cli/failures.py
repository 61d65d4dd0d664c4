"""What a command that fails says, and the log that keeps the details."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from agentdesk.domain.errors import AgentdeskError, StoreError
from agentdesk.domain.text import one_line, printable

FAILED, AT_BREAKPOINT = 1, 3
PASSED_ON = (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError)
"""Click ends the command for these, and quietly for a closed pipe."""
_LOG = "agentdesk"
_logger = logging.getLogger("agentdesk")


class _LogFile(logging.Handler):
    """Touches the disk only when there is something to write."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(StoreError, OSError):
            _append(record)


def _append(record: logging.LogRecord) -> str:
    from agentdesk.system.files import user_folders
    from agentdesk.system.logs import open_log

    line = logging.Formatter("%(asctime)s %(levelname)s %(message)s").format(record)
    with open_log(user_folders(), _LOG) as log:
        print(printable(line), file=log)
        return log.name


def explain(error: Exception) -> str:
    """The error in words. An unexpected one goes to the log, which the words name."""
    if isinstance(error, AgentdeskError):
        return str(error)
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return f"Cannot write {error.filename or 'the output'}: the disk is full. Free some space."
    what = one_line(f"{type(error).__name__}: {error}", 300)
    trace = type(error), error, error.__traceback__
    try:
        log = _append(logging.LogRecord(_LOG, logging.ERROR, "", 0, "A command failed.", (), trace))
    except (StoreError, OSError):
        return f"Something unexpected went wrong ({what}), and the log cannot be written."
    return f"Something unexpected went wrong ({what}). The details are in {log}"


@contextmanager
def reported() -> Iterator[None]:
    """Around a whole command, so that no traceback reaches the screen."""
    handler, loggers = _LogFile(), (_logger, logging.getLogger("asyncio"))
    _logger.setLevel(logging.INFO)
    for logger in loggers:
        logger.addHandler(handler)
    try:
        yield
    except PASSED_ON:
        raise
    except Exception as error:
        raise click.ClickException(printable(explain(error))) from error
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
