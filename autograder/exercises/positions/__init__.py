"""Lesson 03: positional encoding."""
