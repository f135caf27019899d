"""Lesson 16: byte-level byte-pair encoding."""
