"""Sets the demo up: its configuration, its past, and a way for its events to travel."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from monitor.backtest import replayed
from monitor.config import Config
from monitor.core.errors import MonitorError
from monitor.demo.broker import Broker
from monitor.demo.server import free_ports
from monitor.demo.story import MODELS, Story
from monitor.demo.transport import DemoTopics, InProcess, Transport, decoded


def free_address(port: int) -> str:
    """Returns a loopback address with that port or, if it is taken, any other."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        port = 0
    return f"127.0.0.1:{port or free_ports(1)[0]}"


def configure(folder: Path, **settings: Any) -> Config:
    return Config.model_validate(
        {
            "database": f"sqlite:///{folder / 'demo.db'}",
            "cache_dir": folder / "cache",
            "step": "1s",
            # A number of pairs suits both the thin past and the busy present.
            "windows": ["600", "1h", "7d"],
            "horizon": "2h",
            "models": {model.name: model.settings for model in MODELS},
            **settings,
        }
    )


def replay_past(story: Story, config: Config) -> None:
    with replayed((decoded(day, config) for day in story.past()), config, keep=True):
        pass


@contextmanager
def transport(kafka: str | None, tell: Callable[[str], None]) -> Iterator[Transport]:
    """Sends through the broker at that address, or else one of the demo's own, or else in process."""
    with ExitStack() as cleanup:
        try:
            address = kafka or _start_broker(cleanup, tell)
        except MonitorError as error:
            tell(f"{error}. This time the same daemon is fed in process.")
            address = None
        if address:
            topics = cleanup.enter_context(closing(DemoTopics(address)))
            topics.create()
            tell(f"Kafka is at {address}, with the topics {' and '.join(topics.names)}.")
        yield topics if address else InProcess()


def _start_broker(cleanup: ExitStack, tell: Callable[[str], None]) -> str:
    broker = cleanup.enter_context(closing(Broker()))
    tell("Starting a Kafka broker.")
    broker.start()
    return broker.address
