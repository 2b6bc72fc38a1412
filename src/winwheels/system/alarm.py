"""Interrupts the main thread at a given time, as Ctrl-C would, which every stage survives."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

if sys.platform == "win32":
    _SIGNAL = signal.SIGABRT  # Windows has few signals, and this one is only simulated

    def _ring() -> None:
        _thread.interrupt_main(_SIGNAL)

else:
    _SIGNAL = signal.SIGUSR1

    def _ring() -> None:
        signal.pthread_kill(threading.main_thread().ident or _thread.get_ident(), _SIGNAL)


@contextmanager
def after(seconds: float | None, error: Exception) -> Iterator[None]:
    """Raise the error inside the block, if it lasts that long."""
    if seconds is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    is_set = True

    def on_signal(*_: object) -> None:
        if is_set:
            raise error

    usual = signal.signal(_SIGNAL, on_signal)
    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), _ring)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        is_set = False
        timer.cancel()
        timer.join()
        signal.signal(_SIGNAL, usual)
