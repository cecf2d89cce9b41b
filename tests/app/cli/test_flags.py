import ast
import re
from pathlib import Path

import pytest

import main
from app.cli.arguments import build_parser
from app.cli.flags import PARAMETER_FLAGS, format_for_terminal
from core.domain.parameter_names import PARAMETER_LABELS
from core.utils.errors import InputError, ParameterError

REPOSITORY_ROOT = Path(main.__file__).parent


def iter_syntax_nodes(paths):
    for path in paths:
        for node in ast.walk(ast.parse(path.read_bytes())):
            yield path, node


def is_call_of(node, function_name):
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == function_name


def test_every_parameter_has_a_flag_of_some_command():
    _, command_parsers = build_parser()
    existing_flags = set()
    for parser in command_parsers.values():
        existing_flags.update(re.findall(r"--[\w-]+", parser.format_usage()))
    assert PARAMETER_FLAGS.keys() == PARAMETER_LABELS.keys()
    assert set(PARAMETER_FLAGS.values()) <= existing_flags


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (InputError("Set `voxel_size_um`."), "Set --voxel-size Z,Y,X."),
        ("For areas, set `missing_side=circle`.", "For areas, set --missing-side circle."),
        (ParameterError("voxel_size_um", 0.0, "must be positive"), "--voxel-size is 0, but must be positive."),
        (str(ParameterError("seed_zyx", "9,0,0", "must be inside")), "--seed is 9,0,0, but must be inside."),
        ("See `vesselwall --help`.", "See `vesselwall --help`."),
    ],
)
def test_format_for_terminal_replaces_parameters_by_flags(message, expected):
    assert format_for_terminal(message) == expected


def test_messages_of_core_mention_only_parameters_that_have_flags():
    docstring_nodes = set()
    messages = []
    # `ast.walk` yields a statement before the constant that it contains.
    for _, node in iter_syntax_nodes((REPOSITORY_ROOT / "core").rglob("*.py")):
        if isinstance(node, ast.Expr):
            docstring_nodes.add(node.value)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstring_nodes:
            messages.append(node.value)
        elif is_call_of(node, "ParameterError") and isinstance(node.args[0], ast.Constant):
            messages.append(f"`{node.args[0].value}`")
    assert any("`voxel_size_um`" in message for message in messages)
    assert [message for message in messages if re.search(r"`\w+(=[^`]*)?`", format_for_terminal(message))] == []


def test_only_the_terminal_module_calls_print():
    paths = [REPOSITORY_ROOT / "main.py", *(REPOSITORY_ROOT / "app" / "cli").rglob("*.py")]
    assert {path.name for path, node in iter_syntax_nodes(paths) if is_call_of(node, "print")} == {"terminal.py"}
