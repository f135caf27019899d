"""Lesson 08: cross-attention."""
