package main

import (
	"context"
	"fmt"
	"log"

	"github.com/segmentio/kafka-go"
)

type kafkaGo struct{ job }

func (k kafkaGo) client() *kafka.Client {
	return &kafka.Client{Addr: kafka.TCP(k.bootstrap...)}
}

func (k kafkaGo) create() {
	request := kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{
		{Topic: k.topic, NumPartitions: partitions, ReplicationFactor: replicas},
	}}
	check(must(k.client().CreateTopics(context.Background(), &request)).Errors[k.topic])
}

func (k kafkaGo) brokers() {
	for _, broker := range must(k.client().Metadata(context.Background(), &kafka.MetadataRequest{})).Brokers {
		fmt.Printf("%s:%d\n", broker.Host, broker.Port)
	}
}

func (k kafkaGo) produce() {
	writer := kafka.Writer{
		Addr:         kafka.TCP(k.bootstrap...),
		Topic:        k.topic,
		Balancer:     &kafka.Hash{},
		RequiredAcks: kafka.RequireAll,
	}
	var messages []kafka.Message
	for key, value := range input() {
		messages = append(messages, kafka.Message{Key: key, Value: value})
	}
	check(writer.WriteMessages(context.Background(), messages...))
}

func (kafkaGo) transact(string, bool) {
	log.Fatal("kafka-go's Writer has no transactions")
}

func (k kafkaGo) consume() {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers:           k.bootstrap,
		GroupID:           k.topic,
		Topic:             k.topic,
		HeartbeatInterval: tick,
		CommitInterval:    tick,
		// A rebalance waits for the fetch under way, which by default may take 10 s.
		MaxWait: 5 * tick,
	})
	for {
		message := must(reader.ReadMessage(context.Background()))
		report(int32(message.Partition), message.Key, message.Value)
	}
}

func (k kafkaGo) delete() {
	request := kafka.DeleteTopicsRequest{Topics: []string{k.topic}}
	check(must(k.client().DeleteTopics(context.Background(), &request)).Errors[k.topic])
}
