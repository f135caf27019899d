"""What keeps a lesson running to its end in a student's own kernel. No marking ever uses it."""
