"""Realistic pairs of graphs of any size, with their gold links."""

from dist_ea.generation.pairs import GeneratedPair, generate
from dist_ea.generation.recipe import Recipe

__all__ = ["GeneratedPair", "Recipe", "generate"]
