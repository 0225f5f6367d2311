"""Packs evalmon's `monitor/client/` under the name `evalmon_client`."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = "evalmon_client"


class SourceHook(BuildHookInterface):
    def initialize(self, version, build_data):
        root = Path(self.root)
        files = list((root / PACKAGE).glob("*"))  # which an sdist has
        if not files:
            monitor = root.parent / "monitor"
            files = [*monitor.glob("client/*.py"), monitor / "py.typed"]
        build_data["force_include"].update({str(file): f"{PACKAGE}/{file.name}" for file in files})
