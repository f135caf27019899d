"""Lesson 18: GPT-2."""
