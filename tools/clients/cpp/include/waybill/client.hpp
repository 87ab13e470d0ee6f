// The client and worker for a waybill server. Link waybill::client.
#pragma once

#include <atomic>
#include <memory>

#include "waybill/handler.hpp"
#include "waybill/tasks.hpp"
#include "waybill/workflow.hpp"

namespace waybill {

struct ClientOptions {
  /// Empty values have the command line's defaults: WAYBILL_URL, WAYBILL_TOKEN and WAYBILL_DOMAIN.
  std::string url = {}, token = {}, domain = {};
  /// How long a request is retried while the server is overloaded or restarting.
  std::chrono::milliseconds patience{30'000};
  /// Adds an idempotency key to each job or message without one, so that it can be retried if the response is
  /// lost.
  bool add_idempotency_keys = true;
};

struct Message {
  /// Such as `order.shipped`.
  std::string type = {};
  /// The document's bytes.
  std::string content = {};
  std::string content_type = "application/json";
  std::map<std::string, std::string> attributes = {};
  std::string idempotency_key = {};
  std::string mediation_key = {};
  std::chrono::milliseconds delay{};
  int priority = 0;
};

struct PublishedMessage {
  /// The id of the document that the tasks share.
  std::string document;
  /// One task for each subscriber.
  std::vector<std::string> ids;
};

struct IncomingDocument {
  /// The partner that has sent it.
  std::string partner = {};
  std::string content = {};
  std::string content_type = "application/octet-stream";
  std::string file_name = {};
  std::map<std::string, std::string> attributes = {};
  std::string idempotency_key = {};
};

struct ReceivedDocument {
  /// The inbound task.
  std::string id;
  std::string document;
  /// One task for each subscriber.
  std::vector<std::string> ids;
};

class Client final : public Tasks {
 public:
  explicit Client(const ClientOptions& options = {});
  ~Client() override;

  std::vector<std::string> submit_all(std::span<const Job> jobs) override;
  /// Makes a task for each partner and service that subscribes to `message`.
  PublishedMessage publish_message(const Message& message);
  /// Stores a document from a partner, and publishes `waybill.document.received`.
  ReceivedDocument receive_document(const IncomingDocument& document);
  /// Returns the bytes of the document with this id.
  std::string download_document(const std::string& id);
  /// Sends any HTTP API request, such as ("GET", "/v1/tasks?status=FAILED"). Returns the response body.
  std::string request(std::string method, std::string path, std::string body = {});

 private:
  friend class Worker;
  std::string read_task_resource(const std::string& id, std::string_view part) override;
  std::string perform_task_action(const std::string& id, std::string_view action, bool force,
                                  std::string_view from_step) override;
  void perform_signal(const std::string& id, const std::string& body) override;
  std::string perform_erasure(const std::string& id, bool dry_run) override;

  struct Impl;
  std::unique_ptr<Impl> impl_;
};

struct WorkerOptions {
  /// The number of threads that run the handler.
  unsigned concurrency = 1;
  /// The number of attempts claimed before a thread is free. Speeds up short jobs, which then wait as
  /// RUNNING.
  unsigned prefetch = 0;
  /// The worker name recorded in tasks. Defaults to HOST-PID.
  std::string name = {};
  /// If this worker dies, its tasks are aborted after this time. At least 1 s.
  std::chrono::milliseconds lease{30'000};
  /// Called for errors from which the worker recovers, such as an unavailable server.
  std::function<void(const std::string&)> warn = {};
};

/// Claims the jobs of one service, renews their leases, forwards interrupts and reports outcomes.
class Worker {
 public:
  /// `client` must outlive it.
  Worker(const Client& client, std::string service, Handler handler, WorkerOptions options = {});
  Worker(const Client& client, std::string service, Workflow workflow, WorkerOptions options = {});

  /// Runs until `stop` is called. Throws Error if the server rejects this worker.
  void run();
  /// Makes `run` return once the claimed attempts have ended. A second call signals their handlers to stop.
  /// Thread-safe and async-signal-safe.
  void stop() { ++stop_count_; }

 private:
  const Client& client_;
  std::string service_;
  Handler handler_;
  std::optional<Workflow> workflow_;
  WorkerOptions options_;
  std::atomic<int> stop_count_ = 0;
};

}  // namespace waybill
