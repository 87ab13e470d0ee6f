// POST /v1/partners/{name}/test: checks the connection to a partner.
#include <algorithm>
#include <map>
#include <mutex>

#include "actors/executors/delivery_executor.hpp"
#include "events/partner/decide.hpp"
#include "projections/runtime/view_reader.hpp"
#include "tools/server/api/entities/entity_routes.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/engine/engine_settings.hpp"

namespace waybill::api {
namespace {

/// Runs checks on a separate executor, so that they use no connection or concurrency slot of a delivery.
class PartnerChecks {
 public:
  explicit PartnerChecks(DeliverySettings settings) : settings_(std::move(settings)) {}

  /// Thread-safe. Responds to `call` when the check ends.
  void start(const CallPtr& call, Entity partner) {
    if (partner.partner->url.empty() && partner.partner->poll)
      partner.partner->url = partner.partner->poll->url;
    check_has_url(partner.name, *partner.partner);
    std::vector<Assignment> checks(1);
    checks[0].attempt.domain = partner.domain;
    checks[0].attempt.partner = partner.name;
    checks[0].attempt.timeout_ms = check_ms_max;
    checks[0].partner = std::move(partner.partner);

    const std::lock_guard executor_lock(executor_mutex_);
    if (!executor_) {
      executor_ = make_delivery_executor(settings_);
      executor_->set_report_sink(
          [this](const std::vector<schema::ReportT>& reports) { respond_with_reports(reports); });
    }
    {
      const std::lock_guard lock(calls_mutex_);
      const auto is_same_domain = [&](const auto& entry) { return entry.second->domain() == partner.domain; };
      if (std::ranges::count_if(calls_, is_same_domain) >= concurrent_checks_max) {
        throw RequestError(
            ErrorKind::overloaded, "too_many_checks",
            fmt::format(
                "this domain has {} partner tests in progress, which is the limit; retry when one finishes",
                concurrent_checks_max));
      }
      calls_.emplace(checks[0].attempt.token = ++last_token_, call);
    }
    executor_->start(std::move(checks));
  }

 private:
  static constexpr Millis check_ms_max = 30'000;
  static constexpr std::ptrdiff_t concurrent_checks_max = 16;

  void respond_with_reports(const std::vector<schema::ReportT>& reports) {
    const std::lock_guard lock(calls_mutex_);
    for (const schema::ReportT& report : reports) {
      calls_.extract(report.token).mapped()->respond_json(200, [&](JsonWriter& out) {
        out.begin_object().key("ok").boolean(report.status == schema::ReportStatus::success);
        out.key("message").string(report.message);
        out.key("time_ms").number(report.transport_time_ms.value_or(0)).end_object();
      });
    }
  }

  const DeliverySettings settings_;
  std::mutex calls_mutex_;
  std::map<std::uint64_t, CallPtr> calls_;
  std::uint64_t last_token_ = 0;
  std::mutex executor_mutex_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace

void add_partner_test_route(Routes& routes, const EngineSettings& settings) {
  const auto checks = std::make_shared<PartnerChecks>(
      DeliverySettings{settings.node.keyring, settings.allowed_networks, {}, settings.partner_connections});
  const auto check = [checks](const CallPtr& call) {
    call->parse_json_body().root().require_object({});
    call->read_views([call, checks](ViewReader& views) {
      checks->start(call, get_named_entity(*call, EntityType::partner, views));
    });
  };
  routes.push_back(
      run_on_home_shard({"POST", "/v1/partners/{name}/test", Right::operate, Scope::domain, check}));
}

}  // namespace waybill::api
