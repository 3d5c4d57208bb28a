"""Making Kafka's topics, and giving them the settings that the URL names."""

from collections.abc import Mapping, Sequence
from typing import Any

from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import InvalidReplicationFactorError, TopicAlreadyExistsError, for_code

from schemas.problems import Problem, Unavailable

_SET_ON_TOPIC = 1  # A setting's source, as against a default of the broker's.


def _check(topic: str, code: int, reason: str | None) -> None:
    if code in (0, TopicAlreadyExistsError.errno):
        return
    error = for_code(code)
    may_pass = error.retriable or error is InvalidReplicationFactorError  # A broker may be late.
    cause = " ".join((reason or error.__name__).split())
    raise (Unavailable if may_pass else Problem)(f"Kafka refuses the topic {topic}: {cause}")


async def create(
    admin: Any, partitions: Mapping[str, int], replicas: int, config: Mapping[str, str]
) -> None:
    if partitions:
        new = [NewTopic(name, count, replicas, None, config) for name, count in partitions.items()]
        for name, code, reason in (await admin.create_topics(new)).topic_errors:
            _check(name, code, reason)


async def configure(admin: Any, names: Sequence[str], wanted: Mapping[str, str]) -> None:
    """Kafka replaces all of a topic's settings at once, so the others are sent along."""
    if not (names and wanted):
        return
    topics = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    [described] = await admin.describe_configs(topics)
    changed = []
    for code, reason, _, name, entries in described.resources:
        _check(name, code, reason)
        held = {key: value for key, value, _, source, *_ in entries if source == _SET_ON_TOPIC}
        if (config := merged(held, wanted)) != held:
            changed.append(ConfigResource(ConfigResourceType.TOPIC, name, config))
    if changed:
        [answer] = await admin.alter_configs(changed)
        for code, reason, _, name in answer.resources:
            _check(name, code, reason)


def merged(config: Mapping[str, str], wanted: Mapping[str, str]) -> dict[str, str]:
    """An empty value leaves a setting to the broker."""
    return {key: value for key, value in {**config, **wanted}.items() if value}
