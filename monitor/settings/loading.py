"""From flags, variables and a YAML file to Settings. A flag beats a variable beats the file."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from monitor.errors import InputError, did_you_mean
from monitor.settings.declare import Declaration, flag_of
from monitor.settings.model import ModelSettings
from monitor.settings.schema import Settings

Values = dict[str, Any]  # parsed, by dotted key

DECLARED = dict(Settings.declarations())
_PER_MODEL = dict(ModelSettings.declarations())
_UNSET = (None, "", "~", "null")


def load_settings(
    options: Mapping[str, Any] | None = None,
    *,
    config: str | Path | None = None,
    environment: Mapping[str, str] | None = None,
    flags: Mapping[str, Any] | None = None,
) -> Settings:
    """`options` has the shape of the YAML file, and `flags` is by dotted key."""
    return _load(options, config, environment, flags)[0]


def load_keywords(
    keywords: Mapping[str, Any], config: str | Path | None
) -> tuple[Settings, list[str]]:
    """With the dotted keys that the keywords set, for all models or for one."""
    return _load(keywords, config, None, None)


def spellings_of(key: str, declaration: Declaration) -> list[str]:
    """A key may also be spelt flat, or as its flag is: `snapshot_every`, `window`."""
    return list(dict.fromkeys([_plain(key), _plain(flag_of(key, declaration))]))


def _load(
    options: Mapping[str, Any] | None,
    config: str | Path | None,
    environment: Mapping[str, str] | None,
    flags: Mapping[str, Any] | None,
) -> tuple[Settings, list[str]]:
    environment = environment or {}
    config = config or environment.get("EVALMON_CONFIG")
    from_file, models = _read_tree(_read_yaml(Path(config)), f"{config}: ") if config else ({}, {})
    from_options, more_models = _read_tree(options or {}, "")
    overrides = dict(_read_environment(environment)) | from_options
    for key, value in (flags or {}).items():
        overrides[key] = _parse(DECLARED[key], value, flag_of(key, DECLARED[key]))

    shared = _merge(from_file, overrides)
    per_model = {
        # What is said of one model beats what is said of all, within one source only.
        name: _merge(from_file, models.get(name, {}), overrides, more_models.get(name, {}))
        for name in models | more_models
    }
    built = {name: ModelSettings.of_keys(values) for name, values in per_model.items()}
    given = [key for values in (from_options, *more_models.values()) for key in values]
    return Settings.of_keys(shared, models=built), given


def variable_of(key: str) -> str:
    return "EVALMON_" + key.upper().replace(".", "_")


def _read_yaml(file: Path) -> Any:
    import yaml

    # BaseLoader builds nothing but text, lists and mappings: the classes yes, no and 007 stay
    # as typed.
    class Loader(yaml.BaseLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            keys = [key for key, _ in node.value]
            for place, key in enumerate(keys):
                if key.value in [earlier.value for earlier in keys[:place]]:
                    problem = f"{key.value!r} is set twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            return super().construct_mapping(node, deep)

    try:
        return yaml.load(file.read_bytes(), Loader) or {}
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a secret.
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = ". Indent with spaces, not tabs." * ("'\\t'" in str(error.problem))
        raise InputError(f"{file}{line}: not valid YAML: {error.problem}{hint}") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{file}: not valid YAML text. Save it as UTF-8.") from None


def _read_tree(tree: Any, origin: str) -> tuple[Values, dict[str, Values]]:
    """The settings for all models, and those for single ones."""
    shared = dict(_mapping(tree, f"{origin}the settings"))
    models = _mapping(shared.pop("models", None), f"{origin}models")
    return dict(_read_keys(shared, DECLARED, origin)), {
        str(name): dict(_read_keys(own, _PER_MODEL, f"{origin}models.{name}."))
        for name, own in models.items()
    }


def _read_keys(
    tree: Any, known: Mapping[str, Declaration], origin: str, section: str = ""
) -> Iterator[tuple[str, Any]]:
    sections = {key.rpartition(".")[0] for key in known} - {""}
    spellings = {spelt: key for key in known for spelt in spellings_of(key, known[key])}
    for name, value in _mapping(tree, (origin + section).rstrip(".")).items():
        typed = f"{section}{name}"
        key = spellings.get(_plain(typed))
        if typed in sections and (key is None or isinstance(value, Mapping)):
            yield from _read_keys(value, known, origin, f"{typed}.")
        elif key is None:
            hint = did_you_mean(typed, [*known, *sections, "models"])
            raise InputError(f"{origin}{typed}: unknown setting. {hint}")
        elif not (isinstance(value, str | None) and value in _UNSET):
            yield key, _parse(known[key], value, origin + typed)


def _read_environment(environment: Mapping[str, str]) -> Iterator[tuple[str, Any]]:
    # Unknown names pass: Kubernetes sets EVALMON_PORT and more for a service named evalmon.
    for key, declaration in DECLARED.items():
        for name in (variable_of(_plain(flag_of(key, declaration))), variable_of(key)):
            if environment.get(name):
                yield key, _parse(declaration, environment[name], name)


def _plain(key: str) -> str:
    return key.strip().lstrip("-").lower().replace("-", "_").replace(".", "_")


def _mapping(value: Any, where: str) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return value
    if value in _UNSET:
        return {}
    raise InputError(f"{where}: expected keys with values")


def _parse(declaration: Declaration, value: Any, where: str) -> Any:
    try:
        return declaration.parse(value)
    except ValueError as error:
        raise InputError(f"{where}: {'not valid' if declaration.secret else error}") from None


def _merge(*layers: Values) -> Values:
    """Later layers win. Mappings, such as `fields`, merge key by key."""
    merged: Values = {}
    for layer in layers:
        for key, value in layer.items():
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
    return merged
