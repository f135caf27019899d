"""A Gradescope autograder: `bundle` makes its zip, and `__main__` runs there on each submission."""
