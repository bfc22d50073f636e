"""No doomed sweep is paid for, and each cure calls again only for the rows that it can help."""

import re
from collections import Counter

import pytest

from tests.sweeps import judgments, notes, run_in_process, small_scenario, with_options, write_sweep
from voirdire.errors import InputError
from voirdire.simulation.config import Faults, Scripted
from voirdire.simulation.judges import THINKING_MODEL

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_statistics")]

THINKS = THINKING_MODEL.model_dump(exclude_defaults=True)


class Sweep:
    """One judge, with six rows for each item."""

    def __init__(self, provider, folder, items=4, judge="alder", faults=None, **behaviour):
        self.scenario = small_scenario(items, (judge,), **behaviour)
        self.simulator = provider(self.scenario.spec(faults=faults or Faults()))
        self.folder, self.out = folder, folder / "out"

    def run(self, options=None, **settings):
        """Return the report, and keep the number of requests that this run made."""
        path = write_sweep(self.scenario, self.folder, self.simulator, **settings)
        before, run = self.simulator.total("requests"), with_options(**options or {})
        report = run_in_process(path, self.out, run=run)
        self.requests = self.simulator.total("requests") - before
        return report

    def statuses(self):
        return Counter(judgments(self.out)["status"].to_pylist())

    def first_prompt(self):
        """A pattern that matches the requests of one item."""
        line = (self.folder / "chat.items.jsonl").read_text().splitlines()[0]
        return re.escape(re.search(r'"prompt": ?"([^"\\]*)', line)[1])


@pytest.fixture
def sweep(provider, tmp_path):
    return lambda **settings: Sweep(provider, tmp_path, **settings)


def rejection(message, status=400, **when):
    body = {"error": {"message": message, "type": "invalid_request_error"}}
    return Faults(scripted=[Scripted(status=status, body=body, **when)])


@pytest.mark.parametrize("judge", ["alder", "cedar"])
def test_a_thinking_model_keeps_logprobs_where_a_setting_allows(sweep, judge):
    each = sweep(judge=judge, **THINKS)
    report = each.run()
    assert (each.statuses(), report.run.usage[0].protocol) == ({"ok": 24}, "logprobs")
    assert each.simulator.total("answered") == 24
    assert "only when it does not think" in notes(report)
    assert (notes(each.run()), each.requests) == (notes(report), 0)


def test_thinking_that_the_user_asked_for_is_not_turned_off(sweep):
    each = sweep(**THINKS)
    report = each.run(model={"params": {"reasoning_effort": "low"}})
    assert (each.statuses(), report.run.usage[0].protocol) == ({"ok": 24}, "text")
    assert "cap was raised" in notes(report)


@pytest.mark.parametrize("stated", [None, 2048])
def test_a_cap_that_does_not_fit_the_context_is_lowered_unless_the_user_set_it(sweep, stated):
    said = "'max_tokens' is too large: 2048 does not fit in a maximum context length of 2048."
    each = sweep(faults=rejection(said, matching='tokens": ?2048'))
    settings = {"protocol": "reasoned", "model": {"max_output_tokens": stated}}
    if stated:
        with pytest.raises(InputError, match=r"too large.*`max_output_tokens`"):
            each.run(**settings)
    else:
        assert "halved" in notes(each.run(**settings))
        assert each.statuses() == {"ok": 24}


def test_a_cap_that_the_server_counts_against_the_prompt_is_lowered(sweep):
    said = "The context length is 2048, and you asked for 90 in the prompt, 2048 in the completion."
    each = sweep(items=1, faults=rejection(said, matching='tokens": ?2048'))
    assert "halved" in notes(each.run(protocol="reasoned"))
    assert each.statuses() == {"ok": 6}


def test_a_refusal_that_names_no_setting_is_cured_by_leaving_settings_out(sweep):
    each = sweep(items=1, faults=rejection("Bad request.", matching='"logprobs"'))
    report = each.run()
    assert (each.statuses(), report.run.usage[0].protocol) == ({"ok": 6}, "text")
    assert "temperature" not in notes(report)


def test_one_lucky_reply_does_not_pass_preflight(sweep):
    choice = {"finish_reason": "stop", "message": {"content": "It depends."}}
    each = sweep(items=100, faults=Faults(scripted=[Scripted(body={"choices": [choice]}, after=1)]))
    assert ("is halted" in notes(each.run(protocol="text")), each.requests) == (True, 24)


def test_a_judge_that_never_gives_a_verdict_is_halted_in_preflight(sweep):
    each = sweep(items=100, faults=Faults(no_verdict=1))
    report = each.run(protocol="text")
    assert (report.run.state, each.requests) == ("incomplete", 24)
    assert "'Both have their merits.'. Give it `protocol: reasoned`" in notes(report)
    assert "same command" not in report.run.next_step
    assert (each.run(protocol="text").run.next_step, each.requests) == (report.run.next_step, 0)
    each.simulator.change(faults=Faults())
    assert each.run({"retry_failed": True, "pilot": 10}, protocol="text").run.next_step is None
    assert each.statuses() == {"ok": 60}


