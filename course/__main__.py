"""`python -m course` is the same as `decoder-course`."""

from course.cli import main

if __name__ == "__main__":
    main()
