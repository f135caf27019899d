"""Lesson 12: speed and the GPU."""
