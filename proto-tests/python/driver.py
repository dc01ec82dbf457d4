"""Does one step of the compatibility scenario with kafka-python, aiokafka or confluent-kafka.

Usage: driver.py LIBRARY STEP BOOTSTRAP TOPIC. The steps are in src/clients/driver.rs.
"""

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator

import aiokafka
import aiokafka.admin
import confluent_kafka
import confluent_kafka.admin
import kafka

PARTITIONS = 6
REPLICAS = 3
MEMBER = {
    "auto_offset_reset": "earliest",
    "isolation_level": "read_committed",
    "heartbeat_interval_ms": 200,
    "auto_commit_interval_ms": 200,
}


def records() -> list[list[bytes]]:
    """The key and value on each line of standard input."""
    return [line.removesuffix(b"\n").split(b" ") for line in sys.stdin.buffer]


def report(partition: int, key: bytes, value: bytes) -> None:
    print(partition, key.decode(), value.decode(), flush=True)


def with_kafka_python(step: str, bootstrap: str, topic: str) -> None:
    common = {"bootstrap_servers": bootstrap.split(",")}

    def send(producer: kafka.KafkaProducer) -> None:
        for result in [producer.send(topic, key=key, value=value) for key, value in records()]:
            result.get()

    match step:
        case "create":
            shape = {"num_partitions": PARTITIONS, "replication_factor": REPLICAS}
            kafka.KafkaAdminClient(**common).create_topics({topic: shape})
        case "brokers":
            for broker in kafka.KafkaAdminClient(**common).describe_cluster()["brokers"]:
                print(f"{broker['host']}:{broker['port']}")
        case "produce":
            send(kafka.KafkaProducer(**common))
        case "commit" | "abort":
            producer = kafka.KafkaProducer(transactional_id=f"{topic}-{step}", **common)
            producer.init_transactions()
            producer.begin_transaction()
            send(producer)
            (producer.commit_transaction if step == "commit" else producer.abort_transaction)()
        case "consume":
            for record in kafka.KafkaConsumer(topic, group_id=topic, **common, **MEMBER):
                report(record.partition, record.key, record.value)
        case "delete":
            kafka.KafkaAdminClient(**common).delete_topics([topic])


async def with_aiokafka(step: str, bootstrap: str, topic: str) -> None:
    common = {"bootstrap_servers": bootstrap}

    @contextlib.asynccontextmanager
    async def administrator() -> AsyncIterator[aiokafka.admin.AIOKafkaAdminClient]:
        admin = aiokafka.admin.AIOKafkaAdminClient(**common)
        await admin.start()
        yield admin
        await admin.close()

    async def send(producer: aiokafka.AIOKafkaProducer) -> None:
        await asyncio.gather(*[await producer.send(topic, value, key) for key, value in records()])

    match step:
        case "create":
            async with administrator() as admin:
                await admin.create_topics([aiokafka.admin.NewTopic(topic, PARTITIONS, REPLICAS)])
        case "brokers":
            async with administrator() as admin:
                for broker in (await admin.describe_cluster())["brokers"]:
                    print(f"{broker['host']}:{broker['port']}")
        case "produce":
            async with aiokafka.AIOKafkaProducer(enable_idempotence=True, **common) as producer:
                await send(producer)
        case "commit" | "abort":
            name = f"{topic}-{step}"
            async with aiokafka.AIOKafkaProducer(transactional_id=name, **common) as producer:
                await producer.begin_transaction()
                await send(producer)
                end = (
                    producer.commit_transaction if step == "commit" else producer.abort_transaction
                )
                await end()
        case "consume":
            async with aiokafka.AIOKafkaConsumer(
                topic, group_id=topic, **common, **MEMBER
            ) as member:
                async for record in member:
                    report(record.partition, record.key, record.value)
        case "delete":
            async with administrator() as admin:
                await admin.delete_topics([topic])


def with_confluent_kafka(step: str, bootstrap: str, topic: str) -> None:
    common = {"bootstrap.servers": bootstrap}

    def check(error: confluent_kafka.KafkaError | None, _: confluent_kafka.Message) -> None:
        if error:
            raise confluent_kafka.KafkaException(error)

    def send(producer: confluent_kafka.Producer) -> None:
        for key, value in records():
            producer.produce(topic, value, key, on_delivery=check)
        producer.flush()

    match step:
        case "create":
            admin = confluent_kafka.admin.AdminClient(common)
            new = confluent_kafka.admin.NewTopic(topic, PARTITIONS, REPLICAS)
            admin.create_topics([new])[topic].result()
        case "brokers":
            admin = confluent_kafka.admin.AdminClient(common)
            for broker in admin.describe_cluster().result().nodes:
                print(f"{broker.host}:{broker.port}")
        case "produce":
            send(confluent_kafka.Producer(common | {"enable.idempotence": True}))
        case "commit" | "abort":
            producer = confluent_kafka.Producer(common | {"transactional.id": f"{topic}-{step}"})
            producer.init_transactions()
            producer.begin_transaction()
            send(producer)
            (producer.commit_transaction if step == "commit" else producer.abort_transaction)()
        case "consume":
            settings = {name.replace("_", "."): value for name, value in MEMBER.items()}
            member = confluent_kafka.Consumer(common | settings | {"group.id": topic})
            member.subscribe([topic])
            while (record := member.poll()) is not None:
                check(record.error(), record)
                report(record.partition(), record.key(), record.value())
        case "delete":
            admin = confluent_kafka.admin.AdminClient(common)
            admin.delete_topics([topic])[topic].result()


def main() -> None:
    library, *job = sys.argv[1:]
    match library:
        case "kafka-python":
            with_kafka_python(*job)
        case "aiokafka":
            asyncio.run(with_aiokafka(*job))
        case "confluent-kafka":
            with_confluent_kafka(*job)


if __name__ == "__main__":
    main()
