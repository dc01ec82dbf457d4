// Driver does one step of the compatibility scenario with franz-go, sarama or kafka-go.
//
// Usage: driver LIBRARY STEP BOOTSTRAP TOPIC. The steps are in src/clients/driver.rs.
package main

import (
	"bufio"
	"fmt"
	"iter"
	"log"
	"os"
	"strings"
	"time"
)

const (
	partitions = 6
	replicas   = 3
	// How often a member sends a heartbeat and commits.
	tick = 200 * time.Millisecond
)

type library interface {
	create()
	brokers()
	produce()
	transact(id string, commits bool)
	consume()
	delete()
}

type job struct {
	bootstrap []string
	topic     string
}

func main() {
	name, step := os.Args[1], os.Args[2]
	work := job{strings.Split(os.Args[3], ","), os.Args[4]}
	client := map[string]library{
		"franz-go": franzGo{work},
		"sarama":   saramaGo{work},
		"kafka-go": kafkaGo{work},
	}[name]
	switch step {
	case "create":
		client.create()
	case "brokers":
		client.brokers()
	case "produce":
		client.produce()
	case "commit", "abort":
		client.transact(work.topic+"-"+step, step == "commit")
	case "consume":
		client.consume()
	case "delete":
		client.delete()
	default:
		log.Fatalf("there is no step named %s", step)
	}
}

// input yields the key and value on each line of standard input.
func input() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		lines := bufio.NewScanner(os.Stdin)
		lines.Buffer(nil, 1<<20)
		for lines.Scan() {
			key, value, _ := strings.Cut(lines.Text(), " ")
			if !yield([]byte(key), []byte(value)) {
				return
			}
		}
		check(lines.Err())
	}
}

func report(partition int32, key, value []byte) {
	fmt.Printf("%d %s %s\n", partition, key, value)
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
