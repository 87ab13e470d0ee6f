#include "waybill/engine.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <set>
#include <thread>

#include "events/support/buffers.hpp"
#include "events/support/json/document.hpp"
#include "events/support/json/names.hpp"
#include "events/task/attempt_records.hpp"
#include "events/task/detail.hpp"
#include "events/task/event_json.hpp"
#include "events/task/workflow_history.hpp"
#include "events/task/workflow_json.hpp"
#include "projections/runtime/views.hpp"
#include "projections/task_status/task_describer.hpp"
#include "tools/clients/cpp/errors.hpp"
#include "tools/clients/cpp/handler_executor.hpp"
#include "tools/clients/cpp/job_json.hpp"
#include "tools/clients/cpp/workflow_executor.hpp"
#include "tools/server/api/task_json/task_json.hpp"
#include "tools/server/engine/bulk_operation.hpp"
#include "tools/server/engine/engine.hpp"

namespace waybill {
namespace {

/// The `by` of the events that the program causes.
constexpr std::string_view embedded_user = "program";

EngineSettings make_embedded_settings(const EngineOptions& options) {
  EngineSettings settings{.data = options.data};
  settings.node.drain_grace_ms = options.drain_grace.count();
  return settings;
}

RequestError make_task_not_found(const std::string& id) {
  return make_not_found("there is no task " + make_excerpt(id));
}

std::string serialize_task(const schema::TaskDetailT& task) {
  std::string text;
  JsonWriter json(text);
  api::write_task(json, task);
  return text;
}

std::string read_task_part(ViewReader& views, const std::string& id, std::string_view part) {
  const std::optional<TaskState> task = views.find_task(parse_id(id).value_or(0));
  if (!task) throw make_task_not_found(id);
  if (part.empty()) return serialize_task(TaskDescriber(views).describe(*task, limits::value_bytes_max));
  if (part == "/log") return read_log(views.frames(), *task).text;
  std::string text;
  JsonWriter json(text);
  if (part == "/events") {
    write_history(json, read_history(views.frames(), *task));
    return text;
  }
  if (part.starts_with("/checkpoints")) {
    WorkflowHistory history;
    if (!task->is_erased) history.update(views.frames(), *task);
    write_checkpoint_page(
        json, history.read_page(views.frames(), {.entry_count_max = SIZE_MAX, .bytes_max = SIZE_MAX}));
    return text;
  }
  json.begin_object().key("attempts").begin_array();
  for (const AttemptRecord& attempt : read_attempts(views.frames(), *task)) write_attempt(json, attempt);
  json.end_array().end_object();
  return text;
}

}  // namespace

struct EmbeddedEngine::Impl {
  enum class State { created, started, stopped };

  explicit Impl(const EngineOptions& options) : engine(make_embedded_settings(options)) {}

  /// Calls `begin` with a promise that another thread fulfils, and waits for it. Throws if the engine stops
  /// first.
  template <class Result, class Begin>
  Result wait_for_result(const Begin& begin) {
    const auto throw_if_stopped = [&] {
      if (state == State::stopped)
        throw RequestError(ErrorKind::unavailable, "draining", "the engine has stopped");
    };
    if (state == State::created) throw std::logic_error("call start() before any call on tasks");
    throw_if_stopped();
    const auto promise = std::make_shared<std::promise<Result>>();
    std::future<Result> future = promise->get_future();
    begin(promise);
    while (future.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) throw_if_stopped();
    return future.get();
  }

  /// Retries while the engine is overloaded.
  template <class Body>
  Reply send_request(const std::function<Body()>& make_body) {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
      const auto request = std::make_shared<Request>(
          make_request(std::string(default_domain), std::string(embedded_user), make_body()));
      Reply reply = wait_for_result<Reply>([&](const auto& promise) {
        engine.node().send_request(std::move(*request),
                                   [promise](Reply received) { promise->set_value(std::move(received)); });
      });
      if (!reply.problem) return reply;
      if (ErrorKind{reply.problem->kind} != ErrorKind::overloaded) throw to_request_error(*reply.problem);
    }
  }

  std::vector<TaskId> submit_batch(const std::string& text) {
    return translate_errors([&] {
      return send_request<schema::SubmitT>([&] {
               const json::Document body(text);
               schema::SubmitT submit;
               for (const json::Value task : body.root()["tasks"].get_items(limits::batch_max))
                 submit.tasks.push_back(std::make_unique<schema::SubmissionT>(api::read_submission(task)));
               return submit;
             })
          .ids;
    });
  }

  schema::ReportResultT send_report(const schema::ReportT& report) {
    schema::ReportsT reports;
    reports.reports.push_back(std::make_unique<schema::ReportT>(report));
    reports.incarnation = engine.settings().node.incarnation;
    return translate_errors(
        [&] { return std::move(*send_request<schema::ReportsT>([&] { return reports; }).results.at(0)); });
  }

