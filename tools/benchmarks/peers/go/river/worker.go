package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
)

type payload struct {
	Index int    `json:"index"`
	Data  string `json:"data"`
}

func (payload) Kind() string { return "task" }

// taskWorker is the counterpart of worker.ts.
type taskWorker struct {
	river.WorkerDefaults[payload]
	receiverURL       string
	httpClient        http.Client
	hasRun            []atomic.Bool
	distinctTaskCount atomic.Int64
	expectedTaskCount atomic.Int64
	// Receives the start time of the handler that reaches expectedTaskCount.
	lastStartTime chan time.Time
}

func newTaskWorker(config settings) *taskWorker {
	connectionCount := config.ReceiverConnectionCount
	return &taskWorker{
		receiverURL:   config.ReceiverURL,
		httpClient:    http.Client{Transport: &http.Transport{MaxConnsPerHost: connectionCount, MaxIdleConnsPerHost: connectionCount}},
		hasRun:        make([]atomic.Bool, config.WarmUpTaskCount+config.TaskCount),
		lastStartTime: make(chan time.Time, 1),
	}
}

func (w *taskWorker) Work(_ context.Context, job *river.Job[payload]) error {
	startTime := time.Now()
	if w.receiverURL != "" {
		if err := w.postPayload(job.EncodedArgs); err != nil {
			return err
		}
	}
	if !w.hasRun[job.Args.Index].Swap(true) && w.distinctTaskCount.Add(1) == w.expectedTaskCount.Load() {
		w.lastStartTime <- startTime
	}
	return nil
}

func (w *taskWorker) postPayload(body []byte) error {
	response, err := w.httpClient.Post(w.receiverURL, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		return fmt.Errorf("the receiver returned status %d, expected 204", response.StatusCode)
	}
	return nil
}
