"""Audit LLM judges for bias towards themselves and related models."""

from importlib import import_module
from typing import TYPE_CHECKING

from voirdire.errors import InputError, StoreError, VoirdireError

__all__ = [
    "Comparison",
    "InputError",
    "Report",
    "StoreError",
    "VoirdireError",
    "analyze",
    "compare",
    "read_report",
    "redact",
]

if TYPE_CHECKING:
    from voirdire.analysis.analyze import analyze
    from voirdire.analysis.compare.folders import compare
    from voirdire.analysis.redact import redact
    from voirdire.report.comparison import Comparison
    from voirdire.report.files import read_report
    from voirdire.report.model import Report
else:
    # Every worker process imports this package, and none of them needs SciPy.
    _MODULES = {
        "analyze": "analysis.analyze",
        "compare": "analysis.compare.folders",
        "Comparison": "report.comparison",
        "read_report": "report.files",
        "redact": "analysis.redact",
        "Report": "report.model",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'voirdire' has no attribute {name!r}")
        return getattr(import_module(f"voirdire.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
