"""nbgrader's settings, for `decoder-course build` and for an instructor's course root."""

c = get_config()  # noqa: F821  (nbgrader provides it)

c.CourseDirectory.course_id = "decoder-course"
