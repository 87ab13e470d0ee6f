// Given a partner's history, when it receives a command or a delivery ends, then it records a change or none.
#include <boost/test/unit_test.hpp>

#include "events/partner/decide.hpp"
#include "events/partner/delivery_outcome.hpp"
#include "tests/events/entity_scenario.hpp"

namespace waybill::test {
namespace {

struct PartnerScenario : EntityScenario {
  PartnerScenario() { record(decide_partner_put(nullptr, make_request(), context)); }

  static Entity make_request() {
    Entity requested{};
    requested.name = "acme";
    requested.partner = std::make_unique<schema::PartnerT>();
    requested.partner->breaker = std::make_unique<schema::BreakerT>();
    requested.partner->breaker->failures = 2;
    return requested;
  }

  std::string when(const PartnerCommand& command) { return record(decide_partner(entity, command, context)); }

  BreakerDecision when_attempt_ends(DeliveryOutcome outcome) {
    outcome.now = context.now;
    outcome.journal_end = ++journal_end;
    const DeliveryDecision decision = decide_delivery_outcome(entity, breaker, outcome);
    breaker = decision.breaker.state;
    if (decision.command) when(*decision.command);
    if (decision.breaker.command) when(*decision.breaker.command);
    return decision.breaker;
  }

  BreakerState breaker;
  Position journal_end = 100;
};

void add_credential(Entity& partner, std::string field, std::vector<std::uint8_t> box) {
  auto& sealed = partner.partner->credentials.emplace_back(std::make_unique<schema::SealedT>());
  sealed->field = std::move(field);
  sealed->box = std::move(box);
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(partner_rules, PartnerScenario)
using namespace partner_command;

BOOST_AUTO_TEST_CASE(release_ends_a_hold_and_keeps_a_pause) {
  BOOST_TEST(when(Release{}) == "nothing");
  BOOST_TEST(when(Hold{"maintenance"}) == "hold");
  BOOST_TEST(when(Pause{5000}) == "pause");
  BOOST_TEST(when(Release{}) == "release");
  BOOST_TEST(!state().held);
  BOOST_TEST(state().paused_until == context.now + 5000);
}

BOOST_AUTO_TEST_CASE(a_pause_is_never_shortened) {
  when(Pause{5000});
  BOOST_TEST(when(Pause{1000}) == "nothing");
  BOOST_TEST(when(EndPause{}) == "pause");
  BOOST_TEST(when(EndPause{}) == "nothing");
}

BOOST_AUTO_TEST_CASE(a_settings_error_holds_the_partner_until_it_is_cleared) {
  BOOST_TEST(when(SetSettingsError{"unknown zone"}) == "hold");
  BOOST_TEST(when(Release{}) == "hold");
  BOOST_TEST(catch_error_code([&] { check_can_release(entity); }) == "settings_error");
  BOOST_TEST(when(SetSettingsError{}) == "release");
}

BOOST_AUTO_TEST_CASE(clearing_a_settings_error_keeps_an_operators_hold) {
  when(Hold{"maintenance"});
  when(SetSettingsError{"unknown zone"});
  when(SetSettingsError{});
  BOOST_TEST(state().held);
  BOOST_TEST(state().hold_reason == "maintenance");
}

BOOST_AUTO_TEST_CASE(an_ordered_partner_is_held_until_every_gap_is_closed) {
  BOOST_TEST(when(OpenGap{64, "FAILED"}) == "nothing");
  entity.partner->ordered = true;
  BOOST_TEST(when(OpenGap{64, "FAILED"}) == "hold");
  when(OpenGap{128, "ABORTED"});
  BOOST_TEST(when(CloseGap{192}) == "nothing");
  BOOST_TEST(when(CloseGap{64}) == "hold");
  BOOST_TEST(when(CloseGap{128}) == "release");
}

BOOST_AUTO_TEST_CASE(closing_a_gap_keeps_an_operators_hold) {
  entity.partner->ordered = true;
  when(Hold{"maintenance"});
  when(OpenGap{64, "FAILED"});
  BOOST_TEST(when(CloseGap{64}) == "nothing");
  BOOST_TEST(state().held);
}

BOOST_AUTO_TEST_CASE(put_keeps_omitted_credentials_and_removes_empty_ones) {
  add_credential(entity, "secret", {1});
  add_credential(entity, "headers", {2});
  when(Hold{"maintenance"});
  Entity requested = make_request();
  add_credential(requested, "headers", {});
  record(decide_partner_put(&entity, requested, context));
  BOOST_REQUIRE(entity.partner->credentials.size() == 1);
  BOOST_TEST(entity.partner->credentials[0]->field == "secret");
  BOOST_TEST(state().held);
}

BOOST_AUTO_TEST_CASE(a_partner_in_use_cannot_be_removed) {
  BOOST_TEST(catch_error_code([&] { decide_partner_removal(entity, 1, "", context); }) == "in_use");
  BOOST_TEST(catch_error_code([&] { decide_partner_removal(entity, 0, "nightly", context); }) == "in_use");
  BOOST_TEST(record(decide_partner_removal(entity, 0, "", context)) == "remove");
}

BOOST_AUTO_TEST_CASE(the_breaker_opens_after_consecutive_outages_and_closes_on_an_answer) {
  when_attempt_ends({FailureCause::unavailable});
  when_attempt_ends({FailureCause::document});
  when_attempt_ends({FailureCause::unavailable});
  BOOST_TEST(!state().held);
  when_attempt_ends({FailureCause::unavailable, 7});
  BOOST_TEST(state().held_by_breaker);
  BOOST_TEST(state().hold_reason.ends_with("the last in task " + format_id(7)));
  BOOST_TEST(breaker.next_probe_at == context.now + entity.partner->breaker->probe_ms);
  when_attempt_ends({FailureCause::document});
  BOOST_TEST(!state().held);
}

BOOST_AUTO_TEST_CASE(the_breaker_does_not_change_an_operators_hold) {
  when(Hold{"maintenance"});
  for (const auto cause : {FailureCause::unavailable, FailureCause::unavailable, FailureCause::document})
    when_attempt_ends({cause});
  BOOST_TEST(state().hold_reason == "maintenance");
  BOOST_TEST(!can_probe_in_drain(entity, breaker));
}

BOOST_AUTO_TEST_CASE(an_outage_uses_a_retry_only_if_the_partner_answered_since_the_tasks_last_failure) {
  const BreakerDecision first = when_attempt_ends({FailureCause::unavailable});
  BOOST_TEST((first.is_retry_exempt && first.needs_backoff));
  const Position first_outcome = journal_end;
  when_attempt_ends({FailureCause::document});
  BOOST_TEST(!when_attempt_ends({.cause = FailureCause::unavailable, .previous_outcome = first_outcome})
                  .is_retry_exempt);
}

BOOST_AUTO_TEST_CASE(retry_after_pauses_and_gone_holds_unless_the_url_has_changed) {
  when_attempt_ends({.cause = FailureCause::throttled, .retry_after_ms = 9000, .is_current_url = false});
  when_attempt_ends({.cause = FailureCause::gone, .is_current_url = false});
  BOOST_TEST((!state().paused_until && !state().held));
  when_attempt_ends({.cause = FailureCause::throttled, .retry_after_ms = 9000});
  BOOST_TEST(state().paused_until == context.now + 9000);
  when_attempt_ends({FailureCause::gone});
  BOOST_TEST((state().held && !state().held_by_breaker));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
