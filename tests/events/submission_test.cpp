// Given the existing tasks, when a task is submitted, then it is accepted, repeated or rejected.
#include <boost/test/unit_test.hpp>

#include "events/support/limits.hpp"
#include "events/task/validation.hpp"
#include "tests/events/entity_scenario.hpp"
#include "tests/events/task_graph_scenario.hpp"

namespace waybill::test {
namespace {

schema::SubmissionT make_submission(const Spec& spec, std::string input = {}) {
  schema::SubmissionT submission;
  submission.spec = std::make_unique<schema::TaskSpecT>(spec);
  submission.input = std::move(input);
  return submission;
}

/// An empty `content` refers to a known document.
schema::SubmissionT make_delivery(std::string document_id, std::string content) {
  schema::SubmissionT submission = make_submission({.partner = "acme"});
  submission.spec->document = std::make_unique<schema::DocumentT>();
  submission.spec->document->id = std::move(document_id);
  submission.has_content = !content.empty();
  submission.content = std::move(content);
  return submission;
}

struct SubmissionScenario : TaskGraphScenario {
  /// Returns "created", "repeat", or the error code.
  std::string when(schema::SubmissionT submission) {
    schema::PartnerT partner;
    partner.url = "http://partner.invalid";
    SubmissionValidator validator(*this, *this, "default",
                                  [&](std::string_view name) { return name == "acme" ? &partner : nullptr; });
    bool is_new = false;
    const std::string code = catch_error_code([&] { is_new = validator.validate(submission); });
    if (is_new) create_from(*submission.spec, frames().add_payload(submission.content));
    return code != "none" ? code : is_new ? "created" : "repeat";
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(submission_rules, SubmissionScenario)

BOOST_AUTO_TEST_CASE(an_idempotency_key_identifies_one_request_within_its_scope) {
  BOOST_TEST(when(make_submission({.idempotency_key = "k"}, "1")) == "created");
  BOOST_TEST(when(make_submission({.idempotency_key = "k"}, "1")) == "repeat");
  BOOST_TEST(when(make_submission({.idempotency_key = "k"}, "2")) == "idempotency_conflict");
  BOOST_TEST(when(make_submission({.idempotency_key = "k", .mediation_key = "m"}, "2")) == "created");
}

BOOST_AUTO_TEST_CASE(a_document_id_identifies_one_content) {
  BOOST_TEST(when(make_delivery("D1", "")) == "unknown_document");
  BOOST_TEST(when(make_delivery("D1", "hello")) == "created");
  BOOST_TEST(when(make_delivery("D1", "other")) == "document_conflict");
  BOOST_TEST(when(make_delivery("D1", "")) == "created");
}

BOOST_AUTO_TEST_CASE(references_must_exist_and_a_parent_must_be_unfinished) {
  BOOST_TEST(when(make_submission({.partner = "other"})) == "unknown_partner");
  BOOST_TEST(when(make_submission({.after = {format_id(allocate_id())}})) == "unknown_task");
  const TaskId finished = create({});
  succeed(finished);
  BOOST_TEST(when(make_submission({.after = {format_id(finished)}})) == "created");
  BOOST_TEST(when(make_submission({.parent = format_id(finished)})) == "parent_final");
}

BOOST_AUTO_TEST_CASE(the_number_of_ancestors_is_limited) {
  TaskId parent = create({});
  for (std::size_t depth = 1; depth < limits::ancestors_max; ++depth)
    parent = create({.parent = format_id(parent)});
  BOOST_TEST(when(make_submission({.parent = format_id(parent)})) == "created");
  BOOST_TEST(when(make_submission({.parent = format_id(create({.parent = format_id(parent)}))})) ==
             "bad_input");
}

BOOST_AUTO_TEST_CASE(a_tasks_own_fields_take_precedence_over_defaults) {
  const Retry configured{.limit = 9};
  const TaskDefaults defaults{.retry = &configured, .timeout_ms = 1000, .threshold = 10};
  schema::TaskSpecT job = Spec{.retry = Retry{.limit = 1}, .timeout_ms = 5};
  schema::TaskSpecT delivery = Spec{.partner = "acme"};
  fill_defaults(job, defaults);
  fill_defaults(delivery, defaults);
  BOOST_TEST((job.retry->limit == 1 && job.timeout_ms == 5 && job.on_abort == schema::OnAbort::stay));
  BOOST_TEST((delivery.retry->limit == 9 && delivery.timeout_ms == 1000 &&
              delivery.on_abort == schema::OnAbort::retry));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
