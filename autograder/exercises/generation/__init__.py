"""Lesson 11: generation."""
