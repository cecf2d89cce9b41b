"""The registry of commands, in the order in which `--help` and the manual list them."""

from app.cli.command import Command
from app.cli.commands import batch, demo, evaluate, export, info, segment, self_test, study, train

_COMMAND_MODULES = (demo, info, segment, export, batch, train, evaluate, study, self_test)
COMMANDS: dict[str, Command] = {module.COMMAND.name: module.COMMAND for module in _COMMAND_MODULES}
