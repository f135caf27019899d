"""Lesson 22: chat."""
