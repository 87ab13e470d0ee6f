#include "tests/projections/view_scenario.hpp"
#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(ambiguous_cron)

BOOST_FIXTURE_TEST_CASE(new_expression_is_rejected_with_both_alternatives, Server) {
  const auto send_everywhere = [&](const std::string& cron) {
    return std::vector{
        put("/v1/schedules/s", Json{{"type", "complex"}, {"cron", cron}, {"task", Json{{"service", "a"}}}}),
        put("/v1/queues/q", Json{{"cron", cron}}),
        put("/v1/partners/p", Json{{"url", url}, {"window", Json{{"cron", cron}}}}),
        post("/v1/schedules/preview", Json{{"cron", cron}})};
  };
  const std::array<std::string, 3> cases[] = {{"0 9 */1 * MON", "0 9 * * MON", "0 9 1-31/1 * MON"},
                                              {"0 16 */2 * SAT", "0 16 */2 * +SAT", "0 16 1-31/2 * SAT"},
                                              {"0 0 9 13 * */2", "0 0 9 13 * +*/2", "0 0 9 13 * 0-7/2"}};
  for (const auto& [ambiguous, both_fields, either_field] : cases) {
    for (const HttpReply& reply : send_everywhere(ambiguous)) {
      BOOST_REQUIRE(reply.status == 400);
      BOOST_TEST(
          contains(get_string(reply.json(), "/detail"), '"' + both_fields + "\" for days that match both"));
      BOOST_TEST(contains(get_string(reply.json(), "/detail"),
                          '"' + either_field + "\" for days that match either"));
    }
    for (const std::string& alternative : {both_fields, either_field}) {
      for (const HttpReply& reply : send_everywhere(alternative))
        BOOST_TEST(reply.status / 100 == 2, reply.text);
    }
  }
}

BOOST_AUTO_TEST_CASE(stored_expression_loads_and_may_be_put_unchanged) {
  const std::string cron = "0 16 */2 * SAT";
  ViewScenario scenario;
  Entity domain = make_entity(EntityType::domain, "", "team");
  domain.domain_settings = std::make_unique<schema::DomainSettingsT>();
  domain.domain_settings->shard = ViewScenario::shard;
  scenario.change(ChangeType::put, domain);
  Entity queue = make_entity(EntityType::queue, "team", "q");
  queue.queue = std::make_unique<schema::QueueT>(schema::QueueT{.cron = cron});
  scenario.change(ChangeType::put, queue);
  scenario.commit();
  scenario.close();
  Server server({.kafka = false, .start = false});
  copy(scenario.directory.path(), server.data_directory());
  server.start();

  BOOST_TEST(get_string(server.get("/v1/queues/q?domain=team").ok(), "/cron") == cron);
  BOOST_TEST(server.put("/v1/queues/q?domain=team", Json{{"cron", cron}, {"zone", "Asia/Tokyo"}}).status ==
             200);
  BOOST_TEST(server.put("/v1/queues/q?domain=team", Json{{"cron", "0 17 */2 * SAT"}}).status == 400);
  BOOST_TEST(server.put("/v1/queues/other?domain=team", Json{{"cron", cron}}).status == 400);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
