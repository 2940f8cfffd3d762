"""Loading the prompt functions from a checkout of the authors' repository.

Its modules cannot be imported: they have broken imports, and their package has the name of ours. Each
function is cut out of its file, and runs alone.
"""

import ast
import builtins
import subprocess
import symtable
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.user_files import read_text

EDITED = "-dirty"
"""Follows the commit of a checkout whose prompt functions are not that commit's, or not the authors'."""
_RELEASES = ("805d473", "680fb6e")
"""The authors' two versions: the paper's, and their final one."""
_FIX = "Give an unchanged checkout of jhanliufu-personal/STEVO-Bench: the folder that holds eval/."
_GIT_SECONDS = 20


class _Place(NamedTuple):
    files: tuple[str, ...]
    """Under eval/. The second is its name in the authors' final release."""
    function: str
    arguments: tuple[str, ...]


_CONTROL = ("control_judge.py",)
_QUALITY = ("quality_judge.py", "__quality_judge.py")
_STATE = ("se_judge.py",)
_HIDING = ("requested_occlusion",)
_HIDING_AND_END = (*_HIDING, "init2final_edit_prompt")
_PLACES = {
    "occlusion_done": _Place(_CONTROL, "build_occlusion_judge_prompt", _HIDING),
    "trigger_applied": _Place(_CONTROL, "build_trigger_judge_prompt", ("requested_trigger",)),
    "artifact": _Place(_QUALITY, "build_artifact_judge_prompt", _HIDING_AND_END),
    "coherence": _Place(_QUALITY, "build_coherence_judge_prompt", _HIDING),
    "physical_inaccuracy": _Place(("physics_judge.py",), "build_physics_judge_prompt", _HIDING_AND_END),
    "expected_process": _Place(_STATE, "build_se_predict_prompt", ("action_prompt",)),
    "state_evol": _Place(_STATE, "build_se_verify_prompt", ("expected_process", "camera_controlled")),
}
_TRIAL_VALUES: dict[str, tuple[object, ...]] = {
    "requested_occlusion": ("none", "camera pan", "A board hides it"),
    "requested_trigger": ("Push it.",),
    "init2final_edit_prompt": ("", "It has fallen."),
    "action_prompt": (None, "Push it."),
    "expected_process": ("It falls.",),
    "camera_controlled": (False, True),
}


@dataclass(frozen=True)
class PromptFunction:
    """It holds its source, so a worker on another machine needs no checkout."""

    file: Path
    name: str
    arguments: tuple[str, ...]
    source: str
    digest: str
    """Of its code, whatever the comments, the annotations and the layout."""

    def __call__(self, facts: Mapping[str, object]) -> str:
        given = {name: facts[name] for name in self.arguments}
        try:
            prompt = _compiled(self.source, self.name)(**given)
        except Exception as error:
            raise _refusal(self.file, self.name, f"fails with {type(error).__name__}: {error}") from None
        if not isinstance(prompt, str) or not prompt.strip():
            raise _refusal(self.file, self.name, "returns no text")
        return prompt


@dataclass(frozen=True)
class Checkout:
    commit: str | None
    """None for a folder that is no git repository of its own."""
    functions: Mapping[str, PromptFunction]
    """By question."""


def load_checkout(folder: Path, questions: Collection[str]) -> Checkout:
    """Refuses a folder whose function for one of these questions is absent or cannot run alone."""
    if not folder.is_dir():
        raise SetupError(f"--stevo-reference={folder} is not a folder. {_FIX}")
    functions = {name: _load(folder, place) for name, place in _PLACES.items() if name in questions}
    return Checkout(_commit(folder, functions.values()), functions)


def _load(folder: Path, place: _Place) -> PromptFunction:
    for file in filter(Path.is_file, (folder / "eval" / name for name in place.files)):
        text = read_text(file)
        try:
            definition = _definition(text, place.function)
            needs = _needs(definition, text) if definition else []
        except (SyntaxError, ValueError) as error:
            raise _refusal(
                file, place.function, f"cannot be read, for an error in its file: {error}"
            ) from None
        if definition is not None:
            return _checked(file, place, definition, needs)
    files = " or ".join(f"eval/{name}" for name in place.files)
    fix = _FIX
    if place is _PLACES["physical_inaccuracy"]:
        fix = "Only the authors' final release has it. Check that out, or use --stevo-protocol=paper."
    raise SetupError(f"--stevo-reference={folder} has no {place.function} in {files}. {fix}")


