"""Lesson 04: attention."""
