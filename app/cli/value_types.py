"""The `type` functions of arguments. They raise `ArgumentTypeError`, which the parser reports as a usage error."""

from argparse import ArgumentTypeError
from collections.abc import Callable

from core.domain.refraction import parse_sample_medium
from core.domain.settings import parse_triple
from core.domain.stack import Region, parse_region
from core.utils.arrays import Triple
from core.utils.errors import InputError


def parse_triple_argument(text: str) -> Triple:
    return _call_parser(parse_triple, text)


def parse_region_argument(text: str) -> Region:
    return _call_parser(parse_region, text)


def parse_sample_medium_argument(text: str) -> float:
    return _call_parser(parse_sample_medium, text)


def parse_channel_numbers(text: str) -> tuple[int, ...]:
    """Parse a channel number, or a sum such as "1+2"."""
    try:
        return tuple(map(int, text.split("+")))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a channel's number, or a sum such as 1+2") from None


def _call_parser[T](parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except InputError as error:
        # The parser appends its own period.
        raise ArgumentTypeError(str(error).rstrip(".")) from None
