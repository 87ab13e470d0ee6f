#include "waybill/client.hpp"

#include <algorithm>
#include <mutex>

#include <absl/cleanup/cleanup.h>

#include "events/task/workflow_json.hpp"
#include "tools/clients/cpp/core/report_json.hpp"
#include "tools/clients/cpp/core/worker_loop.hpp"
#include "tools/clients/cpp/errors.hpp"
#include "tools/clients/cpp/handler_executor.hpp"
#include "tools/clients/cpp/job_json.hpp"
#include "tools/clients/cpp/workflow_executor.hpp"

namespace waybill {
namespace {

std::string make_task_path(const std::string& id) {
  if (id.empty()) throw Error(404, "not_found", "the task's id is empty");
  return "/v1/tasks/" + client::escape_path_segment(id);
}

}  // namespace

struct Client::Impl {
  /// Each concurrent request uses its own connection.
  std::string send(const client::ApiRequest& request) {
    std::unique_ptr<client::ApiClient> api_client;
    if (const std::lock_guard lock(mutex); !idle_clients.empty()) {
      api_client = std::move(idle_clients.back());
      idle_clients.pop_back();
    }
    if (!api_client) api_client = std::make_unique<client::ApiClient>(connection);
    const absl::Cleanup return_to_pool = [&] {
      const std::lock_guard lock(mutex);
      idle_clients.push_back(std::move(api_client));
    };
    return translate_errors([&] { return api_client->send(request).body; });
  }

  json::SharedValue post_repeatable(std::string path, std::string body) {
    return client::parse_response_body(send({.method = "POST",
                                             .path = std::move(path),
                                             .body = std::move(body),
                                             .retry_safety = client::RetrySafety::safe}),
                                       workflow_payload_fields);
  }

  WorkflowChannel make_workflow_channel() {
    return {[this](const schema::ReportT& report) {
              return client::parse_report_result(
                  post_repeatable("/v1/reports", client::serialize_reports({&report, 1}))["results"]
                      .get_items()
                      .at(0));
            },
            [this](const std::string& batch) {
              return parse_id(post_repeatable("/v1/tasks/batch", batch)["ids"].get_items().at(0).get_text())
                  .value();
            }};
  }

