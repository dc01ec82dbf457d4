"""The application that `cargo consumers` measures, with kafka-python or aiokafka.

Usage: reader.py LIBRARY BOOTSTRAP CLIENT_ID TOPIC RECORDS WORK_MILLIS PAUSES
                 RECORDS_A_POLL PARTITION_BYTES MAX_WAIT_MILLIS
"""

import asyncio
import sys
import time

import aiokafka
import kafka

PARTITIONS = 4


class Application:
    """Checks each poll's records, and times all from the first to the last."""

    def __init__(self, records: int, work_millis: int, pauses: bool, records_a_poll: int) -> None:
        self.wanted = records
        self.work = work_millis / 1000
        self.pauses = pauses
        self.records_a_poll = records_a_poll
        self.read = 0
        self.started = 0.0

    def take(self, offsets: list[int]) -> None:
        if offsets != list(range(self.read, self.read + len(offsets))):
            sys.exit(f"the records after offset {self.read} are out of order")
        self.started = self.started or time.monotonic()
        self.read += len(offsets)


def with_kafka_python(app: Application, topic: str, **settings: str | int) -> None:
    consumer = kafka.KafkaConsumer(**settings)
    consumer.assign([kafka.TopicPartition(topic, index) for index in range(PARTITIONS)])
    while app.read < app.wanted:
        for partition, records in consumer.poll(1000, app.records_a_poll).items():
            app.take([record.offset for record in records])
            time.sleep(app.work)
            if app.pauses:
                consumer.pause(partition)
    print("seconds", time.monotonic() - app.started, flush=True)


async def with_aiokafka(app: Application, topic: str, **settings: str | int) -> None:
    async with aiokafka.AIOKafkaConsumer(**settings) as consumer:
        consumer.assign([aiokafka.TopicPartition(topic, index) for index in range(PARTITIONS)])
        while app.read < app.wanted:
            polled = await consumer.getmany(timeout_ms=1000, max_records=app.records_a_poll)
            for partition, records in polled.items():
                app.take([record.offset for record in records])
                await asyncio.sleep(app.work)
                if app.pauses:
                    consumer.pause(partition)
        print("seconds", time.monotonic() - app.started, flush=True)


def main() -> None:
    library, bootstrap, client_id, topic, records, work_millis, pauses = sys.argv[1:8]
    records_a_poll, partition_bytes, max_wait_millis = map(int, sys.argv[8:])
    app = Application(int(records), int(work_millis), pauses == "true", records_a_poll)
    settings = {
        "bootstrap_servers": bootstrap,
        "client_id": client_id,
        "auto_offset_reset": "earliest",
        "max_partition_fetch_bytes": partition_bytes,
        "fetch_max_wait_ms": max_wait_millis,
    }
    if library == "aiokafka":
        asyncio.run(with_aiokafka(app, topic, **settings))
    else:
        with_kafka_python(app, topic, **settings)


if __name__ == "__main__":
    main()
