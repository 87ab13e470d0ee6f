// Crashes a node at every step of matching and generating acknowledgements.
#include <set>

#include <boost/test/unit_test.hpp>

#include "events/task/acknowledgement.hpp"
#include "tests/simulation/edi_documents.hpp"
#include "tests/simulation/scenario.hpp"

namespace waybill::simulation {
namespace {

constexpr Millis acknowledgement_timeout_ms = 10'000;
constexpr std::string_view rejecting_contrl =
    "UNB+UNOC:3+B+A+1:1+9'UNH+1+CONTRL'UCI+7+A+B+4'UNT+3+1'UNZ+1+9'";

struct AcknowledgementScenario : Scenario {
  AcknowledgementScenario() {
    schema::PartnerT partner;
    partner.acknowledgement = test::to_unique_ptr(
        schema::AcknowledgementSettingsT{.timeout_ms = acknowledgement_timeout_ms, .generate = true});
    send_and_wait(test::make_put("acme", std::move(partner)));
    change_partner(ChangeType::hold);
  }

  void change_partner(ChangeType type) {
    send_and_wait(test::make_entity_change(type, EntityType::partner, "acme"));
  }

  TaskId submit_order(int reference) { return submit_document(make_edifact_order(reference)); }

  TaskId submit_document(std::string content) {
    schema::SubmissionT submission = test::make_submission(test::Spec{.partner = "acme"});
    submission.content = std::move(content);
    return send_and_wait(test::make_submit(std::move(submission))).ids.at(0);
  }

  void receive_document(std::string_view bytes) { send(make_receive({.partner = "acme"}, bytes)); }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(acknowledgements)

BOOST_AUTO_TEST_CASE(early_verdict_and_deadline_each_take_effect_once) {
  for (int steps = 0, has_more_steps = true; has_more_steps; ++steps) {
    AcknowledgementScenario scenario;
    const TaskId rejected = scenario.submit_order(7), overdue = scenario.submit_order(8);
    scenario.receive_document(rejecting_contrl);
    scenario.world.run_for(0);
    const TaskId inbound = scenario.cluster.history().tasks.rbegin()->first;
    scenario.send(test::make_entity_change(ChangeType::release, EntityType::partner, "acme"));
    has_more_steps = scenario.run_steps(steps);
    scenario.restart();
    scenario.change_partner(ChangeType::release);
    scenario.world.run_for(acknowledgement_timeout_ms / 2);
    scenario.restart();
    scenario.world.run_for(acknowledgement_timeout_ms);

    BOOST_TEST(scenario.get_history(rejected).ends_with(" Succeeded EnvelopeRead Acknowledged"));
    BOOST_TEST(scenario.get_history(overdue).ends_with(" Succeeded EnvelopeRead AcknowledgementOverdue"));
    BOOST_TEST((scenario.get_task(rejected).state.acknowledgement == AcknowledgementStatus::REJECTED));
    BOOST_TEST((scenario.get_task(inbound).state.acknowledgement == AcknowledgementStatus::MATCHED));
  }
}

BOOST_AUTO_TEST_CASE(match_in_slices_has_the_same_result_after_a_crash) {
  // The first two slices share a commit. The 600 unmatched verdicts put the last one into the third.
  std::string document = make_x12_997(2, 7, false);
  for (int number = 100; number < 700; ++number) document += make_x12_997(number, number, true);
  document += make_x12_997(3, 8, true);
  bool was_interrupted = false;
  for (int steps = 0, has_more_steps = true; has_more_steps; ++steps) {
    AcknowledgementScenario scenario;
    History& history = scenario.cluster.history();
    scenario.change_partner(ChangeType::release);
    const TaskId first = scenario.submit_document(make_x12_order(7));
    const TaskId second = scenario.submit_document(make_x12_order(8));
    scenario.receive_document(make_x12_997(1, 7, true));
    scenario.world.run_for(100);
    scenario.receive_document(document);
    has_more_steps = scenario.run_steps(steps);
    scenario.cluster.crash(0);
    const auto get_status = [&](TaskId id) { return scenario.get_task(id).state.acknowledgement; };
    was_interrupted |= get_status(first) == AcknowledgementStatus::REJECTED &&
                       get_status(second) == AcknowledgementStatus::AWAITING;
    scenario.restart();
    if (history.tasks.size() < 4) continue;

    BOOST_TEST(scenario.get_history(first).ends_with(" EnvelopeRead Acknowledged Acknowledged"));
    BOOST_TEST(scenario.get_history(second).ends_with(" EnvelopeRead Acknowledged"));
    BOOST_TEST(read_tracking(history, history.tasks.rbegin()->second.state)->received.front()->is_repeat);
  }
  BOOST_TEST(was_interrupted);
}

BOOST_AUTO_TEST_CASE(each_interchange_gets_one_answer_with_its_own_control_number) {
  // The answers fill more than one commit.
  constexpr std::size_t interchange_count = 400;
  std::string document;
  for (std::size_t index = 0; index < interchange_count; ++index)
    document += make_edifact_order(index, std::string(400, 'A'));
  bool was_interrupted = false;
  for (int steps = 0, has_more_steps = true; has_more_steps; ++steps) {
    AcknowledgementScenario scenario;
    History& history = scenario.cluster.history();
    scenario.receive_document(document);
    has_more_steps = scenario.run_steps(steps);
    scenario.cluster.crash(0);
    was_interrupted |= history.tasks.size() > 1 && history.tasks.size() <= interchange_count;
    scenario.restart();
    if (history.tasks.empty()) continue;

    std::set<std::string> trailers;
    for (const TaskId id : read_tracking(history, history.tasks.begin()->second.state)->generated) {
      const std::string answer =
          read_payload(history, get_task_shard(id), scenario.get_task(id).creation().content_at());
      trailers.insert(answer.substr(answer.find("UNZ")));
    }
    BOOST_TEST((trailers.size() == interchange_count && history.tasks.size() == interchange_count + 1));
  }
  BOOST_TEST(was_interrupted);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill::simulation
