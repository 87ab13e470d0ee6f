#include "tests/simulation/workflow_worker.hpp"

#include "tests/simulation/random_workload.hpp"

namespace waybill::simulation {

using schema::EntryType;
using schema::ReportStatus;
using schema::StepStatus;

struct WorkflowWorker::Run {
  using Entry = schema::WorkflowEntryT;

  void apply_page(const schema::WorkflowPageT& page) {
    for (const auto& entry : page.entries) entries.push_back(*entry);
    cursor = page.cursor;
    now = page.now;
  }
  const Entry* find_entry(const auto& matches) const {
    const auto found = std::ranges::find_if(entries, matches);
    return found != entries.end() ? &*found : nullptr;
  }
  const Entry* find_checkpoint(std::string_view name, std::uint32_t wait = 0) const {
    return find_entry([&](const Entry& entry) {
      return entry.type == EntryType::checkpoint && entry.name == name && entry.wait == wait;
    });
  }
  bool has_entry(EntryType type) const { return std::ranges::contains(entries, type, &Entry::type); }
  void add_checkpoint(Entry checkpoint) {
    unsent.push_back(test::to_unique_ptr(checkpoint));
    entries.push_back(std::move(checkpoint));
  }

  TaskId task;
  std::uint64_t token;
  std::uint32_t generation;
  AttemptPlan plan;
  std::vector<Entry> entries;
  std::vector<std::unique_ptr<Entry>> unsent;
  std::uint32_t cursor = 0;
  Timestamp now = 0;
  TaskId child = 0;
};

WorkflowWorker::WorkflowWorker(World& world, Client& client, const std::function<AttemptPlan()>& next_plan,
                               std::string domain)
    : world_(world), client_(client), next_plan_(next_plan), domain_(std::move(domain)) {
  claim_next();
}

void WorkflowWorker::claim_next() {
  const std::vector services{std::string(workflow_service)};
  claim_ = {.worker = "flows",
            .services = services,
            .max = 3,
            .wait_ms = 10'000,
            .lease_ms = world_.random_choice({300, 3'000}),
            .claim_id = world_.random_bool(0.5) ? std::to_string(++claim_count_) : "",
            .workflows = services};
  client_.send_with_retry(domain_, claim_, [this](const Reply& reply) {
    start_runs(reply);
    world_.schedule_timer(reply.attempts.empty() ? 500 : world_.random_below(100), [this] { claim_next(); });
  });
}

void WorkflowWorker::start_runs(const Reply& claim_reply) {
  for (const auto& attempt : claim_reply.attempts) {
    const auto run =
        std::make_shared<Run>(attempt->task, attempt->token, attempt->workflow->generation, next_plan_());
    if (run->plan.result == ReportStatus::aborted) continue;
    if (!attempt->workflow->after) run->apply_page(*attempt->workflow);
    world_.schedule_timer(run->plan.duration / 10, [=, this] {
      run->cursor ? advance_run(run) : send_report(run, ReportStatus::progress);
    });
  }
}

void WorkflowWorker::advance_run(const RunPtr& run) {
  const auto get_deadline = [&](const char* name) {
    if (!run->find_checkpoint(name, 1))
      run->add_checkpoint({.name = name,
                           .status = StepStatus::waiting,
                           .wait = 1,
                           .until = run->now + 1 + world_.random_below(world_.random_choice({10, 2'000}))});
    return run->find_checkpoint(name, 1)->until;
  };
  const auto suspend = [&](Timestamp until, std::vector<std::string> signals = {}) {
    schema::WorkflowReportT report;
    report.until = until;
    report.signals = std::move(signals);
    send_report(run, ReportStatus::suspend, std::move(report));
  };

  if (run->has_entry(EntryType::interrupt)) {
    const Timestamp until = get_deadline("compensation");
    return until > run->now ? suspend(until) : send_report(run, ReportStatus::interrupted);
  }
  if (!run->find_checkpoint("call")) {
    if (!run->child) return submit_child(run);
    // It has no timeout, so a lost wake-up leaves the task unfinished.
    if (!run->find_entry([&](const Run::Entry& entry) { return entry.task == run->child; }))
      return suspend(0);
    run->add_checkpoint({.name = "call"});
    return send_report(run, ReportStatus::progress);
  }
  if (!run->find_checkpoint("approval")) {
    const Timestamp until = get_deadline("approval");
    const bool is_approved = run->has_entry(EntryType::signal);
    if (!is_approved && until > run->now) return suspend(until, {"approval"});
    run->add_checkpoint({.name = "approval", .status = is_approved ? StepStatus::done : StepStatus::failed});
  }
  schema::WorkflowReportT report;
  report.failed_step = "approval";
  send_report(run, run->plan.result, std::move(report));
}

void WorkflowWorker::submit_child(const RunPtr& run) {
  schema::TaskSpecT spec = test::Spec{.service = std::string(claimed_service)};
  spec.idempotency_key = fmt::format("{}/{}/call", format_id(run->task), run->generation);
  spec.parent = format_id(run->task);
  spec.awaited = true;
  client_.send_with_retry(domain_, test::make_submit(test::make_submission(std::move(spec))),
                          [=, this](const Reply& reply) {
                            if (reply.problem) {
                              run->add_checkpoint({.name = "call", .status = StepStatus::failed});
                            } else {
                              run->child = reply.ids.at(0);
                            }
                            advance_run(run);
                          });
}

void WorkflowWorker::send_report(const RunPtr& run, ReportStatus status, schema::WorkflowReportT workflow) {
  workflow.checkpoints = std::exchange(run->unsent, {});
  workflow.cursor = run->cursor;
  schema::ReportT report = make_signed_report(run->task, run->token, status);
  report.workflow = test::to_unique_ptr(std::move(workflow));
  const auto on_reply = [=, this](const Reply& reply) {
    if (const auto& page = reply.results.at(0)->workflow) {
      run->apply_page(*page);
      advance_run(run);
    }
  };
  if (status == ReportStatus::progress)
    return client_.send_with_retry(domain_, test::make_reports(std::move(report)), on_reply);
  client_.send_outcome(domain_, std::move(report), claim_, std::bind_front(&WorkflowWorker::start_runs, this),
                       on_reply);
}

}  // namespace waybill::simulation
