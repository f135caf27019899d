"""Lesson 07: add, norm and feed-forward."""
