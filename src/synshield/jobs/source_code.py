"""Name source code by its content, so that nothing made by other code is reused."""

import ast
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from synshield.files import digest, file_digest
from synshield.presets import target_class

PACKAGE = Path(__file__).parents[1]
INSTALL_FOLDERS = {
    "site-packages",
    "dist-packages",
}  # of any environment, as one may borrow another's


def _package_digest() -> str:
    files = sorted(PACKAGE.rglob("*.py"))
    return digest([(path.relative_to(PACKAGE).as_posix(), file_digest(path)) for path in files])


_AT_START = _package_digest()
_first_seen: dict[Path, str] = {}


def package_digests() -> list[str]:
    """Digest synshield's source then and now: a module may have been imported from either."""
    return [_AT_START, _package_digest()]


def user_targets(*nodes: Any) -> Iterator[str]:
    """Yield each `_target_`, at any depth, that names the user's own code."""
    for node in nodes:
        if isinstance(node, list):
            yield from user_targets(*node)
        elif isinstance(node, dict):
            if not str(node.get("_target_", "synshield.")).startswith("synshield."):
                yield node["_target_"]
            yield from user_targets(*node.values())


def user_digests(*nodes: Any) -> list[str]:
    """Digest the files that define the nodes' targets, and the user's modules that those import.

    The user's modules are any that pip has not installed. Imports are read from the source, so
    those inside functions count before they have run. An installed package that holds a target
    counts whole, which for one the size of torch is far quicker than following its imports.
    """
    targets = list(user_targets(*nodes))
    modules = [inspect.getmodule(target_class({"_target_": target})) for target in targets]
    defining = [Path(file) for module in modules if (file := getattr(module, "__file__", None))]
    names = [*targets, *(module.__name__ for module in modules if module)]
    packages = {name.partition(".")[0] for name in names}
    folders = [Path(p) for name in packages for p in getattr(sys.modules.get(name), "__path__", ())]
    files = {path for folder in filter(_is_installed, folders) for path in folder.rglob("*.py")}
    while names:
        for name, spec in _modules_along(names.pop()):
            if spec.has_location and (path := Path(str(spec.origin))) not in files:
                files.add(path)
                is_package = spec.submodule_search_locations is not None
                names += _imports(path, name if is_package else name.rpartition(".")[0])
    imported = [path for path in files.difference(defining) if path.stat().st_size]
    return [*map(_then_and_now, defining), *sorted(map(_then_and_now, imported))]


def _is_installed(path: Path) -> bool:
    return not INSTALL_FOLDERS.isdisjoint(path.resolve().parts)


def _then_and_now(path: Path) -> str:
    """A module that is edited during a sweep still runs as it was imported."""
    now = file_digest(path)
    then = _first_seen.setdefault(path, now)
    return now if now == then else then + now


def _modules_along(dotted: str) -> Iterator[tuple[str, ModuleSpec]]:
    """Find `a`, `a.b` and so on, as far as they are the user's modules. Nothing is imported."""
    name, *parts = dotted.split(".")
    spec = None
    if name != "synshield" and name not in sys.stdlib_module_names:
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(name)
    places = spec and (spec.submodule_search_locations or [spec.origin or ""])
    if any(_is_installed(Path(place)) for place in places or ()):
        return
    while spec:
        yield name, spec
        if not (parts and spec.submodule_search_locations):
            return
        name += f".{parts[0]}"
        spec = PathFinder.find_spec(parts.pop(0), list(spec.submodule_search_locations))


def _imports(path: Path, package: str) -> Iterator[str]:
    """Yield the dotted names that a file imports, by statement or by a literal name."""
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # compiled code, or a broken module that nothing runs
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                names_given = [alias.name for alias in names]
            case ast.ImportFrom(module, names, level):
                start = "." * level + (f"{module}." if module else "")
                names_given = [start + alias.name for alias in names]
            case ast.Call(function, [ast.Constant(str(name)), *_]) if ast.unparse(
                function
            ).endswith(("import_module", "__import__")):
                names_given = [name]
            case _:
                continue
        with suppress(ImportError):  # a relative import outside any package
            yield from (importlib.util.resolve_name(name, package) for name in names_given)
