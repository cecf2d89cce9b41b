"""Generates the manual's screenshots and command reference: `python -m delivery.manual`. It needs a display."""

import os
import tempfile
from argparse import Action, ArgumentParser
from collections.abc import Callable
from pathlib import Path

from app.cli.arguments import build_parser
from resources import MANUAL_DIRECTORY

_COMMANDS_WITH_SEGMENT_FLAGS = ("batch", "train", "study")
"""Their tables only list the flags that they have in common with `segment`, without repeating the help texts."""
_WINDOW_SIZE_PX = (1366, 760)
_TUTORIAL_SECTION = 172


def render_command_reference() -> str:
    """Return the text of docs/commands.md, which is generated from the argument parsers."""
    lines = [
        "# Settings and commands\n",
        "`vesselwall` alone opens the window, and `vesselwall FILE` opens it on a stack or a project. The settings of "
        "`segment` are those of the window's Settings tab. A command that refuses prints one line on stderr, exits "
        "with a non-zero status and writes nothing.\n",
    ]
    _, parser_by_command = build_parser()
    for name, parser in parser_by_command.items():
        segment_actions = parser_by_command["segment"]._actions if name in _COMMANDS_WITH_SEGMENT_FLAGS else []
        lines += [f"## {name}\n", f"{parser.description}\n", "| Argument | Meaning |", "|---|---|"]
        lines += _format_argument_rows(parser, segment_actions)
        lines.append("")
    return "\n".join(lines)


def _format_argument_rows(parser: ArgumentParser, segment_actions: list[Action]) -> list[str]:
    """Return a table row for each argument of `parser`. Those that match `segment_actions` are merged into one row."""
    segment_keys = {(action.dest, action.help) for action in segment_actions}
    _help_action, *actions = parser._actions
    rows = []
    common_flags = []
    for action in actions:
        if (action.dest, action.help) in segment_keys:
            common_flags.append(f"`{action.option_strings[0]}`")
        else:
            help_text = action.help or ""
            rows.append(f"| `{_format_usage(action)}` | {help_text[:1].upper()}{help_text[1:]} |")
    if common_flags:
        rows.append(f"| {', '.join(common_flags)} | As for `segment` |")
    return rows


def _format_usage(action: Action) -> str:
    """Return the first flag of `action`, if any, followed by its choices or its metavar."""
    tokens = list(action.option_strings[:1])
    if action.choices:
        tokens.append("\\|".join(map(str, action.choices)))
    elif isinstance(action.metavar, tuple):
        tokens += action.metavar
    elif action.metavar:
        tokens.append(action.metavar)
    return " ".join(tokens)


def capture_screenshots(output_directory: Path) -> None:
    """Perform the tutorial's steps in the window, and save a PNG file of each to `output_directory`."""
    from app.actions import table
    from app.application import start_application
    from app.panels.sidebar import Tab
    from benchmarks.window_driver import close_without_saving, run_until_idle

    window = start_application()
    window.resize(*_WINDOW_SIZE_PX)
    context = window.context

    def capture_step(stem: str, step: Callable[[], object]) -> None:
        run_until_idle(window, step)
        window.statusBar().clearMessage()
        window.grab().save(str(output_directory / f"{stem}.png"))

    def show_results() -> None:
        window.sidebar.show_tab(Tab.RESULTS)
        context.intervals.set_flow(1)
        map_dock = window.dock_layout.docks[-1]
        map_dock.raise_()

    capture_step("welcome", lambda: None)
    run_until_idle(window, context.opening.open_demo)
    capture_step("window", lambda: context.display.set_section(_TUTORIAL_SECTION))
    capture_step("review", window.menus.get_action(table.NEXT_LOW_CONFIDENCE).trigger)
    capture_step("results", show_results)
    close_without_saving(window)


def main() -> None:
    (MANUAL_DIRECTORY / "commands.md").write_text(render_command_reference(), encoding="utf-8")
    # The screenshots must not show the user's layout or recent projects.
    with tempfile.TemporaryDirectory() as data_directory:
        os.environ["XDG_DATA_HOME"] = data_directory
        capture_screenshots(MANUAL_DIRECTORY / "pictures")


if __name__ == "__main__":
    main()
