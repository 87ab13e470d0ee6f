#include "actors/shard/state/shard_context.hpp"
#include "events/support/database.hpp"
#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(view_rebuild)

BOOST_AUTO_TEST_CASE(rebuild_longer_than_a_lease_aborts_no_attempt) {
  Server server(
      {.config =
           "[services.local]\ncommand = [\"sh\", \"-c\", \"until [ -e finish ]; do sleep 0.2; done\"]"});
  const std::string local_id = server.submit(R"({"service":"local"})");
  const std::string remote_id = server.submit(R"({"service":"remote"})");
  server.wait_for_status(local_id, "RUNNING");
  const Json attempt = server.claim("remote", {{"lease_ms", local_lease_ms / 2}});
  server.wait_for_status(remote_id, "RUNNING");

  // The rebuild cannot finish while a directory occupies the path of its temporary file.
  const auto temporary_path = server.get_default_views_path().replace_extension("new");
  create_directories(temporary_path / "entry");
  Database(server.get_default_views_path(), Database::Mode::read_write).execute("DROP TABLE label_runs");
  const std::string keyed_task = R"({"service":"other","idempotency_key":"k"})";
  BOOST_TEST(server.post("/v1/tasks", keyed_task).status == 503);
  for (Millis elapsed_ms = 0; elapsed_ms <= local_lease_ms; elapsed_ms += 1'000) {
    BOOST_TEST(server.get("/healthz").status == 200);
    sleep_ms(1'000);
  }

  remove_all(temporary_path);
  BOOST_REQUIRE(wait_until([&] { return server.post("/v1/tasks", keyed_task).status / 100 == 2; }));
  server.report(attempt, "success");
  server.directory.write("finish", "");
  for (const std::string& id : {local_id, remote_id}) {
    server.wait_for_status(id, "DONE");
    BOOST_TEST(!server.get_history(id).contains("Aborted"));
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
