"""The profiler: where a step's time, arithmetic and memory go, by operation and by module."""

from minitorch.profiler.events import EventList, FunctionEvent
from minitorch.profiler.recording import (
    ProfilerAction,
    ProfilerActivity,
    profile,
    record_function,
    schedule,
)

__all__ = [
    "EventList", "FunctionEvent", "ProfilerAction", "ProfilerActivity", "profile",
    "record_function", "schedule",
]  # fmt: skip
