"""Canvas, Moodle and Gradescope: what they hand us, and what they take back."""
