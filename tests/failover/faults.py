"""Taking a member away, and bringing it back as a follower whatever happens."""

from contextlib import contextmanager


@contextmanager
def killed(servers, name):
    member = servers.kill(name)
    try:
        yield member
    finally:
        servers.start(member.partition("-")[0])


@contextmanager
def frozen(servers, name):
    member = servers.freeze(name)
    try:
        yield member
    finally:
        servers.thaw(member)
        servers.start(member.partition("-")[0])
