"""The lessons. Each file holds the checks of one, and the training that it ends with."""

from minitorch.learn.course.lesson import CourseError, Lesson
from minitorch.learn.course.lessons import (
    attention,
    backward,
    blockwise,
    broadcasting,
    convolution,
    data,
    differences,
    forward_mode,
    linear,
    memory,
    normalisation,
    optimizers,
    overfitting,
    parallel,
    primitives,
    profiling,
    recurrence,
    softmax,
    strides,
    tokenizer,
)

ALL = [
    differences.LESSON, primitives.LESSON, backward.LESSON, broadcasting.LESSON, linear.LESSON,
    softmax.LESSON, optimizers.LESSON, data.LESSON, convolution.LESSON, normalisation.LESSON,
    recurrence.LESSON, attention.LESSON, strides.LESSON, forward_mode.LESSON, overfitting.LESSON,
    tokenizer.LESSON, profiling.LESSON, blockwise.LESSON, memory.LESSON, parallel.LESSON,
]  # fmt: skip


def find(text: str) -> Lesson:
    """The lesson that is meant by 6, 06, softmax, 06_softmax or 06_softmax.py."""
    for lesson in ALL:
        number, _, word = lesson.name.partition("_")
        if text in (number, number.lstrip("0"), word, lesson.name, f"{lesson.name}.py"):
            return lesson
    names = ", ".join(lesson.name for lesson in ALL)
    raise CourseError(f"there is no lesson {text!r}; give the number or the name of one of {names}")
