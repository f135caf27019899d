"""Lesson 01: tokens and shifting."""
