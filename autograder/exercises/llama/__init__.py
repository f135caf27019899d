"""Lesson 19: Llama."""
