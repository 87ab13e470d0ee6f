// Command floor does the least that a durable task server can do between a submit and a waiting
// worker: one append, one fdatasync and one reply. It serves only the requests that waybill's client
// sends in the latency workload. Its argument is the address to listen on.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const preallocatedBytes = 4 << 20

type server struct {
	journal       *os.File
	readyAttempts chan string
	taskCount     atomic.Int64
	successCount  atomic.Int64
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// The file is written once beforehand, like a reused write-ahead log, so that a sync stores no metadata.
func createJournal() *os.File {
	journal, err := os.Create("journal")
	exitOnError(err)
	// Writing page by page keeps the page cache's units, and so each sync, small.
	page := make([]byte, os.Getpagesize())
	for offset := 0; offset < preallocatedBytes; offset += len(page) {
		_, err = journal.WriteAt(page, int64(offset))
		exitOnError(err)
	}
	exitOnError(journal.Sync())
	return journal
}

func decodeRequest(request *http.Request, value any) []byte {
	body, err := io.ReadAll(request.Body)
	exitOnError(err)
	exitOnError(json.Unmarshal(body, value))
	return body
}

func sendReply(writer http.ResponseWriter, format string, arguments ...any) {
	body := fmt.Appendf(nil, format, arguments...)
	writer.Header().Set("Content-Length", strconv.Itoa(len(body)))
	writer.Write(body)
}

func (s *server) handleSubmit(writer http.ResponseWriter, request *http.Request) {
	var task struct{ Input json.RawMessage }
	_, err := s.journal.Write(decodeRequest(request, &task))
	exitOnError(err)
	exitOnError(syscall.Fdatasync(int(s.journal.Fd())))
	id := s.taskCount.Add(1)
	s.readyAttempts <- fmt.Sprintf(`{"task":"%d","token":"","service":"task","attempt":1,"input":%s}`, id, task.Input)
	// The worker gets its reply before the submitter does.
	runtime.Gosched()
	sendReply(writer, `{"id":"%d"}`, id)
}

func (s *server) handleClaim(writer http.ResponseWriter, request *http.Request) {
	var claim struct {
		WaitMs time.Duration `json:"wait_ms"`
	}
	decodeRequest(request, &claim)
	var attempt string
	select {
	case attempt = <-s.readyAttempts:
	case <-time.After(claim.WaitMs * time.Millisecond):
	}
	sendReply(writer, `{"attempts":[%s]}`, attempt)
}

func (s *server) handleReports(writer http.ResponseWriter, request *http.Request) {
	var batch struct{ Reports []struct{ Status string } }
	decodeRequest(request, &batch)
	var results []string
	for _, report := range batch.Reports {
		if report.Status == "success" {
			s.successCount.Add(1)
		}
		results = append(results, `{"ok":true}`)
	}
	sendReply(writer, `{"results":[%s],"attempts":[]}`, strings.Join(results, ","))
}

func (s *server) handleStats(writer http.ResponseWriter, _ *http.Request) {
	sendReply(writer, `{"status":{"DONE":%d}}`, s.successCount.Load())
}

func main() {
	// With one processor, passing an attempt to the claim's goroutine wakes no thread.
	runtime.GOMAXPROCS(1)
	floor := &server{journal: createJournal(), readyAttempts: make(chan string, 1)}
	http.HandleFunc("POST /v1/tasks", floor.handleSubmit)
	http.HandleFunc("POST /v1/claims", floor.handleClaim)
	http.HandleFunc("POST /v1/reports", floor.handleReports)
	http.HandleFunc("GET /v1/stats", floor.handleStats)
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
