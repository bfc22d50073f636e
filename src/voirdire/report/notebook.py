"""How a report shows itself at a Python prompt."""

from voirdire.report.formatting import listing, printable
from voirdire.report.model import Report
from voirdire.report.overview import GRADES, Overview
from voirdire.report.row_filters import distinct, grouped


def describe(report: Report) -> str:
    """Return a few lines: the headline, the size of the data, and the judges of each grade."""
    overview = Overview(report)
    lines = [f"<{'Provisional report' if overview.provisional else 'Report'}: {overview.headline}"]
    lines.append(", ".join(overview.counts))
    for grade, findings in grouped(report.findings, "grade").items():
        lines.append(f"{GRADES[grade]}: {listing(distinct(findings, 'judge'))}")
    if overview.simulated:
        lines.append(f"simulated: {listing(sorted(overview.simulated))}")
    lines.append('See .findings, and .to_pandas("leaderboard") or .table(...) for any list.>')
    return "\n  ".join(printable(line) for line in lines if line)
