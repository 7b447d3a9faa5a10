"""A disk that takes only the start of a file."""

import resource
from contextlib import contextmanager


@contextmanager
def room_for(size):
    """The kernel cuts each file off at `size` bytes, and then fails the write."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
