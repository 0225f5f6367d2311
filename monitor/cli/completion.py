"""Print a script that completes evalmon's commands, flags and files. For bash:
evalmon completion bash > ~/.local/share/bash-completion/completions/evalmon"""

from argparse import ArgumentParser, Namespace
from importlib import import_module

import shtab

from monitor.cli import COMMANDS
from monitor.cli.options import add_settings
from monitor.settings import Settings
from monitor.settings.declare import OneOf
from monitor.settings.loading import DECLARED

GROUPS = ()

# By the words that stand for a value in the help. A reference, R, may be a file.
_PATHS = dict.fromkeys(("FILE", "SOURCE", "LOG", "SNAPSHOT", "R"), shtab.FILE) | {"DIR": shtab.DIR}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS)


def run(arguments: Namespace, settings: Settings) -> int:
    """The script lists everything, so that a key press starts no Python."""
    parser = ArgumentParser("evalmon")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers()
    for name, job in COMMANDS.items():
        command = import_module(f"monitor.cli.{name.replace('-', '_')}")
        command.add_arguments(own := commands.add_parser(name, help=job))
        add_settings(own, command.GROUPS)
        _name_the_values(own)
    print(shtab.complete(parser, arguments.shell))
    return 0


def _name_the_values(parser: ArgumentParser) -> None:
    for action in parser._actions:
        declared = DECLARED.get(action.dest)
        if declared and isinstance(declared.parse, OneOf):
            action.choices = action.choices or declared.parse.choices
        for word in str(action.metavar).split():
            if kind := _PATHS.get(word.strip("[].")):
                vars(action)["complete"] = kind
