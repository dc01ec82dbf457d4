package main

import (
	"context"
	"fmt"

	"github.com/IBM/sarama"
)

type saramaGo struct{ job }

func (saramaGo) config() *sarama.Config {
	config := sarama.NewConfig()
	config.Version = sarama.MaxVersion
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = tick
	config.Consumer.Group.Heartbeat.Interval = tick
	return config
}

func (s saramaGo) admin() sarama.ClusterAdmin {
	return must(sarama.NewClusterAdmin(s.bootstrap, s.config()))
}

func (s saramaGo) create() {
	shape := sarama.TopicDetail{NumPartitions: partitions, ReplicationFactor: replicas}
	check(s.admin().CreateTopic(s.topic, &shape, false))
}

func (s saramaGo) brokers() {
	brokers, _, err := s.admin().DescribeCluster()
	for _, broker := range must(brokers, err) {
		fmt.Println(broker.Addr())
	}
}

func (s saramaGo) produce() {
	s.send(must(sarama.NewSyncProducer(s.bootstrap, s.config())))
}

func (s saramaGo) transact(id string, commits bool) {
	config := s.config()
	config.Producer.Transaction.ID = id
	producer := must(sarama.NewSyncProducer(s.bootstrap, config))
	check(producer.BeginTxn())
	s.send(producer)
	if commits {
		check(producer.CommitTxn())
	} else {
		check(producer.AbortTxn())
	}
}

func (s saramaGo) send(producer sarama.SyncProducer) {
	var messages []*sarama.ProducerMessage
	for key, value := range input() {
		messages = append(messages, &sarama.ProducerMessage{
			Topic: s.topic, Key: sarama.ByteEncoder(key), Value: sarama.ByteEncoder(value),
		})
	}
	check(producer.SendMessages(messages))
}

func (s saramaGo) consume() {
	group := must(sarama.NewConsumerGroup(s.bootstrap, s.topic, s.config()))
	// Consume returns at each rebalance.
	for {
		check(group.Consume(context.Background(), []string{s.topic}, member{}))
	}
}

func (s saramaGo) delete() {
	check(s.admin().DeleteTopic(s.topic))
}

type member struct{}

func (member) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (member) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (member) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		report(message.Partition, message.Key, message.Value)
		session.MarkMessage(message, "")
	}
	return nil
}
