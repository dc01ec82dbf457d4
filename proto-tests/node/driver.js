// Does one step of the compatibility scenario with KafkaJS.
//
// Usage: driver.js STEP BOOTSTRAP TOPIC. The steps are in src/clients/driver.rs.

import { text } from "node:stream/consumers";
import kafkajs from "kafkajs";

const [step, bootstrap, topic] = process.argv.slice(2);
const kafka = new kafkajs.Kafka({
  brokers: bootstrap.split(","),
  // Standard output is for results.
  logCreator: () => (entry) => console.error(entry.log),
});

async function send(producer) {
  const lines = (await text(process.stdin)).split("\n").filter(Boolean);
  const messages = lines.map((line) => line.split(" ")).map(([key, value]) => ({ key, value }));
  await producer.send({ topic, messages });
}

async function using(client, work) {
  await client.connect();
  await work(client);
  await client.disconnect();
}

function transact() {
  return using(
    kafka.producer({ transactionalId: `${topic}-${step}`, idempotent: true }),
    async (producer) => {
      const transaction = await producer.transaction();
      await send(transaction);
      await (step === "commit" ? transaction.commit() : transaction.abort());
    },
  );
}

async function consume() {
  const member = kafka.consumer({ groupId: topic, heartbeatInterval: 200, maxWaitTimeInMs: 500 });
  await member.connect();
  await member.subscribe({ topic, fromBeginning: true });
  await member.run({
    eachMessage: async ({ partition, message }) =>
      console.log(`${partition} ${message.key} ${message.value}`),
  });
}

async function create(admin) {
  const topics = [{ topic, numPartitions: 6, replicationFactor: 3 }];
  // Its wait for leaders gives up if the broker that it asks has yet to hear of the topic.
  await admin.createTopics({ topics, waitForLeaders: false });
}

async function brokers(admin) {
  for (const { host, port } of (await admin.describeCluster()).brokers) {
    console.log(`${host}:${port}`);
  }
}

const steps = {
  create: () => using(kafka.admin(), create),
  brokers: () => using(kafka.admin(), brokers),
  produce: () => using(kafka.producer(), send),
  commit: transact,
  abort: transact,
  consume,
  delete: () => using(kafka.admin(), (admin) => admin.deleteTopics({ topics: [topic] })),
};
await steps[step]();
