package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"log"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
)

const completionPollInterval = 5 * time.Millisecond

var randomText = func() string {
	buffer := make([]byte, 1<<20)
	rand.Read(buffer)
	return hex.EncodeToString(buffer)
}()

// driver is the counterpart of driver.ts.
type driver struct {
	settings
	pool   *pgxpool.Pool
	client *river.Client[pgx.Tx]
	worker *taskWorker
}

func toMilliseconds(duration time.Duration) float64 {
	return float64(duration) / float64(time.Millisecond)
}

func (d *driver) createPayload(index int) payload {
	dataLength := d.PayloadBytes - len(`{"index":,"data":""}`)
	offset := index * dataLength % (len(randomText) - dataLength)
	return payload{index, randomText[offset : offset+dataLength-len(strconv.Itoa(index))]}
}

func (d *driver) submitTask(ctx context.Context, index int) {
	_, err := d.client.Insert(ctx, d.createPayload(index), nil)
	exitOnError(err)
}

func (d *driver) submitBatch(ctx context.Context, startIndex, endIndex int) {
	batch := make([]river.InsertManyParams, 0, endIndex-startIndex)
	for index := startIndex; index < endIndex; index++ {
		batch = append(batch, river.InsertManyParams{Args: d.createPayload(index)})
	}
	_, err := d.client.InsertManyFast(ctx, batch)
	exitOnError(err)
}

func (d *driver) waitForCompletion(ctx context.Context) {
	for {
		var hasUnfinishedJob bool
		exitOnError(d.pool.QueryRow(ctx, "SELECT EXISTS (SELECT 1 FROM river_job WHERE state IN ('running', 'available'))").Scan(&hasUnfinishedJob))
		if !hasUnfinishedJob {
			return
		}
		time.Sleep(completionPollInterval)
	}
}

// River stores outcomes in periodic batches, so this waits for them only after the last task.
func (d *driver) measureLatencies(ctx context.Context, startIndex, endIndex int) []float64 {
	var latenciesMs []float64
	for index := startIndex; index < endIndex; index++ {
		d.worker.expectedTaskCount.Store(int64(index + 1))
		time.Sleep(d.IdleMs * time.Millisecond)
		submitTime := time.Now()
		d.submitTask(ctx, index)
		latenciesMs = append(latenciesMs, toMilliseconds((<-d.worker.lastStartTime).Sub(submitTime)))
	}
	d.waitForCompletion(ctx)
	return latenciesMs
}

func (d *driver) measureElapsedTime(ctx context.Context, startIndex, endIndex int) time.Duration {
	d.worker.expectedTaskCount.Store(int64(endIndex))
	startTime := time.Now()
	var batchCount atomic.Int64
	var submitters sync.WaitGroup
	for range d.SubmitterCount {
		submitters.Go(func() {
			for {
				index := startIndex + d.BatchSize*int(batchCount.Add(1)-1)
				switch {
				case index >= endIndex:
					return
				case d.BatchSize == 1:
					d.submitTask(ctx, index)
				default:
					d.submitBatch(ctx, index, min(index+d.BatchSize, endIndex))
				}
			}
		})
	}
	submitters.Wait()
	<-d.worker.lastStartTime
	d.waitForCompletion(ctx)
	return time.Since(startTime)
}

func (d *driver) measureWorkload(ctx context.Context) map[string]any {
	totalTaskCount := d.WarmUpTaskCount + d.TaskCount
	d.measureLatencies(ctx, 0, d.WarmUpTaskCount)
	measurement := map[string]any{}
	if d.IsLatencyWorkload {
		measurement["latenciesMs"] = d.measureLatencies(ctx, d.WarmUpTaskCount, totalTaskCount)
	} else {
		measurement["elapsedMs"] = toMilliseconds(d.measureElapsedTime(ctx, d.WarmUpTaskCount, totalTaskCount))
	}
	var completedCount int
	exitOnError(d.pool.QueryRow(ctx, "SELECT count(*) FROM river_job WHERE state = 'completed'").Scan(&completedCount))
	if completedCount != totalTaskCount {
		log.Fatalf("river_job has %d completed jobs, expected %d", completedCount, totalTaskCount)
	}
	return measurement
}
