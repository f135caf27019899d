"""The quiz: a paper for each student, about their own code. See docs/term.md.

papers    what was asked of whom. A paper, once made, is stored and never changes.
key       key.csv, in which a marker types the points
marks     each student's points, derived from those two

making    the command `quiz`
drawing   new papers, no two with the same answers. It and `own_code` load torch.
own_code  the questions on students' code, from the sandbox
printing  papers.html, with each paper on one page
"""
