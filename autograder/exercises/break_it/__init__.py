"""Lesson 13: break it."""
