"""Keeps processes from compiling the same kernel at once: one does, and the others load it."""

import fcntl
from pathlib import Path

from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher


def compile_in_turns():
    compile_now = Dispatcher.compile

    def compile_in_turn(self, signature):
        if not (folder := self._cache.cache_path):
            return compile_now(self, signature)
        # A kernel holds its turn while its callees take theirs. None calls back, so none is stuck.
        path = Path(folder, f"{self.py_func.__module__}.{self.py_func.__name__}.lock")
        with global_compiler_lock, path.open("w") as turn:
            fcntl.lockf(turn, fcntl.LOCK_EX)
            return compile_now(self, signature)

    if compile_now.__name__ == "compile":  # A fork may have inherited the change.
        Dispatcher.compile = compile_in_turn
