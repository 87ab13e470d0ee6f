#include "tools/benchmarks/sinks.hpp"

#include <future>
#include <list>
#include <thread>
#include <unordered_map>

#include <fmt/core.h>

#include "actors/runtime/asio_loop.hpp"
#include "events/support/limits.hpp"
#include "tools/clients/cpp/core/api_client.hpp"
#include "tools/server/http/server.hpp"

namespace waybill::bench {
namespace {

std::string generate_unique_name() { return "bench-" + client::generate_random_key().substr(18); }

class WorkerSink final : public Sink {
 public:
  WorkerSink(const Client& client, int count, const AttemptCallback& on_attempt) {
    const Handler handler = [on_attempt](Attempt& attempt) {
      if (!on_attempt(attempt.number)) throw std::runtime_error("failure requested by --fail");
      return std::string();
    };
    while (std::ssize(workers_) < count) {
      Worker& worker =
          workers_.emplace_back(client, service_, handler, WorkerOptions{.prefetch = limits::claim_max});
      runs_.push_back(std::async(std::launch::async, &Worker::run, &worker));
    }
  }

  ~WorkerSink() override {
    // The second stop ends the workers even if the server is unreachable.
    for (int i = 0; i < 2; ++i) {
      for (Worker& worker : workers_) worker.stop();
    }
  }

  void configure_job(Job& job, std::size_t payload_bytes) const override {
    job.service = service_;
    job.input = '"' + std::string(payload_bytes - 2, 'x') + '"';
  }

  std::string get_query_filter() const override { return "service=" + service_; }

  void throw_if_failed() override {
    for (std::future<void>& run : runs_) {
      if (run.valid() && run.wait_for(std::chrono::seconds(0)) == std::future_status::ready) run.get();
    }
  }

 private:
  const std::string service_ = generate_unique_name();
  std::list<Worker> workers_;
  std::vector<std::future<void>> runs_;
};

class PartnerSink final : public Sink {
 public:
  PartnerSink(Client& client, AttemptCallback on_attempt)
      : client_(client), on_attempt_(std::move(on_attempt)) {
    client.request("PUT", "/v1/partners/" + partner_,
                   fmt::format(R"({{"url":"{}/","concurrency":64}})", receiver_.url()));
    // Until `serve` is called, the receiver closes each connection after one request.
    receiver_.serve({&loop_.io()}, receive_);
    thread_ = std::thread([this] { loop_.run(); });
  }

  ~PartnerSink() override {
    loop_.stop();
    thread_.join();
    try {
      client_.request("DELETE", "/v1/partners/" + partner_);
    } catch (const Error&) {
      // After a cancelled run the partner has unfinished deliveries, and cannot be deleted.
    }
  }

  void configure_job(Job& job, std::size_t payload_bytes) const override {
    job.other_fields = fmt::format(R"({{"partner":"{}","document":{{"content":"{}"}}}})", partner_,
                                   std::string(payload_bytes, 'x'));
  }

  std::string get_query_filter() const override { return "partner=" + partner_; }

 private:
  void receive(const http::ExchangePtr& exchange) {
    const std::string task(exchange->get_header("webhook-id"));
    exchange->read_body(limits::body_bytes_max, [this, exchange, task](const std::string&) {
      const bool succeeds = on_attempt_(++attempts_[task]);
      if (succeeds) attempts_.erase(task);
      exchange->respond({succeeds ? 200 : 422, "{}"});
    });
  }

  Client& client_;
  const AttemptCallback on_attempt_;
  const std::string partner_ = generate_unique_name();
  std::unordered_map<std::string, int> attempts_;
  const http::Handler receive_ = [this](const http::ExchangePtr& exchange) { receive(exchange); };
  AsioLoop loop_;
  http::Server receiver_{{.listen = "127.0.0.1:0"}, receive_};
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Sink> make_worker_sink(const Client& client, int count, AttemptCallback on_attempt) {
  return std::make_unique<WorkerSink>(client, count, on_attempt);
}

std::unique_ptr<Sink> make_partner_sink(Client& client, AttemptCallback on_attempt) {
  return std::make_unique<PartnerSink>(client, std::move(on_attempt));
}

}  // namespace waybill::bench
