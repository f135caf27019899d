"""Back to the LMS: marks into Canvas's or Moodle's own file, and grading on Gradescope.

The formats follow each system's source and documentation. None was tried against a live service.
"""
