#include "tools/benchmarks/workloads.hpp"

#include <algorithm>
#include <future>
#include <random>
#include <thread>

#include <absl/cleanup/cleanup.h>

#include "events/commit/ids.hpp"
#include "events/support/limits.hpp"
#include "tools/benchmarks/sinks.hpp"
#include "tools/clients/cpp/core/api_client.hpp"

namespace waybill::bench {
namespace {

using namespace std::chrono_literals;
using Stopwatch = std::chrono::steady_clock;

class WorkloadRun {
 public:
  WorkloadRun(const WorkloadOptions& options, const ClientOptions& server, const std::atomic<bool>& cancelled)
      : options_(options), cancelled_(cancelled), client_(server) {
    const AttemptCallback on_attempt = [this](int attempt) {
      if (attempt == 1 && options_.workload == Workload::latency) last_start_ = Stopwatch::now();
      if (attempt > options_.failures) ++finished_count_;
      return attempt > options_.failures;
    };
    sink_ = options.workload == Workload::deliver
                ? make_partner_sink(client_, on_attempt)
                : make_worker_sink(client_, options.workload == Workload::bulk ? 2 : 1, on_attempt);
    sink_->configure_job(job_template_, options.payload_bytes);
    if (options.failures) job_template_.retry = RetryPolicy{.limit = options.failures, .wait = 0ms};
  }

  Measurement measure() {
    std::vector<std::future<void>> submitters;
    const absl::Cleanup abort_submitters = [&] { failed_ = true; };
    const int count = options_.workload == Workload::single    ? 64
                      : options_.workload == Workload::latency ? 1
                                                               : 2;
    start_time_ = Stopwatch::now();
    while (std::ssize(submitters) < count)
      submitters.push_back(std::async(std::launch::async, &WorkloadRun::submit, this));
    for (std::future<void>& submitter : submitters) {
      while (submitter.wait_for(500ms) != std::future_status::ready) get_done_count();
      submitter.get();
    }
    // Polls the server rarely until all tasks have finished, so that polling does not affect the result.
    for (auto last_poll_time = Stopwatch::now(); !cancelled_; std::this_thread::sleep_for(1ms)) {
      if (finished_count_ < submitted_count_ && Stopwatch::now() - last_poll_time < 500ms) continue;
      last_poll_time = Stopwatch::now();
      if (get_done_count() == submitted_count_) break;
    }
    std::ranges::sort(result_.latencies);
    result_.tasks = submitted_count_;
    result_.elapsed = Stopwatch::now() - start_time_;
    return std::move(result_);
  }

 private:
  bool is_cancelled() const { return cancelled_ || failed_; }

  void submit() {
    const bool in_batches = options_.workload == Workload::bulk || options_.workload == Workload::deliver;
    const std::int64_t size =
        in_batches ? std::clamp<std::size_t>(4 * limits::mib / options_.payload_bytes, 1, 1000) : 1;
    // A bounded backlog keeps the run close to its planned duration.
    const std::int64_t backlog_max = in_batches ? 20 * size : 2000;
    std::vector<Job> jobs(size, job_template_);
    std::random_device seed_source;
    std::seed_seq seed{seed_source(), seed_source(), seed_source(), seed_source()};
    std::mt19937_64 generator(seed);
    while (!is_cancelled() && std::chrono::floor<std::chrono::milliseconds>(Stopwatch::now() - start_time_) <
                                  options_.duration) {
      if (submitted_count_ - finished_count_ > backlog_max) {
        std::this_thread::sleep_for(1ms);
        continue;
      }
      const std::int64_t first = next_job_index_.fetch_add(size);
      if (first >= options_.tasks) return;
      jobs.resize(std::min(size, options_.tasks - first));
      assign_keys(jobs, first, generator);
      const auto before = Stopwatch::now();
      submitted_count_ += std::ssize(client_.submit_all(jobs));
      if (options_.workload == Workload::latency) wait_for_handler(before);
    }
  }

  void assign_keys(std::vector<Job>& jobs, std::int64_t number, std::mt19937_64& generator) const {
    for (Job& job : jobs) {
      if (options_.idempotency_keys) job.idempotency_key = format_id(generator()) + format_id(generator());
      if (options_.mediation_keys)
        job.mediation_key = key_prefix_ + std::to_string(number % options_.mediation_keys);
      ++number;
    }
  }

  void wait_for_handler(Stopwatch::time_point submitted_at) {
    while (finished_count_ < submitted_count_ && !is_cancelled()) std::this_thread::sleep_for(1ms);
    result_.latencies.emplace_back(last_start_.load() - submitted_at);
    // Lets the server become idle before the next submission.
    std::this_thread::sleep_for(3ms);
  }

  std::int64_t get_done_count() {
    sink_->throw_if_failed();
    const json::SharedValue counts =
        json::SharedValue(client_.request("GET", "/v1/stats?" + sink_->get_query_filter()))["status"];
    for (const std::string status : {"FAILED", "STOPPED", "ABORTED"}) {
      if (counts[status].get_integer() == 0) continue;
      const json::SharedValue page(
          client_.request("GET", "/v1/tasks?limit=1&status=" + status + "&" + sink_->get_query_filter()));
      throw std::runtime_error("a task is " + status + ": " +
                               page["tasks"].get_items().at(0)["transport_message"].get_text());
    }
    return counts["DONE"].get_integer();
  }

  const WorkloadOptions& options_;
  const std::atomic<bool>& cancelled_;
  const std::string key_prefix_ = client::generate_random_key() + "/";
  Job job_template_;
  Stopwatch::time_point start_time_;
  std::atomic<bool> failed_ = false;
  std::atomic<std::int64_t> next_job_index_ = 0, submitted_count_ = 0, finished_count_ = 0;
  std::atomic<Stopwatch::time_point> last_start_;
  Measurement result_;
  Client client_;
  std::unique_ptr<Sink> sink_;
};

}  // namespace

Measurement measure(const WorkloadOptions& options, ClientOptions server,
                    const std::atomic<bool>& cancelled) {
  server.add_idempotency_keys = false;
  return WorkloadRun(options, server, cancelled).measure();
}

}  // namespace waybill::bench
