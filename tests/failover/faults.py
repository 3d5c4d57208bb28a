"""Taking members away, and bringing them back as followers whatever happens."""

from concurrent.futures import ThreadPoolExecutor


class Faults:
    """Takes a member's name, or a store's for its leader, and returns the member's."""

    def __init__(self, servers):
        self._servers, self._away = servers, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.mend()

    def kill(self, name):
        self._away.append(member := self._servers.kill(name))
        return member

    def freeze(self, name):
        self._away.append(member := self._servers.freeze(name))
        return member

    def mend(self):
        """Returns once each store could lose its leader again."""
        away, self._away = self._away, []
        for member in away:
            self._servers.thaw(member)
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._servers.start, {member.partition("-")[0] for member in away}))
