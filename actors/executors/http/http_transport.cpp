#include "actors/executors/http/http_transport.hpp"

#include <algorithm>
#include <string_view>
#include <vector>

#include <sys/resource.h>

#include "actors/executors/http/http_thread.hpp"
#include "events/commit/ids.hpp"

namespace waybill::delivery {
namespace {

/// Bounds the memory of idle TLS connections.
constexpr rlim_t idle_connection_total_max = 4096;

/// Half of the descriptors that `waybill serve` reserves for deliveries and commands.
std::size_t get_idle_connection_limit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return std::min(files.rlim_cur / 8, idle_connection_total_max);
}

/// The text of `url` before its path. Parsing each assignment's URL would be too slow for the node's loop.
std::string_view get_origin_text(std::string_view url) {
  return url.substr(0, url.find_first_of("/?", url.find("//") + 2));
}

class HttpTransport final : public Executor {
 public:
  HttpTransport(const TransportContext& transport_context, std::size_t thread_count)
      : threads_(thread_count) {
    const std::size_t idle_count_max = std::max(get_idle_connection_limit() / threads_.size(), 1UZ);
    for (auto& thread : threads_) thread = make_http_thread(transport_context, idle_count_max);
  }

  void set_report_sink(ReportSink sink) override {
    for (auto& thread : threads_) thread->set_report_sink(sink);
  }

  void start(std::vector<Assignment> assignments) override {
    if (threads_.size() == 1) return threads_.front()->start(std::move(assignments));
    std::vector<std::vector<Assignment>> batches(threads_.size());
    for (Assignment& assignment : assignments) {
      const std::size_t hash = std::hash<std::string_view>{}(get_origin_text(assignment.partner->url));
      batches[(hash + get_task_shard(assignment.attempt.task)) % batches.size()].push_back(
          std::move(assignment));
    }
    for (std::size_t index = 0; index < batches.size(); ++index) {
      if (!batches[index].empty()) threads_[index]->start(std::move(batches[index]));
    }
  }

  void stop(TaskId task, std::uint64_t token, StopReason reason) override {
    for (auto& thread : threads_) thread->stop(task, token, reason);
  }

 private:
  std::vector<std::unique_ptr<Executor>> threads_;
};

}  // namespace

std::unique_ptr<Executor> make_http_transport(const TransportContext& transport_context,
                                              std::size_t thread_count) {
  return std::make_unique<HttpTransport>(transport_context, thread_count);
}

}  // namespace waybill::delivery