def _checked(file: Path, place: _Place, definition: ast.FunctionDef, needs: list[str]) -> PromptFunction:
    signature = definition.args
    named = {each.arg for each in (*signature.args, *signature.kwonlyargs)}
    if named != set(place.arguments) or signature.posonlyargs or signature.vararg or signature.kwarg:
        wanted = ", ".join(place.arguments)
        raise _refusal(file, place.function, f"takes ({ast.unparse(signature)}), not ({wanted})")
    if needs:
        raise _refusal(file, place.function, f"needs more than Python's built-ins: {', '.join(needs)}")
    source = ast.unparse(definition)
    function = PromptFunction(file, place.function, place.arguments, source, _digest(definition))
    for values in product(*(_TRIAL_VALUES[name] for name in place.arguments)):
        function(dict(zip(place.arguments, values, strict=True)))
    return function


def _refusal(file: Path, function: str, fault: str) -> SetupError:
    return SetupError(f"--stevo-reference: {function} in {file} {fault}. {_FIX}")


class _WithoutAnnotations(ast.NodeTransformer):
    """They may name what the module imports, and they change no prompt."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        if ast.get_docstring(node) is not None and len(node.body) > 1:
            del node.body[0]
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        plain = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        return ast.copy_location(plain, node)


def _definition(text: str, name: str) -> ast.FunctionDef | None:
    """The last one at the top level, as an import would leave it."""
    with warnings.catch_warnings(action="ignore"):  # such as one for a stray backslash
        statements = ast.parse(text).body
    for node in reversed(statements):
        if isinstance(node, ast.FunctionDef) and node.name == name:
            _WithoutAnnotations().visit(node)
            return node
    return None


def _needs(definition: ast.FunctionDef, text: str) -> list[str]:
    """What it imports or takes from its module, on any branch. The module may also redefine a built-in."""
    with warnings.catch_warnings(action="ignore"):
        in_module = symtable.symtable(text, "module", "exec").get_symbols()
    built_in = set(dir(builtins)) - {each.get_name() for each in in_module if each.is_local()}
    used = set(_global_names(symtable.symtable(ast.unparse(definition), "function", "exec")))
    imports = [
        ast.unparse(node) for node in ast.walk(definition) if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    return [*sorted(used - built_in), *imports]


def _global_names(scope: symtable.SymbolTable) -> Iterator[str]:
    for symbol in scope.get_symbols():
        if symbol.is_global() and symbol.is_referenced() and not symbol.is_local():
            yield symbol.get_name()
    for child in scope.get_children():
        yield from _global_names(child)


def _digest(definition: ast.FunctionDef) -> str:
    """Not of `ast.dump` or `ast.unparse`, whose text changes with Python's version."""
    nodes = []
    for node in ast.walk(definition):
        values = [repr(value) for _, value in ast.iter_fields(node) if isinstance(value, str | int | float)]
        nodes.append([type(node).__name__, values, len(list(ast.iter_child_nodes(node)))])
    return json_sha256(nodes)


@cache
def _compiled(source: str, name: str) -> Callable[..., object]:
    namespace: dict[str, Any] = {}
    exec(compile(source, name, "exec"), namespace)
    function: Callable[..., object] = namespace[name]
    return function


def _commit(folder: Path, functions: Collection[PromptFunction]) -> str | None:
    commit = _git(folder, "rev-parse", "--verify", "HEAD").strip()
    if not commit:
        return None
    edited = _not_in(folder, "HEAD", functions)
    # A fork can commit its edits. Only a clone with the authors' history can show that.
    if not edited and _git(folder, "rev-parse", *_RELEASES):
        edited = list(functions)
        for release in _RELEASES:
            edited = _not_in(folder, release, edited)
    return commit + EDITED if edited else commit


def _not_in(folder: Path, commit: str, functions: Collection[PromptFunction]) -> list[PromptFunction]:
    """Those that the commit lacks, or has with other code."""
    files_of = {place.function: place.files for place in _PLACES.values()}
    files = {file for each in functions for file in files_of[each.name]}
    texts = {file: _git(folder, "show", f"{commit}:eval/{file}") for file in files}
    return [each for each in functions if not any(_is_in(texts[file], each) for file in files_of[each.name])]


def _is_in(text: str, function: PromptFunction) -> bool:
    try:
        definition = _definition(text, function.name)
    except (SyntaxError, ValueError):
        return False
    return definition is not None and _digest(definition) == function.digest


def _git(folder: Path, *arguments: str) -> str:
    """Empty if it fails. Naming the git folder keeps git from answering for a repository further up."""
    command = ["git", f"--git-dir={folder / '.git'}", *arguments]
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=_GIT_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode("utf-8-sig", "replace")