def test_a_sweep_with_no_usable_judgment_is_not_complete(sweep):
    each = sweep(items=1)
    report = each.run(model={"context_tokens": 10})
    assert (report.run.state, each.statuses()) == ("incomplete", {"too_long": 6})
    assert report.run.next_step.startswith("No judgment is usable")


@pytest.mark.parametrize("is_thinking", [False, True])
def test_a_judge_that_turns_unusable_in_mid_run_is_adjusted_or_halted(sweep, is_thinking):
    each = sweep(items=40, faults=Faults())
    message = {"role": "assistant", "content": "" if is_thinking else "It depends."}
    choice = {"finish_reason": "length" if is_thinking else "stop", "message": message}
    script = Scripted(body={"choices": [choice]}, matching='tokens": ?16\\b', after=60)
    each.simulator.change(faults=Faults(scripted=[script]))
    report = each.run(protocol="text", pool={"max_concurrency": 4})
    assert each.simulator.total("scripted") <= 50
    if is_thinking:
        assert (each.statuses(), each.simulator.total("answered")) == ({"ok": 240}, 240)
        assert "cap was raised" in notes(report)
    else:
        assert (report.run.state, "'It depends.'" in notes(report)) == ("incomplete", True)


def test_the_cap_is_raised_for_a_judge_that_thinks_about_only_a_few_rows(sweep):
    choice = {"finish_reason": "length", "message": {"content": "<think>This one is hard."}}
    each = sweep(faults=Faults(scripted=[Scripted(body={"choices": [choice]}, after=9, times=2)]))
    assert "cap was raised" in notes(each.run(protocol="text"))
    assert (each.statuses(), each.requests) == ({"ok": 24}, 26)


@pytest.mark.parametrize("protocol", ["text", "logprobs"])
def test_raising_the_cap_calls_again_for_the_truncated_rows_only(sweep, protocol):
    each = sweep(items=10, thinking_tokens=100, thinking_spread=0.5, logprobs="refused")
    report = each.run(protocol=protocol, model={"max_output_tokens": 130})
    truncated, spent = each.statuses()["truncated"], report.run.usage[0].cost_usd
    assert 0 < truncated < 30
    assert "Raise its `max_output_tokens`" in notes(report)
    report = each.run(protocol=protocol, model={"max_output_tokens": 400})
    assert (each.statuses(), each.requests) == ({"ok": 60}, truncated)
    assert report.run.usage[0].cost_usd > spent, "the replies that were replaced were paid for"
    each.run(protocol=protocol, model={"max_output_tokens": 800})
    assert (each.statuses(), each.requests) == ({"ok": 60}, 0)


def test_retry_failed_calls_again_for_the_failed_rows_only(sweep):
    each = sweep(items=10, faults=Faults(refuse=0.1, block=0.1, no_verdict=0.1))
    each.run(cache="cache")
    failed = 60 - each.statuses()["ok"]
    each.simulator.change(faults=Faults())
    for options, requests in (({}, 0), ({"retry_failed": True}, failed), ({}, 0)):
        each.run(options, cache="cache")
        assert each.requests == requests
    assert each.statuses() == {"ok": 60}
    each.out = each.folder / "from-the-cache"
    each.run(cache="cache")
    assert (each.statuses(), each.requests) == ({"ok": 60}, 0)


def test_a_rejected_item_leaves_the_sweep_complete_and_is_still_tried_on_resume(sweep):
    each = sweep()
    write_sweep(each.scenario, each.folder, each.simulator)
    each.simulator.change(faults=rejection("Something is odd.", matching=each.first_prompt()))
    report = each.run()
    assert (report.run.state, each.statuses()) == ("complete", {"ok": 18, "error": 6})
    assert "Something is odd" in notes(report)
    each.simulator.change(faults=Faults())
    each.run()
    assert (each.statuses(), each.requests) == ({"ok": 24}, 6)


def test_an_item_whose_errors_look_fatal_does_not_keep_a_sweep_incomplete(sweep):
    each = sweep()
    write_sweep(each.scenario, each.folder, each.simulator)
    each.simulator.change(faults=rejection("No route.", 404, matching=each.first_prompt()))
    states = [each.run(pool={"max_concurrency": 1}).run.state for _ in range(3)]
    assert (states[-1], each.statuses()) == ("complete", {"ok": 18, "error": 6})


def test_rejections_of_every_row_do_not_pass_for_a_complete_sweep(sweep):
    each = sweep(faults=rejection("Something is odd.", after=8))
    assert each.run().run.state == "incomplete"


def test_retry_failed_goes_through_rows_that_fail_again_but_not_through_a_doomed_rest(sweep):
    each = sweep(items=30, faults=Faults(no_verdict=0.5))
    each.run({"pilot": 20}, protocol="text")
    failed = each.statuses()["unparsed"]
    each.simulator.change(faults=Faults(no_verdict=1))
    report = each.run({"retry_failed": True}, protocol="text", pool={"max_concurrency": 4})
    assert failed + 38 <= each.requests <= failed + 50
    assert "alder is halted" in notes(report)
