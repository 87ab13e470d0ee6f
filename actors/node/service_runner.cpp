#include "actors/node/service_runner.hpp"

#include <algorithm>
#include <utility>

#include "events/support/limits.hpp"

namespace waybill {
namespace {

constexpr Millis watch_timeout_ms = 60'000;
constexpr Millis watch_retry_delay_ms = 250;

}  // namespace

ServiceRunner::ServiceRunner(Node& node, const NodeContext& context, LocalAttempts& attempts,
                             std::string service, std::uint32_t concurrency, Executor& executor)
    : node_(node),
      context_(context),
      attempts_(attempts),
      service_(std::move(service)),
      concurrency_(concurrency),
      executor_(executor),
      retry_timer_(context.get_main_loop().make_timer([this] { start(); })),
      rate_timer_(context.get_main_loop().make_timer([this] { claim_next(); })) {
  const ServiceMapPtr services = node.get_services();
  const ServiceSettings* settings = find_configured_service(*services, service_);
  is_command_ = settings && !settings->command.empty();
  if (settings && settings->rate) rate_ = *settings->rate;
  for (ShardId shard = 0; !is_command_ && shard < context.journal.shard_count(); ++shard)
    sources_.push_back({shard, {}});
  update_settings();
  executor.set_report_sink(std::bind_front(&LocalAttempts::post_reports, &attempts));
}

void ServiceRunner::start() {
  is_started_ = true;
  for (Source& source : sources_) {
    if (source.watch == Watch::off) watch_source(source);
  }
}

void ServiceRunner::update_settings() {
  if (!is_command_) return;
  const ServiceMapPtr services = node_.get_services();
  const ServiceSettings* settings = find_configured_service(*services, service_);
  if (!settings || settings->command.empty()) return update_command_sources({});
  update_command_limits(*settings);
  update_command_sources(settings->domains);
  if (!is_started_) return;
  start();
  claim_next();
}

void ServiceRunner::update_command_sources(const std::vector<std::string>& domains) {
  for (const std::string& domain : domains) {
    if (!std::ranges::contains(sources_, domain, &Source::domain)) sources_.push_back({0, domain});
  }
  for (Source& source : sources_) {
    source.is_enabled = std::ranges::contains(domains, source.domain);
    const ShardId shard = context_.get_placement(source.domain)->home_shard;
    if (std::exchange(source.shard, shard) == shard && source.is_enabled) continue;
    source.watch = Watch::off;
    ++source.last_watch_id;
  }
}

/// The node's limits are the highest of any domain. Each domain's shard enforces that domain's own.
void ServiceRunner::update_command_limits(const ServiceSettings& settings) {
  concurrency_ = settings.concurrency;
  rate_ = settings.rate ? std::optional(*settings.rate) : std::nullopt;
  for (const std::string& domain : settings.domains) {
    const auto stored = context_.find_service ? context_.find_service(domain, service_) : nullptr;
    const ServicePolicy* policy = find_stored_policy(stored.get());
    if (!policy) continue;
    concurrency_ = std::max(concurrency_, policy->concurrency);
    if (rate_ && policy->rate && is_faster_rate(*policy->rate, *rate_)) rate_ = *policy->rate;
  }
}

void ServiceRunner::release_slot() {
  --running_count_;
  claim_next();
}

void ServiceRunner::send_claim(const Source& source, std::uint32_t max, Millis wait_ms, ReplyHandler reply) {
  Request request = make_request(source.domain, std::string(by_server),
                                 schema::ClaimT{.worker = node_.settings().name,
                                                .services = {service_},
                                                .max = max,
                                                .wait_ms = wait_ms,
                                                .lease_ms = local_lease_ms,
                                                .incarnation = node_.settings().incarnation});
  if (executor_.runs_workflows()) request.body.AsClaim()->workflows = {service_};
  node_.send_request(source.shard, std::move(request), std::move(reply));
}

void ServiceRunner::watch_source(Source& source) {
  if (is_stopped_ || !source.is_enabled) return;
  source.watch = Watch::waiting;
  send_claim(source, 0, watch_timeout_ms,
             [this, &source, watch_id = ++source.last_watch_id](const Reply& reply) {
               if (watch_id != source.last_watch_id) return;
               source.watch = reply.ready ? Watch::has_work : Watch::off;
               if (reply.ready) return claim_next();
               if (reply.problem) return retry_timer_->schedule_in(watch_retry_delay_ms);
               watch_source(source);
             });
}

void ServiceRunner::claim_next() {
  const auto ready_source_count = std::ranges::count(sources_, Watch::has_work, &Source::watch);
  if (is_stopped_ || is_claiming_ || running_count_ >= concurrency_ || !ready_source_count) return;
  const Timestamp now = context_.clock.now();
  if (const Timestamp next = rate_ ? starts_.get_next_start(*rate_, now) : now; next > now) {
    return rate_timer_->schedule_in(next - now);
  }

  do {
    last_served_ = (last_served_ + 1) % sources_.size();
  } while (sources_[last_served_].watch != Watch::has_work);
  const std::uint32_t requested_count =
      ready_source_count > 1 || rate_
          ? 1
          : std::min<std::uint32_t>(concurrency_ - running_count_, limits::claim_max);
  is_claiming_ = true;
  Source& source = sources_[last_served_];
  send_claim(source, requested_count, 0, [this, &source, requested_count](Reply reply) {
    handle_claim_reply(source, requested_count, std::move(reply));
  });
}

void ServiceRunner::handle_claim_reply(Source& source, std::uint32_t requested_count, Reply reply) {
  is_claiming_ = false;
  std::vector<Assignment> assignments;
  for (const auto& attempt : reply.attempts) {
    assignments.push_back({std::move(*attempt)});
    if (rate_) starts_.add_slot(add_saturating(context_.clock.now(), rate_->per_ms));
  }
  running_count_ += assignments.size();
  if (assignments.size() < requested_count) watch_source(source);
  if (!assignments.empty()) attempts_.start(executor_, std::move(assignments));
  claim_next();
}

}  // namespace waybill
