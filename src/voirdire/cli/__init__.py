"""The command line."""

import os

# Arrow reads this when it is imported. Its own allocator keeps what other threads have freed.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
