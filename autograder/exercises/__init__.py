"""Each exercise's checks, known mistakes and hints: one module for each lesson."""
