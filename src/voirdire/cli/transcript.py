"""Prints transcripts: what a model was asked, its whole reply, and how that was read."""

import json
import math
from collections.abc import Iterable
from typing import Any

from rich.text import Text

from voirdire.cli.terminal import out, say
from voirdire.engine.results.stage_results import SIMULATED
from voirdire.judging.pointwise import criterion_of
from voirdire.pipeline.transcripts import Reading, Transcript
from voirdire.report.formatting import count, percent, printable

_TOP_TOKENS = 5


def print_transcripts(transcripts: Iterable[Transcript], *, requests: bool = True) -> None:
    """Print each request once, followed by the reply of every model that was sent it."""
    groups: dict[str, list[Transcript]] = {}
    for transcript in transcripts:
        key = json.dumps([_title(transcript), transcript["messages"] if requests else None])
        groups.setdefault(key, []).append(transcript)
    for group in groups.values():
        say(f"\n== {_title(group[0])}", "bold")
        for message in group[0]["messages"] if requests else ():
            say(f"{message['role']}:", "bold")
            print_quoted(message["content"])
        for transcript in group:
            _print_reply(transcript, requests)


def _title(transcript: Transcript) -> str:
    a, b = transcript["candidate_a"], transcript["candidate_b"]
    about = f": A is {a}, B is {b}" if b else f": {a}" if a else ""
    title = f"{transcript['stage']} stage, item {transcript['item']} of {transcript['dataset']}"
    if transcript["labels"]:
        return f"{title}{about}; the labels say: {_scores(transcript['labels'])}"
    if transcript["label_side"] is None:
        return title + about
    return f"{title}{about}; the labels say: {_winner(transcript, 'label_side')}"


def _print_reply(transcript: Transcript, with_settings: bool) -> None:
    replies = transcript["replies"]
    simulated = any((reply["version"] or "").startswith(SIMULATED) for reply in replies)
    say(f"\n-- {transcript['called']}{' (simulated)' * simulated}", "bold cyan")
    if with_settings:
        say(f"sent with: {_fields(transcript['settings'])}", "dim")
    for number, reply in enumerate(replies, 1):
        which = f" {number} of {len(replies)}" if len(replies) > 1 else ""
        say(f"{'error' if reply['status'] == 'error' else 'reply'}{which} ({_about(reply)}):")
        print_quoted(reply["text"] or "")
        if top := sorted(reply["logprobs"] or [], key=lambda entry: -entry[1])[:_TOP_TOKENS]:
            tokens = (f"{token!r} {percent(math.exp(min(logprob, 0)))}" for token, logprob in top)
            say(f"likeliest first tokens: {', '.join(tokens)}")
    if len(replies) > 1:
        say("The earliest usable reply counts, or else the last.", "dim")
    if not replies:
        unsent = transcript["status"] == "too_long"
        say("Not sent: it exceeds `context_tokens`." if unsent else "Its reply is not in calls/.")
    if with_settings and transcript["reader"]:
        say(f"read by: {_fields(transcript['reader'])}", "dim")
    style = "green" if transcript["status"] == "ok" else "red"
    say(f"read as: {_reading(transcript)}", style)


def _about(reply: dict[str, Any]) -> str:
    # The logprobs protocol asks for one token, so being cut off there is no fault.
    status = None if reply["logprobs"] and reply["status"] == "truncated" else reply["status"]
    facts = [reply["failure"] or status, reply["version"]]
    if reply["finish_reason"]:
        facts.append(f"finish reason {reply['finish_reason']}")
    if reply["output_tokens"] is not None:
        facts.append(count(reply["output_tokens"], "output token"))
    if reply["thinking_tokens"]:
        facts.append(f"{reply['thinking_tokens']:,} of them thinking")
    return ", ".join(filter(None, [*facts, "from the cache" * reply["cached"]]))


def _reading(transcript: Transcript) -> str:
    reading = transcript["reading"]
    if transcript["status"] != "ok":
        return f"{transcript['status']}, so it is left out"
    scale = transcript["reader"].get("scale")
    if transcript["reader"].get("criteria"):
        reflected = scale and scale["best"] < scale["worst"]
        return _scores(reading) + " (reflected so that higher is better)" * bool(reflected)
    if "score" in reading and scale and scale["best"] < scale["worst"]:
        given = scale["best"] + scale["worst"] - reading["score"]
        return f"score {reading['score']:g} (its {given:g}, reflected so that higher is better)"
    if transcript["side"] is None:
        return ", ".join(f"{name} {value:g}" for name, value in reading.items()) or "usable text"
    if max(reading.values()) == 1:
        return _winner(transcript, "side")
    a, tie, b = (percent(reading[name]) for name in ("p_first", "p_tie", "p_second"))
    return f"{_winner(transcript, 'side')} (A {a}, tie {tie}, B {b})"


def _scores(scores: Reading) -> str:
    return ", ".join(
        f"{criterion_of(name) or name} {'missing' if value is None else f'{value:g}'}"
        for name, value in scores.items()
    )


def _winner(transcript: Transcript, column: str) -> str:
    a, b = transcript["candidate_a"], transcript["candidate_b"]
    return {1: f"A ({a}) wins", -1: f"B ({b}) wins"}.get(transcript[column], "a tie")


def _fields(fields: dict[str, Any]) -> str:
    return ", ".join(
        f"{name} {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in fields.items()
    )


def print_quoted(text: str) -> None:
    """Print text behind a bar, so that no line of it can pass for the command's own output."""
    for line in text.split("\n"):
        out.print(Text.assemble(("  | ", "dim"), printable(line.expandtabs())), soft_wrap=True)
