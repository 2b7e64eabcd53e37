"""Grades one lesson or assignment in a process of its own: `python -m ...worker FOLDER`.

`grading` leaves the job in that folder. The worker prints the report, and keeps its progress in the
folder too, so that the points earned so far outlast a crash.
"""

from __future__ import annotations

import json
import os
import pickle
import sys
import threading
import traceback
from pathlib import Path

from minitorch.backend import process
from minitorch.learn.course import lessons, reports, workspace
from minitorch.learn.course.marking import Grade, Marker

DONE, STOPPED = 40, 41  # exit statuses that neither a crash nor a stray exit() gives
JOB, PROGRESS = "job.pickle", "progress.json"


class Worker(Marker):
    def __init__(self, grade: Grade, progress: Path) -> None:
        super().__init__(grade)
        self.progress, self.step = progress, ""

    def write(self, text: str) -> None:
        print(text, end="", file=sys.__stdout__, flush=True)

    def begin(self, step: str) -> None:
        self.step = step
        draft = self.progress.with_suffix(".draft")  # the timer may end the process at any moment
        draft.write_text(json.dumps([step, self.grade.results]))
        draft.replace(self.progress)

    def give_up(self, seconds: int) -> None:
        stack = traceback.extract_stack(sys._current_frames()[threading.main_thread().ident or 0])
        why = (
            f"Stopped after {seconds} s. Look for an endless loop, or for a loop over single "
            "elements. On a slow machine, allow more with --timeout."
        )
        self.write(reports.failure(self.step, reports.own_lines(stack) + why))
        os._exit(STOPPED)


def main(folder: str) -> None:
    task, results, seconds = pickle.loads(Path(folder, JOB).read_bytes())
    if isinstance(task, str):
        task = workspace.as_set(lessons.find(task), Path())
    process.use_one_thread()  # the arrays are small, and other workers may be running
    worker = Worker(Grade(task, results), Path(folder, PROGRESS))
    timer = threading.Timer(seconds, worker.give_up, [seconds])
    timer.daemon = True
    timer.start()
    worker.mark()
    worker.begin("")
    os._exit(DONE)  # without waiting for a student's threads


if __name__ == "__main__":
    main(*sys.argv[1:])
