"""Widgets that run the student's code, mistakes and all. docs/explorers.md describes each."""

from explorers.masks import explore_masks

__all__ = ["explore_masks"]
