"""Lesson 17: pretraining."""
