from tests.team.conftest import new_space, site, space

__all__ = ["new_space", "site", "space"]
