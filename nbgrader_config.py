"""nbgrader's settings. `decoder-course start --instructor` copies this file to a course root."""

from pathlib import Path

from course.jupyter import FEEDBACK_TEMPLATES
from course.preprocessors import KeepOnlyReports, RefuseBrokenPrivateFiles, kernel_arguments

c = get_config()  # noqa: F821  (nbgrader provides it)

c.CourseDirectory.course_id = "decoder-course"
c.CourseDirectory.root = str(Path(__file__).resolve().parent)

# nbgrader fails a test cell that writes to stderr, even a warning or a progress bar from a right
# answer. A wrong answer makes `check` raise, so stderr can be dropped.
c.IgnorePattern.enabled = True
c.IgnorePattern.pattern = "^"

c.Execute.timeout = 120  # seconds for a cell; `check` stops an endless loop long before
c.Execute.iopub_timeout = 30  # a busy machine is no reason to fail a submission
c.Execute.shutdown_kernel = "immediate"

# Mark with the cases and exercises in private/, if there are any, and keep them out of feedback.
c.Execute.extra_arguments = kernel_arguments(Path(c.CourseDirectory.root))
c.Execute.startup_timeout = 120
c.Autograde.sanitize_preprocessors.prepend([RefuseBrokenPrivateFiles])
c.GenerateFeedback.preprocessors.prepend([KeepOnlyReports])

# Feedback pages that load nothing from the network. Without this line they fetch MathJax from a
# CDN; with it, they show formulas as TeX.
c.GenerateFeedback.HTMLExporter.extra_template_basedirs = FEEDBACK_TEMPLATES

# To hand out and collect on JupyterHub, name a folder that every user can read and write:
# c.Exchange.root = "/srv/nbgrader/exchange"
