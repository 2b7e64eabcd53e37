"""The course behind `minitorch course`. Programs import only the names in `__all__`.

A lesson (`lessons/`, with its text in `pages/`) names some of the library's functions. `source`
writes them out with blank bodies, into a `workspace`. `grading` starts a `worker` for each lesson,
which puts the `student`'s bodies in the library's place, and runs checks that `compare` the two.
"""

from minitorch.learn.course.interactive import load, using

__all__ = ["load", "using"]
