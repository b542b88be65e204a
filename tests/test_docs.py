"""The manual agrees with the code. Its Python is run by ``make examples``."""

import ast
import dataclasses
import doctest
import inspect
import re
import shlex
from pathlib import Path

import pytest
from sklearn.base import BaseEstimator

import tqnn
import tqnn.contraction
import tqnn.generalization
import tqnn.nn
from tqnn.cli._main import _parser, main

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PUBLIC = {
    name: getattr(module, name)
    for module in (tqnn, tqnn.contraction, tqnn.generalization, tqnn.nn)
    for name in module.__all__
}
# Listed without arguments: users get these from functions, and never call them.
MADE = {"Plan", "QuantizedModel", "SpinNetwork", "TooExpensiveError", "TransitionMatrix"}
MADE |= {"Bound", "Correlation", "Rademacher", "Selection", "Shattering"}
SCIKIT_LEARN = re.compile(r"fit|transform|predict.*|set_.*")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", read(page))


def blocks(page, *languages):
    return [body for language, body in FENCE.findall(read(page)) if language in languages]


def links(page):
    """The file and the anchor of each relative link or picture."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / path).resolve() if path else page, mark) for path, _, mark in parts]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def reference():
    """From ``name`` or ``Class.member`` to its arguments as api.md writes them, or to ""."""
    found, owner = {}, None
    for cell in re.findall(r"^\| (`.*?`) \|", prose(ROOT / "docs/api.md"), re.MULTILINE):
        for name, arguments in re.findall(r"`(\.?\w+)(\([^`]*\))?`", cell):
            if name.startswith("."):
                found[owner + name] = arguments
            elif name in PUBLIC or arguments:
                found[owner := name] = arguments
    return found


def members(cls):
    names = {name for base in cls.__mro__ if "tqnn" in base.__module__ for name in vars(base)}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    if issubclass(cls, BaseEstimator):
        names = {name for name in names if not SCIKIT_LEARN.fullmatch(name)}
    return {name for name in names if not name.startswith("_")}


def true_arguments(function, written):
    """The signature without types. A default that is ``written`` as ... stays so."""
    parameters = [
        each.replace(
            annotation=each.empty, default=... if f"{name}=..." in written else each.default
        )
        for name, each in inspect.signature(function).parameters.items()
        if name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def normal(arguments):
    return ast.unparse(ast.parse(f"def f{arguments}: pass").body[0].args)


def test_the_reference_lists_the_public_names_and_their_members():
    expected = set(PUBLIC)
    for name, value in PUBLIC.items():
        if inspect.isclass(value):
            expected |= {f"{name}.{member}" for member in members(value)}
    assert set(reference()) == expected


def test_the_reference_gives_true_signatures():
    written, true = {}, {}
    for path, arguments in reference().items():
        name, _, member = path.partition(".")
        value = getattr(PUBLIC[name], member, None) if member else PUBLIC[name]
        written[path] = arguments and f"({normal(arguments)})"
        called = callable(value) and path not in MADE
        true[path] = f"({normal(true_arguments(value, arguments))})" if called else ""
    assert written == true


@each_page
def test_links_resolve(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((docs/\S+\.md)\)", prose(README), re.MULTILINE)
    assert sorted(ROOT / path for path in listed) == PAGES[1:]


def test_every_picture_and_example_is_linked():
    linked = {path for page in PAGES for path, _ in links(page)}
    files = {path.resolve() for path in (*ROOT.glob("docs/*.png"), *ROOT.glob("examples/*.py"))}
    assert files <= linked


@each_page
def test_python_blocks_are_doctests(page):
    for block in blocks(page, "python", "py", "pycon"):
        assert block.startswith(">>> "), block


@each_page
def test_commands_parse_and_name_files_that_exist(page):
    text = "".join(blocks(page, "sh", "console")).replace("\\\n", " ")
    for line in re.findall(r"^(?:\$ )?tqnn (.*)", text, re.MULTILINE):
        _parser().parse_args(shlex.split(line, comments=True))
    for path in re.findall(r"\b(?:examples|benchmarks)/\w+\.\w+", read(page)):
        assert (ROOT / path).exists(), path


@pytest.mark.parametrize(
    "transcript",
    [
        pytest.param(transcript, id=transcript.partition("\n")[0])
        for page in PAGES
        for block in blocks(page, "console")
        for transcript in re.split(r"^\$ tqnn ", block, flags=re.MULTILINE)[1:]
    ],
)
def test_transcripts_show_what_the_command_prints(transcript, capsys, monkeypatch):
    line, _, expected = transcript.partition("\n")
    monkeypatch.chdir(ROOT)
    assert main(shlex.split(line, comments=True)) == 0
    printed = capsys.readouterr().out
    assert doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS), printed