  void add_service(const std::string& service, unsigned concurrency, std::unique_ptr<Executor> executor) {
    if (state != State::created) throw std::logic_error("call handle() before start()");
    translate_errors([&] { check_name(service, "service"); });
    if (!services.insert(service).second) throw std::logic_error(service + " has a handler already");
    engine.run_service(service, concurrency, std::move(executor));
  }

  std::atomic<State> state = State::created;
  std::set<std::string> services;
  Engine engine;
  std::thread loop;
};

EmbeddedEngine::EmbeddedEngine(const EngineOptions& options) : impl_(std::make_unique<Impl>(options)) {}

EmbeddedEngine::~EmbeddedEngine() {
  if (!impl_->loop.joinable()) return;
  impl_->engine.stop();
  impl_->loop.join();
  impl_->state = Impl::State::stopped;
  impl_->engine.stop_executors();
}

void EmbeddedEngine::handle(const std::string& service, Handler handler, unsigned concurrency) {
  impl_->add_service(service, concurrency, make_handler_executor(std::move(handler), concurrency));
}

void EmbeddedEngine::handle(const std::string& service, Workflow workflow, unsigned concurrency) {
  WorkflowChannel channel{
      std::bind_front(&Impl::send_report, impl_.get()),
      [impl = impl_.get()](const std::string& batch) { return impl->submit_batch(batch).at(0); }};
  impl_->add_service(service, concurrency,
                     make_workflow_executor(std::move(workflow), concurrency, std::move(channel)));
}

void EmbeddedEngine::start() {
  if (impl_->state.exchange(Impl::State::started) != Impl::State::created) return;
  impl_->wait_for_result<void>([&](const auto& ready) {
    impl_->loop = std::thread([this, ready] { impl_->engine.run([&] { ready->set_value(); }); });
  });
}

std::vector<std::string> EmbeddedEngine::submit_all(std::span<const Job> jobs) {
  const std::vector<TaskId> tasks = impl_->submit_batch(serialize_job_batch(jobs));
  std::vector<std::string> ids(tasks.size());
  std::ranges::transform(tasks, ids.begin(), format_id);
  return ids;
}

std::string EmbeddedEngine::read_task_resource(const std::string& id, std::string_view part) {
  return translate_errors([&] {
    return impl_->wait_for_result<std::string>([&](const auto& promise) {
      const ShardId shard = get_task_shard(parse_id(id).value_or(0));
      if (!impl_->engine.views().has_shard(shard)) throw make_task_not_found(id);
      impl_->engine.views().read(
          shard,
          [promise, id, part](ViewReader& views) { promise->set_value(read_task_part(views, id, part)); },
          [promise](const RequestError& request_error) {
            promise->set_exception(std::make_exception_ptr(request_error));
          });
    });
  });
}

std::string EmbeddedEngine::perform_task_action(const std::string& id, std::string_view action, bool force,
                                                std::string_view from_step) {
  return translate_errors([&] {
    const std::optional<TaskId> task = parse_id(id);
    if (!task) throw make_task_not_found(id);
    schema::ActT act;
    act.action = *std::ranges::find(schema::EnumValuesAction(), action, schema::EnumNameAction);
    act.tasks = {*task};
    act.describe = true;
    act.force = force;
    act.from_step = from_step;
    return serialize_task(*impl_->send_request<schema::ActT>([&] { return act; }).task);
  });
}

void EmbeddedEngine::perform_signal(const std::string& id, const std::string& body) {
  translate_errors([&] {
    const std::optional<TaskId> task = parse_id(id);
    if (!task) throw make_task_not_found(id);
    const json::Document signal(body, "the signal", workflow_payload_fields);
    impl_->send_request<schema::SignalT>([&] { return api::read_signal(signal.root(), *task); });
  });
}

std::string EmbeddedEngine::perform_erasure(const std::string& id, bool dry_run) {
  return translate_errors([&] {
    BulkRequest request{.domain = std::string(default_domain), .by = std::string(embedded_user)};
    request.filter.task = parse_id(id);
    if (!request.filter.task) throw make_task_not_found(id);
    JsonWriter(request.filter_json).begin_object().key("id").string(id).end_object();
    request.act.action = schema::Action::erase;
    request.act.dry_run = dry_run;
    const BulkResult result = impl_->wait_for_result<BulkResult>([&](const auto& promise) {
      run_bulk_operation(impl_->engine.get_shard_access(), std::move(request),
                         [promise](const BulkResult& received) { promise->set_value(received); });
    });
    if (result.error) throw RequestError(*result.error);
    return result.to_json();
  });
}

}  // namespace waybill
