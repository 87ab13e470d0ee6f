// Command river runs one workload on River. Its argument is the JSON of settings, and it prints a
// Measurement as JSON; see systems/river.ts and system.ts.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type settings struct {
	DatabaseURL             string
	WorkerCount             int
	FetchCooldownMs         time.Duration
	FetchPollMs             time.Duration
	SubmitterCount          int
	IsLatencyWorkload       bool
	BatchSize               int
	TaskCount               int
	WarmUpTaskCount         int
	PayloadBytes            int
	IdleMs                  time.Duration
	ReceiverURL             string
	ReceiverConnectionCount int
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func startDriver(ctx context.Context, config settings) *driver {
	pool, err := pgxpool.New(ctx, config.DatabaseURL)
	exitOnError(err)
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), nil)
	exitOnError(err)
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	exitOnError(err)

	worker := newTaskWorker(config)
	workers := river.NewWorkers()
	river.AddWorker(workers, worker)
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		Workers:           workers,
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: config.WorkerCount}},
		FetchCooldown:     config.FetchCooldownMs * time.Millisecond,
		FetchPollInterval: config.FetchPollMs * time.Millisecond,
	})
	exitOnError(err)
	exitOnError(client.Start(ctx))
	return &driver{settings: config, pool: pool, client: client, worker: worker}
}

func main() {
	var config settings
	exitOnError(json.Unmarshal([]byte(os.Args[1]), &config))
	ctx := context.Background()
	measurement := startDriver(ctx, config).measureWorkload(ctx)
	exitOnError(json.NewEncoder(os.Stdout).Encode(measurement))
}
