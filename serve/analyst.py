"""The deployment that computes statistics, which would block the gateway's event loop."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from voirdire.config.sweep import Sweep
from voirdire.serve.checks import CheckKind, check_judgments, check_lineage, reply_with_findings
from voirdire.serve.errors import ApiError, JsonReply
from voirdire.serve.limits import ServiceLimits
from voirdire.serve.parsing import parse
from voirdire.serve.requests import JudgmentsCheck, LineageCheck


class Analyst:
    """Computes one check at a time, on a thread of its own."""

    def __init__(self, sweep: Sweep, limits: ServiceLimits) -> None:
        self._sweep, self._limits = sweep, limits
        self._thread = ThreadPoolExecutor(1)
        self._busy_since: float | None = None
        import_module("voirdire.analysis.build")

    async def check(self, kind: CheckKind, body: bytes) -> JsonReply:
        return await asyncio.wrap_future(self._thread.submit(self._compute, kind, body))

    async def check_health(self) -> None:
        """Fail when a check overruns. A thread cannot be stopped, but Serve replaces a replica."""
        since = self._busy_since
        if since is not None and time.monotonic() > since + self._limits.analysis_timeout_s:
            raise TimeoutError("an analysis has outlasted its caller's deadline")

    def _compute(self, kind: CheckKind, body: bytes) -> JsonReply:
        sweep, limits = self._sweep, self._limits
        self._busy_since = time.monotonic()
        try:
            if kind == "lineage":
                return reply_with_findings(
                    check_lineage(parse(LineageCheck, body, limits), sweep, limits)
                )
            return reply_with_findings(
                check_judgments(parse(JudgmentsCheck, body, limits), sweep, limits)
            )
        except ApiError as error:
            return error.reply
        finally:
            self._busy_since = None
