"""Renders a report as an HTML page.

Each file in templates/sections is one section, and they appear in the order of their names. A
section sets `title`. If it renders nothing, it is one line that gives its `absent`, or is left out
if it sets none. If it sets `folded`, that sentence stands for it until the reader unfolds it.
templates/parts.html has the macros.
"""

import base64
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from voirdire.config.lineage import RELATIONS
from voirdire.report import formatting, ranking, row_filters
from voirdire.report.overview import GRADES, Overview
from voirdire.report.page import columns, history, names, text
from voirdire.report.page.axis import axis_for, shade
from voirdire.report.publish.figures import figure_url
from voirdire.report.schema import ReportData
from voirdire.report.win_rate_rows import REFERENCES
from voirdire.stats.bootstrap import ALPHA


class _Section(NamedTuple):
    anchor: str
    title: str
    body: Markup
    absent: str
    folded: str


def render(report: ReportData) -> str:
    """Return the page's HTML. The same report always gives the same text."""
    context = _report_context(report)
    return render_document("page.html", **context, sections=list(_sections(context)))


def render_fragment(report: ReportData) -> str:
    """Return the findings as HTML that can sit in a notebook: no script, and no global style."""
    return _environment().get_template("notebook.html").render(_report_context(report))


def render_document(template: str, **context: object) -> str:
    """Render a template that extends document.html. It has the macros of parts.html as `ui`.

    `simulated` names the simulated models. Given `model_names`, all the models on the page, tables
    show the part that differs of long names that begin alike.
    """
    style, script = _assets(".css"), _assets(".js")
    page = _environment().get_template(template)
    return page.render(
        _with_macros(context), style=style, script=script, policy=policy(style, script)
    )


def policy(style: str, script: str) -> str:
    """Return a policy that allows only these. It is a second defence, in case escaping fails."""
    return (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'"
    )


def _report_context(report: ReportData) -> dict[str, object]:
    overview = Overview(report)
    context = {"report": report, "overall": report.overall, "overview": overview}
    model_names = [*report.judges, *report.candidates]
    return _with_macros({**context, "simulated": overview.simulated, "model_names": model_names})


def _with_macros(context: dict[str, object]) -> dict[str, object]:
    return {**context, "ui": _environment().get_template("parts.html").make_module(context)}


def _sections(context: dict[str, object]) -> Iterator[_Section]:
    environment = _environment()
    for name in environment.list_templates(filter_func=lambda name: name.startswith("sections/")):
        module = environment.get_template(name).make_module(context)
        settings, body = vars(module), Markup(module).strip()
        absent = "" if body else settings.get("absent", "")
        if body or absent:
            anchor = PurePosixPath(name).stem.partition("-")[2]
            yield _Section(anchor, settings["title"], body, absent, settings.get("folded", ""))


def _assets(suffix: str) -> Markup:
    """Return all the style sheets, or all the scripts, in the order of their names."""
    found = (files(__package__) / "templates").iterdir()
    chosen = sorted((each for each in found if each.name.endswith(suffix)), key=str)
    return Markup("\n".join(each.read_text(encoding="utf-8") for each in chosen))


def _digest(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"


def page_environment(package: str) -> Environment:
    """Return an environment for a package's templates, in which users' text stays text."""
    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        finalize=text.escape_controls,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # Folding constants takes longer than it saves on one page.
    )


@cache
def _environment() -> Environment:
    environment = page_environment(__package__)
    environment.globals.update(axis_for=axis_for, shade=shade, RELATIONS=RELATIONS, ALPHA=ALPHA)
    environment.globals.update(figure_url=figure_url)
    environment.globals.update(GRADES=GRADES, MEASURES=formatting.MEASURES, REFERENCES=REFERENCES)
    environment.globals.update(charts=history.charts, MAX_CHARTS=history.MAX_CHARTS)
    for function in formatting.count, formatting.dollars, formatting.listing, text.prose:
        environment.filters[function.__name__] = function
    for name in "number", "percent", "points", "probability", "upper_bound":
        environment.filters[name] = text.typeset(getattr(formatting, name))
    filters = (
        *row_filters.FILTERS,
        *(ranking.baselines, ranking.ranks_among, names.cut, names.short_names, text.breakable),
        *(columns.explained, columns.labelled, columns.tags_in),
    )
    environment.filters.update({each.__name__: each for each in filters})
    return environment
