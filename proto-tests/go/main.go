// The application that `cargo consumers` measures, with sarama.
//
// Usage: reader BOOTSTRAP CLIENT_ID TOPIC RECORDS WORK_MILLIS PAUSES RECORDS_A_POLL
// PARTITION_BYTES MAX_WAIT_MILLIS
package main

import (
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/IBM/sarama"
)

const partitions = 4

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	bootstrap, clientID, topic := os.Args[1], os.Args[2], os.Args[3]
	records := must(strconv.ParseInt(os.Args[4], 10, 64))
	work := must(time.ParseDuration(os.Args[5] + "ms"))
	pauses := must(strconv.ParseBool(os.Args[6]))
	recordsAPoll := must(strconv.ParseInt(os.Args[7], 10, 64))

	config := sarama.NewConfig()
	config.ClientID = clientID
	config.Consumer.Fetch.Default = int32(must(strconv.ParseInt(os.Args[8], 10, 32)))
	config.Consumer.MaxWaitTime = must(time.ParseDuration(os.Args[9] + "ms"))
	consumer := must(sarama.NewConsumer([]string{bootstrap}, config))
	// Only partition 0 has records. It comes last, so that the others are in every fetch.
	var busy sarama.PartitionConsumer
	for index := int32(partitions - 1); index >= 0; index-- {
		busy = must(consumer.ConsumePartition(topic, index, sarama.OffsetOldest))
	}

	var started time.Time
	for read := range records {
		if record := <-busy.Messages(); record.Offset != read {
			log.Fatalf("offset %d came in place of %d", record.Offset, read)
		}
		if read == 0 {
			started = time.Now()
			if pauses {
				busy.Pause()
			}
		}
		if (read+1)%recordsAPoll == 0 {
			time.Sleep(work)
		}
	}
	fmt.Println("seconds", time.Since(started).Seconds())
}
