"""A check neither depends on the state that a notebook left behind, nor changes it."""

import ctypes
import random
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

TIME_LIMIT = 20  # seconds, for a check that a right answer finishes in well under one


class TooSlow(BaseException):
    """Raised inside an answer that ran past the limit. `except Exception` lets it through."""


@contextmanager
def clean_state() -> Iterator[None]:
    """Run on one CPU thread with torch's defaults, and put everything back afterwards."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch.autocast("cpu", enabled=False))
        stack.enter_context(torch.autograd.set_detect_anomaly(False))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        torch.set_num_threads(1)
        reset()
        yield


def reset() -> None:
    """Undo what the last run may have done to torch's settings."""
    torch.default_generator.manual_seed(0)
    torch.set_default_dtype(torch.float32)
    torch.set_grad_enabled(True)


@contextmanager
def time_limit() -> Iterator[None]:
    """Raise TooSlow in this thread after TIME_LIMIT seconds. Unlike a signal, works on Windows."""
    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
    arguments = (ctypes.c_ulong(threading.get_ident()), ctypes.py_object(TooSlow))
    timer = threading.Timer(TIME_LIMIT, interrupt, arguments)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
