"""The manual keeps up with the product: its links, commands, sweep files and Python all work."""

import ast
import csv
import inspect
import re
import shlex
import textwrap
from pathlib import Path
from pkgutil import resolve_name

import pytest
import yaml
from typer.main import get_command

import voirdire
from tests.sweeps import run_in_process, small_scenario, write_sweep
from voirdire.cli.app import app
from voirdire.config.load import load_lineage, load_sweep
from voirdire.config.sweep import Sweep
from voirdire.report import gates
from voirdire.report.comparison import GATES

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
# A changelog also shows the commands and names that no longer exist.
MANUAL = [ROOT / "README.md", *sorted(DOCS.rglob("*.md")), *sorted(ROOT.glob("examples/**/*.md"))]
PAGES = sorted({*ROOT.glob("*.md"), *MANUAL})
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
CLI = get_command(app)


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", read(page))


def spans(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def blocks(language, pages=MANUAL):
    """Return each code block in that language, under its page and line."""
    found = {}
    for page in pages:
        text = read(page)
        for block in FENCE.finditer(text):
            if block[1] == language:
                line = text.count("\n", 0, block.start()) + 1
                found[f"{page.relative_to(ROOT)}:{line}"] = textwrap.dedent(block[2])
    return found


def each_block(language, wanted=lambda code: True):
    chosen = {place: code for place, code in blocks(language).items() if wanted(code)}
    assert chosen, f"no {language} block was found"
    return pytest.mark.parametrize("code", chosen.values(), ids=chosen)


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@each_page(PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


@each_page([ROOT / "README.md", DOCS / "README.md"])
def test_the_index_leads_to_every_page(page):
    assert set(DOCS.rglob("*.md")) - {page} - {target for target, _ in links(page)} == set()


def command_lines(script):
    """Return the words after `voirdire` in each command of a shell script."""
    joined = script.replace("\\\n", " ")
    found = re.findall(r"(?:^|&& |\$\()voirdire\b([^\n)]*)", joined, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in found]


def subcommand(words):
    """Return the command that the first words name, and the words that follow them."""
    command = CLI
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


@each_block("sh", command_lines)
def test_an_example_command_parses(code):
    for words in command_lines(code):
        command, arguments = subcommand(words)
        given = command.make_context(command.name, list(arguments)).params
        if command.name == "compare":
            gates.parse(given["fail_on"] or (), GATES)


@each_page(MANUAL)
def test_a_command_in_the_text_exists_with_its_options(page):
    for span in spans(page):
        words = span.removeprefix("voirdire ").split()
        if span.startswith("voirdire ") or (words[0] in CLI.commands and " --" in span):
            command, arguments = subcommand(words)
            known = {option for parameter in command.params for option in parameter.opts}
            assert {word for word in arguments if word.startswith("--")} <= known, span


def test_the_reference_names_every_command():
    named = spans(DOCS / "reference/commands.md")
    for name, command in CLI.commands.items():
        for full in [f"{name} {each}" for each in getattr(command, "commands", ())] or [name]:
            assert f"voirdire {full}" in named


@each_page(MANUAL)
def test_the_files_and_benchmarks_that_are_named_exist(page):
    text = read(page)
    files = re.findall(r"(?<![\w/])(?:configs|examples|k8s|monitoring)/[\w./-]*\w", text)
    files += [f"benchmarks/{name}.py" for name in re.findall(r"-m benchmarks\.(\w+)", text)]
    assert [file for file in files if not (ROOT / file).exists()] == []


def is_sweep(code):
    """Any YAML is a sweep or a part of one, except for Ray Serve's config."""
    return "applications" not in yaml.safe_load(code)


@each_block("yaml", is_sweep)
def test_an_example_sweep_is_accepted(code, write):
    # A part may name pools and models that it leaves out. `load_lineage` checks all but those.
    is_whole = {"pools", "models"} <= yaml.safe_load(code).keys()
    (load_sweep if is_whole else load_lineage)(write(code, "sweep.yaml"))


def test_the_sweep_reference_has_every_key_and_starts_with_a_whole_example(write):
    page, schema = DOCS / "reference/sweep-file.md", Sweep.model_json_schema()
    keys = {
        key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())
    }
    assert {key for key in keys if not re.search(rf"[`{{]{key}[`:]", read(page))} == set()
    first, *_ = blocks("yaml", [page]).values()
    sweep = load_sweep(write(first, "sweep.yaml"))
    assert sweep.judges
    assert sweep.datasets


@each_block("python", lambda code: "voirdire" in code)
def test_python_takes_real_names_from_voirdire_and_calls_them_rightly(code):
    nodes = list(ast.walk(ast.parse(code)))
    names = {
        alias.asname or alias.name: resolve_name(f"{node.module}:{alias.name}")
        for node in nodes
        if isinstance(node, ast.ImportFrom) and node.module.startswith("voirdire")
        for alias in node.names
    }
    attributes = (ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute))
    names |= {
        name: resolve_name(name) for name in attributes if re.fullmatch(r"voirdire[\w.]+", name)
    }
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        if function := names.get(ast.unparse(call.func)):
            inspect.signature(function).bind(*call.args, **{k.arg: k for k in call.keywords})


@each_page(MANUAL)
def test_a_python_name_in_the_text_exists(page):
    for span in spans(page):
        if name := re.match(r"voirdire(\.\w+)+", span):
            resolve_name(name[0])


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    """Work in a folder that has the tables and the lineage that the Python examples name."""
    monkeypatch.chdir(tmp_path)
    labels = [
        {"item": item, "first": "new", "second": "old", "winner": "AB"[item % 3 == 0]}
        for item in range(12)
    ]
    judgments = [row | {"judge": "v1", "winner": "AB"[row["item"] % 4 == 0]} for row in labels]
    for name, rows in ("labels", labels), ("judgments", judgments):
        with open(f"{name}.csv", "w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    Path("models.yaml").write_text("models: {v1: {family: gpt}, new: {trained_on: [v1]}}")
    for judge, out in ("v1", "out/last-week"), ("v2", "out/today"):
        voirdire.analyze([row | {"judge": judge} for row in judgments], resamples=100, out=out)


def needs_ray(code):
    """A sweep starts Ray. tests/real/test_monitoring.py runs the service's examples."""
    return (
        "voirdire.cluster" in code
        or code in blocks("python", [DOCS / "reference/service.md"]).values()
    )


@each_block("python", lambda code: not needs_ray(code) and "out/demo" not in code)
def test_a_python_example_runs(code, inputs):
    exec(code, {})


@pytest.mark.slow
@each_block("python", lambda code: "out/demo" in code)
def test_a_python_example_runs_on_a_sweeps_folder(code, provider, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scenario = small_scenario()
    sweep = write_sweep(scenario, tmp_path, provider(scenario.spec()))
    run_in_process(sweep, tmp_path / "out/demo")
    exec(code, {})


def test_the_calls_on_a_report_run(inputs):
    page = DOCS / "reference/python.md"
    calls = [span for span in spans(page) if re.fullmatch(r"report\.\w+\(.*\)", span)]
    assert calls
    for call in calls:
        eval(call, {"report": voirdire.read_report("out/today")})
