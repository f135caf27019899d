"""Lesson 20: sliding windows, packed documents and left padding."""
