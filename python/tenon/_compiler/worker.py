"""Runs the C compiler on a thread of its own, while the calling thread serves its callbacks.

Python handles a signal only between its own instructions, and ctypes drops whatever a callback
raises. So the caller waits here, in Python, where Ctrl-C reaches it at once. Users' passes run on
its stack too, with its locale and context variables, and their exceptions never meet a C frame.
"""

import atexit
import os
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

# A signal that another thread receives does not end the main thread's wait.
_WAKE_SECONDS = 0.05
_REFUSED = object()


class Worker:
    """Makes one C call at a time. After an exception it makes no more."""

    def __init__(self, interrupt: Callable[[], object]) -> None:
        self._interrupt = interrupt
        self._requests: queue.SimpleQueue[Callable[[], Any] | int] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._in_c = threading.Lock()
        self._stopped = False

    def run(self, call: Callable[[], int]) -> int:
        """Gives the call's status. Before any exception leaves, C has stopped and cleaned up."""
        try:
            # A daemon, or Python would wait for it before it calls _stop_all.
            threading.Thread(target=self._work, args=(call,), name="tenon", daemon=True).start()
            while not isinstance(request := self._next_request(), int):
                self._replies.put(request())
            return request
        except BaseException:
            self.stop()
            raise

    def ask(self, action: Callable[[], T], refusal: T) -> T:
        """From a callback: has the calling thread do `action`. Gives `refusal` if that raises."""
        if self._stopped:
            return refusal
        self._requests.put(action)
        reply: T = self._replies.get()
        return refusal if reply is _REFUSED else reply

    def stop(self) -> None:
        self._stopped = True
        self._interrupt()
        self._replies.put(_REFUSED)
        with self._in_c:
            pass

    def _work(self, call: Callable[[], int]) -> None:
        status = 1
        with self._in_c:
            _busy.add(self)
            try:
                status = status if self._stopped else call()
            finally:
                _busy.discard(self)
                self._requests.put(status)

    def _next_request(self) -> Callable[[], Any] | int:
        while True:
            try:
                return self._requests.get(timeout=_WAKE_SECONDS)
            except queue.Empty:
                continue


_busy: set[Worker] = set()
os.register_at_fork(after_in_child=_busy.clear)


@atexit.register
def _stop_all() -> None:
    """Python abandons daemon threads. Their C compilers and temporary files must not stay."""
    for worker in _busy.copy():
        worker.stop()
