"""Lesson 05: masks."""
