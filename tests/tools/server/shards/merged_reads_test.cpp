// Tests that domains are spread over the shards, and that reads of several shards give one answer.
#include "tests/tools/server/shards/shards_fixture.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(merged_reads)

struct EightDomains : ShardsFixture {
  EightDomains() {
    for (const std::string& domain : domains) put("/v1/domains/" + domain).ok();
  }

  /// "a-b" follows "a", although "a-b/x" precedes "a/x".
  const Strings domains{"a", "a-b", "b", "c", "d", "e", "f", "g"};
};

BOOST_FIXTURE_TEST_CASE(new_domains_get_distinct_shards_and_keep_them, EightDomains) {
  const auto read_shards = [&] {
    std::vector<std::int64_t> shards;
    for (const std::string& domain : domains) {
      shards.push_back(get_integer(put("/v1/domains/" + domain).ok(), "/shard"));
      BOOST_TEST(get_id_shard(submit_all(boost::json::array(1, Json{{"service", "s"}}), domain).at(0)) ==
                 shards.back());
    }
    return shards;
  };
  const auto shards = read_shards();
  BOOST_TEST(std::set(shards.begin(), shards.end()).size() == domains.size());
  kill();
  remove_views();
  start();
  BOOST_TEST(read_shards() == shards);
}

BOOST_FIXTURE_TEST_CASE(lists_are_paged_in_one_order, EightDomains) {
  Strings expected_ids, expected_queues;
  for (const std::string& domain : domains) {
    for (const std::string name : {"x", "y"}) {
      put("/v1/queues/" + name + "?domain=" + domain).ok();
      expected_queues.push_back(domain + " " + name);
    }
    expected_ids.append_range(submit_all(boost::json::array(3, {{"service", "s"}}), domain));
  }
  std::ranges::sort(expected_ids, std::greater{});
  for (const std::string limit : {"1", "5", "1000"}) {
    Strings ids, queues, changes;
    for (const Json& task : list_all("/v1/tasks?limit=" + limit, "tasks"))
      ids.push_back(get_string(task, "/id"));
    BOOST_TEST(ids == expected_ids);
    for (const Json& queue : list_all("/v1/queues?limit=" + limit, "queues"))
      queues.push_back(get_string(queue, "/domain") + " " + get_string(queue, "/name"));
    BOOST_TEST(queues == expected_queues);
    const std::vector<Json> trail = list_all("/v1/audit?subject=queue&limit=" + limit, "changes");
    BOOST_TEST(std::ranges::is_sorted(trail, std::greater{},
                                      [](const Json& change) { return get_timestamp(change, "/at"); }));
    for (const Json& change : trail)
      changes.push_back(get_string(change, "/domain") + " " + get_string(change, "/name"));
    std::ranges::sort(changes);
    BOOST_TEST(changes == expected_queues);
  }
}

BOOST_FIXTURE_TEST_CASE(counts_and_charts_are_summed_before_they_are_ranked, EightDomains) {
  // `common` is the least active service of each shard, and the most active of all.
  for (const std::string& domain : domains) {
    boost::json::array tasks(1, Json{{"service", "common"}});
    for (int index = 0; index < 50; ++index)
      tasks.push_back(Json{{"service", domain + std::to_string(index / 2)}});
    submit_all(tasks, domain);
  }
  const Json stats = get("/v1/stats?group_by=service&bucket_ms=3600000").ok();
  BOOST_TEST(get_integer(stats, "/status/NEW") == 8 * 51);
  BOOST_TEST(stats.at("groups").as_array().size() == 8U * 26);
  BOOST_TEST(get_string(stats, "/series/0/key") == "common");
  BOOST_TEST(get_integer(stats, "/series/0/points/59/backlog") == 8);
  BOOST_TEST(contains(get("/metrics").text, R"(domain="g")"));
}

BOOST_AUTO_TEST_CASE(command_runs_in_a_domain_that_is_created_after_the_start) {
  const Server server(
      {.config =
           R"(services.echo = {command = ["cat"], domains = ["a", "b", "c", "d", "e", "f", "g", "h"]})"});
  for (const std::string domain : {"a", "b", "c", "d", "e", "f", "g", "h"}) {
    server.put("/v1/domains/" + domain).ok();
    const std::string id =
        get_string(server.post("/v1/tasks?domain=" + domain, R"({"service":"echo"})").ok(), "/id");
    // A runner that still watched the name's hashed shard would notice only after a minute.
    BOOST_TEST(wait_until([&] { return server.get_status(id) == "DONE"; }, 30'000));
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
