"""A flag for each setting."""

import os
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from typing import Any

from monitor.errors import InputError
from monitor.settings import Settings, load_settings
from monitor.settings.declare import Declaration, flag_of, switch
from monitor.settings.group import Group
from monitor.settings.loading import DECLARED


def add_settings(parser: ArgumentParser, groups: Iterable[type[Group]]) -> None:
    parser.allow_abbrev = False
    parser.add_argument("--config", metavar="FILE", help="a YAML file of settings")
    for group in groups:
        section = parser.add_argument_group((group.__doc__ or "").rstrip("."))
        for key, declared in group.declarations():
            if not declared.secret:
                help = declared.help.replace("%", "%%")
                flag = flag_of(key, declared)
                section.add_argument(flag, dest=key, default=SUPPRESS, help=help, **_form(declared))


def _form(declared: Declaration) -> dict[str, Any]:
    if declared.parse is switch:
        return {"action": BooleanOptionalAction}
    return {"action": "append" if declared.repeatable else "store", "metavar": declared.metavar}


def with_positional(arguments: Namespace, key: str, given: list[str], metavar: str) -> Any:
    """A repeatable setting that also stands without its flag. Like flags, such values beat the
    variable and the file."""
    try:
        return DECLARED[key].parse([*given, *getattr(arguments, key, ())])
    except ValueError as error:
        raise InputError(f"{metavar}: {error}") from None


def settings_from(parsed: Namespace) -> Settings:
    flags = {key: value for key, value in vars(parsed).items() if key in DECLARED}
    return load_settings(config=parsed.config, environment=os.environ, flags=flags)
