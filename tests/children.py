"""A crash or a hang in a child process fails one test, and does not end them all."""

import multiprocessing
import warnings


def in_a_child(call, *arguments, seconds=120):
    child = multiprocessing.get_context("fork").Process(target=call, args=arguments)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
    child.join(seconds)
    exit_code = child.exitcode
    child.kill()
    child.join()
    assert exit_code is not None, "the child went on for too long"
    assert exit_code == 0, f"the child ended with {exit_code}"
