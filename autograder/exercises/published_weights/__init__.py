"""Lesson 14: published weights."""
