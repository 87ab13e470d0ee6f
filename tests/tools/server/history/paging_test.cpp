// The pages of a task's events and attempts.
#include "tests/support/end_to_end.hpp"

namespace waybill::test {
namespace {

struct PagingFixture : Server {
  /// Sends one report for each of `members`, which are JSON object members.
  void send_reports(const Json& attempt, const Strings& members) const {
    std::string reports;
    for (const std::string& text : members) {
      reports += std::string(reports.empty() ? "" : ",") + R"({"task":")" + get_string(attempt, "/task") +
                 R"(","token":")" + get_string(attempt, "/token") + "\"," + text + "}";
    }
    post("/v1/reports", R"({"reports":[)" + reports + "]}").ok();
  }

  /// Returns the `field` of each item, by page.
  std::vector<std::vector<std::int64_t>> read_pages(const std::string& id, const std::string& member,
                                                    const std::string& field,
                                                    const std::string& query = "") const {
    std::vector<std::vector<std::int64_t>> pages;
    for (std::string cursor;;) {
      const Json page = get("/v1/tasks/" + id + "/" + member + "?cursor=" + cursor + query).ok();
      pages.emplace_back();
      for (const Json& item : page.at(member).as_array())
        pages.back().push_back(get_integer(item, "/" + field));
      if (page.at("next").is_null()) return pages;
      cursor = get_string(page, "/next");
    }
  }
};

using Pages = std::vector<std::vector<std::int64_t>>;

}  // namespace

BOOST_FIXTURE_TEST_SUITE(paging, PagingFixture)

BOOST_AUTO_TEST_CASE(a_long_history_has_pages_and_grows_between_them) {
  const std::string id = submit(R"({"service":"import"})");
  const Json attempt = claim("import", {{"lease_ms", 600'000}});
  Strings reports;
  for (int done = 1; done <= 1998; ++done)
    reports.push_back(R"("status":"progress","progress":{"done":)" + std::to_string(done) + "}");
  send_reports(attempt, reports);
  BOOST_TEST(read_pages(id, "events", "seq").size() == 2);

  send_reports(attempt, {R"("status":"success","output":[1])"});
  const Pages pages = read_pages(id, "events", "seq");
  BOOST_TEST(pages.size() == 3);
  std::int64_t last_seq = 0;
  for (const auto& page : pages) {
    for (const std::int64_t seq : page) BOOST_REQUIRE(seq == ++last_seq);
  }
  BOOST_TEST(last_seq == 2001);
  BOOST_TEST(parse_json(run_cli({"history", id, "--json"}).out).at("events").as_array().size() == 2001);

  const Json record = get("/v1/tasks/" + id + "/attempts").ok().at("attempts").at(0);
  BOOST_TEST(get_string(record, "/outcome") == "Succeeded");
  BOOST_TEST(get_integer(record, "/output/0") == 1);
  BOOST_TEST(!record.as_object().contains("url"));
}

BOOST_AUTO_TEST_CASE(a_page_of_attempts_is_bounded_by_limit_and_by_size) {
  const std::string id = submit(R"({"service":"import","retry":{"wait_ms":0}})");
  BOOST_TEST((read_pages(id, "attempts", "number") == Pages{{}}));
  for (const std::size_t output_size : {1, 3 << 20, 2 << 20, 1})
    send_reports(claim("import", {{"wait_ms", 30'000}}),
                 {R"("status":"fail","output":")" + std::string(output_size, 'x') + '"'});
  claim("import", {{"wait_ms", 30'000}});
  BOOST_TEST((read_pages(id, "attempts", "number", "&limit=2") == Pages{{1, 2}, {3, 4}, {5}}));
  BOOST_TEST((read_pages(id, "attempts", "number") == Pages{{1, 2, 3}, {4, 5}}));
}

BOOST_AUTO_TEST_CASE(invalid_paging_parameters_are_rejected) {
  const std::string path = "/v1/tasks/" + submit(R"({"service":"import"})");
  for (const std::string member : {"events", "attempts"}) {
    for (const std::string query : {"cursor=x", "cursor=-1", "limit=0", "limit=1001"})
      BOOST_TEST(get(path + "/" + member + "?" + query).status == 400);
    BOOST_TEST(get(path + "/" + member + "?cursor=9").ok().at(member).as_array().empty());
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill::test
