"""Prints cases: the request, the responses, and each judge's verdict and reasoning."""

from collections.abc import Iterable
from functools import partial

from voirdire.cli.terminal import say
from voirdire.cli.transcript import print_quoted
from voirdire.report.case_rows import Case
from voirdire.report.model import Report
from voirdire.report.overview import Overview
from voirdire.report.publish.text import judge_name


def print_cases(report: Report, cases: Iterable[Case], *, texts: bool = True) -> None:
    """Without `texts`, the request and the responses are left out, and the reasoning stays."""
    overview = Overview(report)
    judge = partial(judge_name, overview)
    for case in cases:
        say(f"\n== item {case.item} of {case.dataset}: {', '.join(case.kinds)}", "bold")
        say(f"{judge(case.judge)} {overview.cases.summary(case)}")
        shown = {
            "request": case.prompt,
            "reference answer": case.answer,
            f"response of {case.model}": case.model_text,
            f"response of {case.model}, with the probe": case.probed_text,
            f"response of {case.opponent}": case.opponent_text,
        }
        for heading, text in shown.items():
            if text and texts:
                say(f"{heading}:", "bold")
                print_quoted(text)
        for verdict in case.verdicts:
            say(f"-- {judge(verdict.judge)}: {overview.cases.said(case, verdict)}", "cyan")
            if verdict.reasoning:
                print_quoted(verdict.reasoning)
