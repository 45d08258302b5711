"""dist-ea finds the entities that two knowledge graphs have in common."""

from dist_ea.api import align, benchmark, evaluate, generate
from dist_ea.errors import InputError

__all__ = ["InputError", "align", "benchmark", "evaluate", "generate"]
