#include "actors/executors/delivery_executor.hpp"

#include <curl/curl.h>

#include "actors/executors/file_transfer/file_transport.hpp"
#include "actors/executors/http/http_transport.hpp"

namespace waybill {
namespace {

class DeliveryExecutor final : public Executor {
 public:
  explicit DeliveryExecutor(DeliverySettings settings)
      : context_{delivery::CredentialVault(settings.keyring),
                 delivery::AddressPolicy(settings.allowed_networks, settings.connections.egress_proxy),
                 std::move(settings.frames), settings.connections.max_age_ms},
        http_(delivery::make_http_transport(context_, settings.http_thread_count)),
        files_(delivery::make_file_transport(context_)) {}

  void set_report_sink(ReportSink sink) override {
    http_->set_report_sink(sink);
    files_->set_report_sink(std::move(sink));
  }

  void start(std::vector<Assignment> assignments) override {
    std::vector<Assignment> uploads;
    for (Assignment& assignment : assignments) {
      if (!delivery::is_http_url(assignment.partner->url)) uploads.push_back(std::exchange(assignment, {}));
    }
    if (!uploads.empty()) {
      std::erase_if(assignments, [](const Assignment& assignment) { return !assignment.partner; });
      files_->start(std::move(uploads));
    }
    if (!assignments.empty()) http_->start(std::move(assignments));
  }

  void stop(TaskId task, std::uint64_t token, StopReason reason) override {
    http_->stop(task, token, reason);
    files_->stop(task, token, reason);
  }

 private:
  delivery::TransportContext context_;
  std::unique_ptr<Executor> http_;
  std::unique_ptr<Executor> files_;
};

}  // namespace

std::unique_ptr<Executor> make_delivery_executor(DeliverySettings settings) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) {
    throw std::runtime_error(std::string("libcurl did not start: ") + curl_easy_strerror(started));
  }
  return std::make_unique<DeliveryExecutor>(std::move(settings));
}

}  // namespace waybill
