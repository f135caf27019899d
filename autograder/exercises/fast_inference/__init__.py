"""Lesson 21: fast inference."""
