"""The report as Python programs get it: its stored fields, its tables and how it shows itself."""

from typing import Any

import pyarrow as pa
from pydantic import computed_field

from voirdire.report.export import report_table, report_tables
from voirdire.report.overview import Overview
from voirdire.report.publish.figures import Figure, figure, figures
from voirdire.report.publish.markup import latex, markdown
from voirdire.report.publish.tables import text_table
from voirdire.report.recommendation import recommendation
from voirdire.report.schema import ReportData


class Report(ReportData):
    """The results of an audit.

    Lists have rows for each dataset and, if there are several, pooled rows. The kin effects have
    pooled rows always; findings, health and agreement have only those.
    """

    @computed_field  # type: ignore[prop-decorator]
    @property
    def headline(self) -> str:
        """The result in one sentence, with which the page and the terminal summary begin."""
        return Overview(self).headline

    @computed_field  # type: ignore[prop-decorator]
    @property
    def recommendation(self) -> str:
        """Which judge to use, or why none can be recommended. Empty if there is only one."""
        return recommendation(self)

    def tables(self) -> dict[str, pa.Table]:
        """Every list of rows as an Arrow table, by its name."""
        return report_tables(self)

    def table(self, name: str) -> pa.Table:
        """One list of rows, such as `leaderboard`, as an Arrow table."""
        return report_table(self, name)

    def to_pandas(self, name: str) -> Any:
        """One list of rows as a DataFrame. It needs pandas."""
        return self.table(name).to_pandas(maps_as_pydicts="strict")

    def to_markdown(self, name: str = "summary") -> str:
        """One table to quote, such as `leaderboard`, with its caption and notes, as Markdown."""
        return markdown(text_table(Overview(self), name))

    def to_latex(self, name: str = "summary") -> str:
        """The same table for LaTeX. Its first line names the packages that it needs."""
        return latex(text_table(Overview(self), name), name)

    def figure(self, name: str = "summary", *, top: int | None = None) -> Figure:
        """The chart `summary`, `leaderboard` or `judges`, or only its first `top` rows."""
        return figure(Overview(self), name, top)

    def figures(self) -> dict[str, Figure]:
        """Every chart that the report has the estimates for, by its name."""
        return figures(Overview(self))

    def __repr__(self) -> str:
        return Overview(self).describe()

    __str__ = __repr__

    def _repr_html_(self) -> str:
        # Reading a report should not need Jinja.
        from voirdire.report.page.render import render_fragment

        return render_fragment(self)
