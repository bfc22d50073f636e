"""Turns a provider's response into a priced reply or a failure, for live and batch calls alike."""

from typing import Any, cast

from voirdire.config.endpoints import endpoint, is_first_party
from voirdire.config.prices import BATCH, STANDARD
from voirdire.providers import http
from voirdire.providers.adapter import Adapter, Completion
from voirdire.providers.billing import Bill, bill
from voirdire.providers.call import (
    Failure,
    FailureKind,
    Prompt,
    Reply,
    ReplyStatus,
    Target,
    prompt_text,
)
from voirdire.providers.classification import classify_error, classify_finish, is_failure

_SMALLEST_CONTEXT = 250
_USUAL_CONTEXTS = frozenset(2**power + slack for power in range(11, 21) for slack in range(-4, 3))


def read_reply(
    adapter: Adapter, target: Target, body: Any, cost_usd: float | None = None, batch: bool = False
) -> Reply | Failure:
    """Read the body of a successful response. `cost_usd` is a cost that its headers gave."""
    try:
        completion = adapter.parse(body)
        usage = completion.usage.without_placeholders(has_text=bool(completion.text))
        usage = usage._replace(cost_usd=cost_usd) if cost_usd else usage
        billed = bill(usage, target.price, BATCH if batch else usage.service or _assumed(target))
        error = completion.error or body.get("error")
        result = _classified(completion._replace(usage=usage), error, billed)
        return mark_cut_off(result, target.max_tokens if target.full_cap else None)
    except http.MALFORMED as error:
        first = body[0] if isinstance(body, list) and body else body
        if isinstance(first, dict) and (first.get("error") or first.get("object") == "error"):
            return classify_error(None, first)
        return Failure("transient", f"unreadable reply ({type(error).__name__})", maybe_billed=True)


def mark_cut_off(result: Reply | Failure, working_cap: int | None) -> Reply | Failure:
    """Return a reply as `cut_off` if it might have gone on under the full cap."""
    if working_cap is None or isinstance(result, Failure):
        return result
    used = (result.output_tokens or 0) / working_cap
    # An unknown finish reason also gives `truncated`, so a short reply is not taken as cut off.
    is_cut_off = used >= 1 or (result.status == "truncated" and not 0 < used < 0.5)
    return result._replace(status="cut_off") if is_cut_off else result


def _assumed(target: Target) -> str:
    """The service of a reply that names none: the one asked for, unless that is a discount."""
    return STANDARD if target.service == "flex" else target.service


def _classified(completion: Completion, error: Any, billed: Bill) -> Reply | Failure:
    usage, text = completion.usage, http.valid_utf8(completion.text)
    finish = completion.finish_reason and http.one_line(completion.finish_reason)
    if error:
        result = classify_error(None, error)
    elif is_failure(outcome := completion.status or classify_finish(finish, bool(text))):
        result = Failure(cast(FailureKind, outcome), f"the reply ended with finish reason {finish}")
    elif outcome in ("ok", "truncated"):
        result = Reply(cast(ReplyStatus, outcome), text, completion.logprobs)
    else:
        result = Reply(cast(ReplyStatus, outcome), text or finish or "")
    if isinstance(result, Failure):
        return result._replace(cost_usd=billed.cost_usd, maybe_billed=True)
    return result._replace(
        version=http.valid_utf8(completion.version) if completion.version else None,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost_usd=billed.cost_usd,
        standard_usd=billed.standard_usd,
        cache_read_tokens=usage.cache_read_tokens,
        prompt_cache_saved_usd=billed.prompt_cache_saved_usd,
        thinking_tokens=usage.thinking_tokens,
        finish_reason=finish,
    )


def check_prompt_was_read(target: Target, prompt: Prompt, reply: Reply) -> Reply:
    """
    Return the reply as `too_long` if the server silently cut the prompt, as Ollama does.
    The only evidence is the number of tokens that the server says it read.
    """
    read = reply.input_tokens or 0
    if read < _SMALLEST_CONTEXT or reply.status not in ("ok", "truncated"):
        return reply
    text = prompt_text(prompt)
    # A count equal to a usual context size suggests a cut, but can occur by chance. It is trusted
    # only over plain HTTP, where self-hosted servers that cut prompts are found.
    is_round = read in _USUAL_CONTEXTS and endpoint(target.pool).startswith("http://")
    # English takes about four characters a token, and a word takes at least one.
    cut = (
        read >= (target.context_tokens or 2**31) - 4
        or (is_round and len(text.encode(errors="replace")) > 4.25 * read)
        or (len(text) > 5 * read and len(text.split()) > 1.5 * read)
    )
    if not cut or is_first_party(target.pool):
        return reply
    message = (
        f"the server read only {read:,} tokens of a prompt of {len(text):,} characters. "
        f"Raise its context size. The reply was: {reply.text}"
    )
    return reply._replace(status="too_long", text=message, logprobs=None)
