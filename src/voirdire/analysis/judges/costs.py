"""What each judge's calls cost."""

from voirdire.report.row_filters import grouped, where
from voirdire.report.run import Run


def judge_costs(run: Run) -> dict[str, float]:
    """Returns the dollars billed for 1,000 calls, for the judges that had a price and were called.

    Replies from the shared cache are left out, and so is a judge that shared all of another's.
    """
    costs = {}
    for judge, usage in grouped(where(run.usage, audited=True), "model").items():
        calls = sum(sum(each.statuses.values()) - each.cached for each in usage)
        total = sum(each.cost_usd or 0 for each in usage)
        is_billed = total or any(each.input_tokens for each in usage)
        if calls and is_billed and not where(usage, cost_usd=None):
            costs[judge] = 1000 * total / calls
    return costs
