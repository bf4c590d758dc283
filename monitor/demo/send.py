"""`python -m monitor.demo.send HOST:PORT` sends the demo's traffic to a monitor that runs elsewhere."""

import signal
import sys
import time
from contextlib import closing, suppress

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import KafkaError

from monitor.demo.story import Story
from monitor.demo.traffic import Messages


def send_for_ever(address: str) -> None:
    """Sends live traffic to `predictions` and `outcomes`. New topics get ten days of past first."""
    with closing(KafkaAdminClient(bootstrap_servers=address)) as admin:
        if missing := sorted(set(Messages._fields) - set(admin.list_topics())):
            admin.create_topics({name: {"num_partitions": 2} for name in missing}, wait_for_metadata=True)
    story = Story(int(time.time()), first_id=time.time_ns() // 1000)  # so that a restart repeats no id
    with closing(KafkaProducer(bootstrap_servers=address, linger_ms=50)) as producer:

        def send(sent: Messages) -> None:
            for topic, events in sent._asdict().items():
                for event in events:
                    producer.send(topic, event)

        if missing:
            for day in story.past():
                send(day)
        while True:
            for moment in story.until(int(time.time())):
                send(moment.sent)
            time.sleep(0.25)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            send_for_ever(sys.argv[1])
    except KafkaError as error:
        sys.exit(f"Cannot send to Kafka at {sys.argv[1]}: {error}")
