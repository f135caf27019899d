"""Lesson 02: embedding."""
