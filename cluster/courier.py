"""A Ray job that prints a sweep's report, for a client that cannot read the output folder.

Clients run this module on the cluster by name, so its name and its marker cannot change.
"""

import base64
import gzip
import sys

from voirdire.store.storage import Storage

_MARKER = "voirdire-report:"


def report_in_log(log: str) -> bytes | None:
    """The report.json in this job's log, if there was one to print."""
    for line in log.splitlines():
        if line.startswith(_MARKER):
            return gzip.decompress(base64.b64decode(line.removeprefix(_MARKER)))
    return None


if __name__ == "__main__":
    if report := Storage(sys.argv[1]).read("report.json"):
        print(_MARKER + base64.b64encode(gzip.compress(report)).decode())
