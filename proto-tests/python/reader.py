"""The application that `cargo consumers` measures, with kafka-python or aiokafka.

Usage: reader.py LIBRARY BOOTSTRAP CLIENT_ID TOPIC RECORDS WORK_MILLIS PAUSES
"""

import asyncio
import sys
import time

import aiokafka
import kafka

PARTITIONS = 4
RECORDS_A_POLL = 500


class Application:
    """Checks each poll's records, and times all from the first to the last."""

    def __init__(self, records: int, work_millis: int, pauses: bool) -> None:
        self.wanted = records
        self.work = work_millis / 1000
        self.pauses = pauses
        self.read = 0
        self.started = 0.0

    def take(self, offsets: list[int]) -> None:
        if offsets != list(range(self.read, self.read + len(offsets))):
            sys.exit(f"the records after offset {self.read} are out of order")
        self.started = self.started or time.monotonic()
        self.read += len(offsets)


def with_kafka_python(app: Application, topic: str, **settings: str) -> None:
    consumer = kafka.KafkaConsumer(**settings)
    consumer.assign([kafka.TopicPartition(topic, index) for index in range(PARTITIONS)])
    while app.read < app.wanted:
        for partition, records in consumer.poll(1000, RECORDS_A_POLL).items():
            app.take([record.offset for record in records])
            time.sleep(app.work)
            if app.pauses:
                consumer.pause(partition)
    print("seconds", time.monotonic() - app.started, flush=True)


async def with_aiokafka(app: Application, topic: str, **settings: str) -> None:
    async with aiokafka.AIOKafkaConsumer(**settings) as consumer:
        consumer.assign([aiokafka.TopicPartition(topic, index) for index in range(PARTITIONS)])
        while app.read < app.wanted:
            polled = await consumer.getmany(timeout_ms=1000, max_records=RECORDS_A_POLL)
            for partition, records in polled.items():
                app.take([record.offset for record in records])
                await asyncio.sleep(app.work)
                if app.pauses:
                    consumer.pause(partition)
        print("seconds", time.monotonic() - app.started, flush=True)


def main() -> None:
    library, bootstrap, client_id, topic, records, work_millis, pauses = sys.argv[1:]
    app = Application(int(records), int(work_millis), pauses == "true")
    settings = {
        "bootstrap_servers": bootstrap,
        "client_id": client_id,
        "auto_offset_reset": "earliest",
    }
    if library == "aiokafka":
        asyncio.run(with_aiokafka(app, topic, **settings))
    else:
        with_kafka_python(app, topic, **settings)


if __name__ == "__main__":
    main()
