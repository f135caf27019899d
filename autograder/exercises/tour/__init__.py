"""Lesson 00: the tour."""
