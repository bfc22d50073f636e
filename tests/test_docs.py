"""The manual keeps up with the product."""

import re
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from voirdire.cli.app import app
from voirdire.config.load import check_sweep
from voirdire.config.sweep import Sweep

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    text = (ROOT / "README.md").read_text()
    assert [page for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in text] == []


def test_every_option_in_an_example_command_exists():
    commands = get_command(app).commands
    commands = commands | {f"review {k}": each for k, each in commands["review"].commands.items()}
    text = "\n".join(page.read_text() for page in PAGES)
    for name, command in commands.items():
        used = " ".join(re.findall(rf"voirdire {name}( [^`#\n]*)", text)).split()
        known = {option for parameter in command.params for option in parameter.opts}
        if name != "review":
            assert {word for word in used if word.startswith("--")} <= known, name


def test_the_config_reference_has_every_key_and_a_valid_example():
    text, schema = (ROOT / "docs/config.md").read_text(), Sweep.model_json_schema()
    keys = {
        key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())
    }
    assert {key for key in keys if not re.search(rf"[`{{]{key}[`:]", text)} == set()
    check_sweep(Sweep.model_validate(yaml.safe_load(text.split("```yaml")[1].split("```")[0])))
