"""Find the processes that a test's own server has started."""

import psutil

from tests.stack import wait_until


def descendant(root_pid, module):
    def find():
        for process in psutil.Process(root_pid).children(recursive=True):
            try:
                if module in process.cmdline():
                    return process
            except psutil.NoSuchProcess:
                continue
        return None

    return wait_until(find, f"a process running {module}")


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
