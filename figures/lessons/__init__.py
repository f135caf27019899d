"""The pictures in the lessons' text: one module for each lesson."""
