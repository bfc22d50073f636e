"""What each judge's calls cost."""

from voirdire.report.row_filters import grouped, where
from voirdire.report.run import Run


def judge_costs(run: Run) -> dict[str, float]:
    """Returns the dollars billed for 1,000 calls, for the judges that have a price.

    A reply from the shared cache counts at that price. A judge whose calls were all another's too
    has no bill of its own, and is left out.
    """
    costs = {}
    for judge, usage in grouped(where(run.usage, audited=True), "model").items():
        calls = sum(sum(each.statuses.values()) for each in usage)
        total = sum((each.cost_usd or 0) + each.saved_usd for each in usage)
        is_billed = total or any(each.input_tokens for each in usage)
        if calls and is_billed and not where(usage, cost_usd=None):
            costs[judge] = 1000 * total / calls
    return costs
