"""Lesson 09: the stack and its head."""
