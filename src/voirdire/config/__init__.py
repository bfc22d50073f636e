"""The sweep file: its validated models, its reader, and the lineage that it declares."""

from voirdire.config.sweep import Sweep

__all__ = ["Sweep"]
