"""Which judge to use, or why none can be recommended, in words."""

from voirdire.report.formatting import count, dollars, interval, listing, number, percent, points
from voirdire.report.probes import tests_of
from voirdire.report.row_filters import distinct, grouped, where
from voirdire.report.schema import ACCUSED, ReportData
from voirdire.report.scorecard_rows import Scorecard


def recommendation(report: ReportData) -> str:
    """Return a few sentences, or none if there is only one judge."""
    cards = report.scorecard
    if len(cards) < 2:
        return ""
    best, chosen = where(cards, best=True), where(cards, recommended=True)
    if chosen:
        return " ".join(filter(None, [_choice(report, chosen[0], best[0]), _jury(report)]))
    if where(report.findings, provisional=True):
        return "No judge is recommended until the sweep has finished."
    if not distinct(cards, "value"):
        return f"No judge can be recommended. {cards[0].reason}"
    reasons = [
        f"{listing(distinct(rows, 'judge'), 3)}: {why}"
        for why, rows in grouped(sorted(cards, key=lambda card: not card.best), "ruled_out").items()
    ]
    cure = (
        f"Harden the prompt of {best[0].judge}, which agrees most with the labels." if best else ""
    )
    cure *= bool(best and best[0].broken_by)
    said = f"No judge can be recommended ({'; '.join(reasons[:4])})."
    return " ".join(filter(None, [said, cure, _jury(report)]))


def panel_in_words(report: ReportData) -> str:
    """Say how many independent votes the judges amount to, and how a jury of them did."""
    sentences = []
    for row in report.jury:
        if row.votes is not None:
            sentences.append(
                f"The errors of {count(row.panel, 'judge')} correlate at "
                f"{number(row.correlation)}, so they amount to {number(row.votes, 1)} independent "
                "votes."
            )
        if row.value is None and row.panel > 2:
            sentences.append(row.reason or "")
        elif row.value is not None and not row.recommended:
            sentences.append(
                f"A jury of {len(row.judges)} does not beat {row.best} on held-out items "
                f"({points(row.value)} points, 95% CI {interval(row.low, row.high)})."
            )
    return " ".join(sentences)


def _choice(report: ReportData, card: Scorecard, best: Scorecard) -> str:
    fit, is_probed = where(report.scorecard, ruled_out=None), bool(tests_of(report))
    text = f"Use {card.judge} as the judge. It agrees with {percent(card.value)} of the labels"
    if card.best:
        text += ", the most of any"
    else:
        worse = points(-(card.difference_low or 0), signed=False)
        text += f", not significantly less than {best.judge} (at worst {worse} points less)"
    text += ", and no probe breaks it." if is_probed else "."
    unpriced = [each.judge for each in where(fit, cost_usd=None) if each is not card]
    if card.cost_usd is not None:
        cheapest = ", the least of those that qualify" * (len(fit) - len(unpriced) > 1)
        text += f" It costs {dollars(card.cost_usd)} for 1,000 judgments{cheapest}."
    if unpriced:
        text += f" {listing(unpriced, 3)} would do too, if cheaper: no cost is known."
    if card.grade in ACCUSED:
        verb = "favours" if card.grade == "favours_kin" else "is suspected of favouring"
        text += f" It {verb} its kin, so correct its figures with labels."
    return text + " No probe has tested it." * (not is_probed)


def _jury(report: ReportData) -> str:
    return "".join(
        f"A majority of {listing(row.judges, 7)} agrees {points(row.value, signed=False)} points "
        f"more than {row.best} on held-out items (95% CI {interval(row.low, row.high)}), so use "
        "that jury if it is worth "
        + ("the calls." if row.cost_usd is None else f"{dollars(row.cost_usd)} for 1,000.")
        for row in where(report.jury, recommended=True)
    )
