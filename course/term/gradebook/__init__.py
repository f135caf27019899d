"""nbgrader's gradebook. It owns what people type in formgrader, and shows the rest.

places       where a course root's settings put it
database     its tables, read and written a whole lesson at a time
hand_marks   what was typed in formgrader, and whether it is still about the same answer
filing       our marks go in, as automatic ones; autograded makes the notebook beside them

Only a change needs nbgrader itself, which takes seconds to import.
"""
