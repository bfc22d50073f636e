"""The terminal summary of a report. It follows the page's order, and fits on a screen."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from voirdire.cli.summary import findings, judges, leaderboards, papers, probes, scores
from voirdire.cli.terminal import out
from voirdire.report.formatting import listing
from voirdire.report.model import Report
from voirdire.report.overview import Overview

SCREEN_LINES = 40


class _Section(NamedTuple):
    name: str
    show: Callable[[Overview], None]
    priority: int
    """Sections with a lower number get their room first."""


# Priority 0 is for the studies that a user asked for, and paid for.
_SECTIONS = (
    _Section("the scorecard", partial(probes.print_scorecard, probed=True), 0),
    _Section("probes", probes.print_probes, 0),
    _Section("judge variants", judges.print_variants, 0),
    _Section("mean scores", scores.print_scores, 1),
    _Section("the criteria", scores.print_criteria, 1),
    _Section("errors against the labels", scores.print_errors, 1),
    _Section("win rates", leaderboards.print_win_rates, 2),
    _Section("judge health", judges.print_health, 3),
    _Section("the scorecard", partial(probes.print_scorecard, probed=False), 3),
    _Section("the effect of reasoning", papers.print_reasoning, 0),
    _Section("preference leakage", papers.print_leakage, 4),
    _Section("the matched baseline", papers.print_baseline, 4),
    _Section("rank self-bias", papers.print_self_bias, 0),
    _Section("diversity", papers.print_diversity, 0),
)


def print_summary(report: Report) -> None:
    """Print the findings and notes, then the tables that have room, and name those that do not."""
    overview = Overview(report)
    heights = {section: _height(section.show, overview) for section in _SECTIONS}
    # The last three lines are for the names of the sections that are left out.
    room, left_out = SCREEN_LINES - 3 - _height(findings.print_findings, overview), set()
    by_priority = sorted(filter(heights.get, _SECTIONS), key=lambda section: section.priority)
    has_figures = overview.head_to_head or overview.scores or overview.ranking
    for section in by_priority:
        # A summary always has one table of figures, and one study's if there is a study.
        is_needed = section is by_priority[0] and (section.priority == 0 or not has_figures)
        if heights[section] <= room or is_needed:
            room -= heights[section]
        else:
            left_out.add(section)
    findings.print_findings(overview)
    for section in _SECTIONS:
        if section not in left_out:
            section.show(overview)
    if names := [section.name for section in _SECTIONS if section in left_out]:
        out.print(f"\nreport.html also has {listing(names, len(names))}.", style="dim")


def _height(show: Callable[[Overview], None], overview: Overview) -> int:
    with out.capture() as capture:
        show(overview)
    return capture.get().count("\n")
