package main

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

type franzGo struct{ job }

func (f franzGo) client(options ...kgo.Opt) *kgo.Client {
	return must(kgo.NewClient(append(options, kgo.SeedBrokers(f.bootstrap...))...))
}

func (f franzGo) create() {
	must(kadm.NewClient(f.client()).CreateTopic(context.Background(), partitions, replicas, nil, f.topic))
}

func (f franzGo) brokers() {
	for _, broker := range must(kadm.NewClient(f.client()).ListBrokers(context.Background())) {
		fmt.Printf("%s:%d\n", broker.Host, broker.Port)
	}
}

func (f franzGo) produce() {
	f.send(f.client())
}

func (f franzGo) transact(id string, commits bool) {
	client := f.client(kgo.TransactionalID(id))
	check(client.BeginTransaction())
	f.send(client)
	check(client.EndTransaction(context.Background(), kgo.TransactionEndTry(commits)))
}

func (f franzGo) send(client *kgo.Client) {
	var records []*kgo.Record
	for key, value := range input() {
		records = append(records, &kgo.Record{Topic: f.topic, Key: key, Value: value})
	}
	check(client.ProduceSync(context.Background(), records...).FirstErr())
}

func (f franzGo) consume() {
	client := f.client(
		kgo.ConsumerGroup(f.topic),
		kgo.ConsumeTopics(f.topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.HeartbeatInterval(tick),
		kgo.AutoCommitInterval(tick),
	)
	for {
		fetches := client.PollFetches(context.Background())
		check(fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) {
			report(record.Partition, record.Key, record.Value)
		})
	}
}

func (f franzGo) delete() {
	must(kadm.NewClient(f.client()).DeleteTopic(context.Background(), f.topic))
}