  client::ConnectionOptions connection;
  bool adds_keys = true;
  std::mutex mutex;
  std::vector<std::unique_ptr<client::ApiClient>> idle_clients;
};

Client::Client(const ClientOptions& options) : impl_(std::make_unique<Impl>()) {
  impl_->connection = client::resolve_connection_options(
      {options.url, options.token, options.domain, options.patience.count()});
  impl_->adds_keys = options.add_idempotency_keys;
}

Client::~Client() = default;

std::vector<std::string> Client::submit_all(std::span<const Job> jobs) {
  const bool safe =
      impl_->adds_keys || std::ranges::none_of(jobs, &std::string::empty, &Job::idempotency_key);
  const json::SharedValue reply = client::parse_response_body(
      impl_->send({.method = "POST",
                   .path = "/v1/tasks/batch",
                   .body = serialize_job_batch(jobs, impl_->adds_keys ? client::generate_random_key() : ""),
                   .retry_safety = safe ? client::RetrySafety::safe : client::RetrySafety::unsafe}));
  std::vector<std::string> ids;
  for (const json::SharedValue& id : reply["ids"].get_items()) ids.push_back(id.get_text());
  return ids;
}

PublishedMessage Client::publish_message(const Message& message) {
  const std::string key = message.idempotency_key.empty() && impl_->adds_keys ? client::generate_random_key()
                                                                              : message.idempotency_key;
  const json::SharedValue reply = client::parse_response_body(
      impl_->send({.method = "POST",
                   .path = "/v1/messages",
                   .body = serialize_message(message, key),
                   .retry_safety = key.empty() ? client::RetrySafety::unsafe : client::RetrySafety::safe}));
  PublishedMessage published{.document = reply["document"].get_text()};
  for (const json::SharedValue& id : reply["ids"].get_items()) published.ids.push_back(id.get_text());
  return published;
}

ReceivedDocument Client::receive_document(const IncomingDocument& document) {
  client::ApiRequest upload{
      .method = "POST",
      .path = "/v1/partners/" + client::escape_path_segment(document.partner) + "/inbound",
      .body = document.content,
      .content_type = document.content_type};
  if (!document.idempotency_key.empty() || impl_->adds_keys) {
    upload.query.emplace_back("idempotency_key", document.idempotency_key.empty()
                                                     ? client::generate_random_key()
                                                     : document.idempotency_key);
    upload.retry_safety = client::RetrySafety::safe;
  }
  if (!document.file_name.empty()) upload.query.emplace_back("file_name", document.file_name);
  if (!document.attributes.empty()) {
    JsonWriter json(upload.query.emplace_back("attributes", "").second);
    json.begin_object();
    for (const auto& [name, value] : document.attributes) json.key(name).string(value);
    json.end_object();
  }
  const json::SharedValue reply = client::parse_response_body(impl_->send(upload));
  ReceivedDocument received{.id = reply["id"].get_text(), .document = reply["document"].get_text()};
  for (const json::SharedValue& id : reply["ids"].get_items()) received.ids.push_back(id.get_text());
  return received;
}

std::string Client::download_document(const std::string& id) {
  return request("GET", "/v1/documents/" + client::escape_path_segment(id) + "/content");
}

std::string Client::request(std::string method, std::string path, std::string body) {
  const auto repeat = method == "PUT" ? client::RetrySafety::safe : client::RetrySafety::unsafe;
  return impl_->send({.method = std::move(method),
                      .path = std::move(path),
                      .body = std::move(body),
                      .retry_safety = repeat});
}

std::string Client::read_task_resource(const std::string& id, std::string_view part) {
  return request("GET", make_task_path(id).append(part));
}

std::string Client::perform_task_action(const std::string& id, std::string_view action, bool force,
                                        std::string_view from_step) {
  std::string body;
  JsonWriter json(body);
  json.begin_object().member_if_set("from_step", from_step);
  if (force) json.key("force").boolean(true);
  json.end_object();
  return request("POST", make_task_path(id).append("/").append(action), std::move(body));
}

void Client::perform_signal(const std::string& id, const std::string& body) {
  impl_->post_repeatable(make_task_path(id) + "/signals", body);
}

std::string Client::perform_erasure(const std::string& id, bool dry_run) {
  std::string body;
  JsonWriter json(body);
  json.begin_object().key("filter").begin_object().key("id").string(id).end_object();
  json.key("dry_run").boolean(dry_run).end_object();
  return request("POST", "/v1/tasks/erase", std::move(body));
}

Worker::Worker(const Client& client, std::string service, Handler handler, WorkerOptions options)
    : client_(client),
      service_(std::move(service)),
      handler_(std::move(handler)),
      options_(std::move(options)) {
  if (options_.lease.count() < client::lease_ms_min) throw std::invalid_argument("lease must be 1 s or more");
}

Worker::Worker(const Client& client, std::string service, Workflow workflow, WorkerOptions options)
    : Worker(client, std::move(service), Handler{}, std::move(options)) {
  workflow_ = std::move(workflow);
}

void Worker::run() {
  client::WorkerSettings settings{.service = service_,
                                  .name = options_.name,
                                  .slot_count = std::size_t{options_.concurrency} + options_.prefetch,
                                  .lease_ms = options_.lease.count()};
  if (options_.warn) settings.warn = options_.warn;
  translate_errors([&] {
    client::run_worker(client_.impl_->connection, settings,
                       workflow_ ? make_workflow_executor(*workflow_, options_.concurrency,
                                                          client_.impl_->make_workflow_channel())
                                 : make_handler_executor(handler_, options_.concurrency),
                       stop_count_);
  });
}

}  // namespace waybill
