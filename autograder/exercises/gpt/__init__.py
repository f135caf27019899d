"""Lesson 15: GPT."""
