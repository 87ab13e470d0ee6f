// A server whose stored bytes a test can search.
#pragma once

#include "tests/support/end_to_end.hpp"

namespace waybill::test {

struct StoredDataFixture : Server {
  explicit StoredDataFixture(ServerOptions initial_options = {}) : Server(std::move(initial_options)) {}

  std::string finish_job(const std::string& payload, const boost::json::object& attributes = {}) const {
    std::string id = submit(Json{{"service", "job"}, {"input", payload}, {"attributes", attributes}});
    report(claim("job"), "success", {{"output", payload}});
    return id;
  }

  /// Returns the number of removed tasks.
  std::int64_t clean_up(Millis older_than_ms = 0) const {
    const Json result = post("/v1/cleanup", Json{{"older_than_ms", older_than_ms}}).ok();
    BOOST_TEST(get_value(result, "/trimmed") == true);
    return get_integer(result, "/changed");
  }

  Json erase(const boost::json::object& filter) const {
    return post("/v1/tasks/erase", Json{{"filter", filter}}).ok();
  }

  std::string read_data_directory() const {
    std::string bytes;
    for (const auto& file : std::filesystem::directory_iterator(data_directory())) bytes += read_file(file);
    return bytes;
  }

  /// Concatenates the files of the data directory and, on Kafka, the records of the journal topic.
  std::string read_stored_bytes() const {
    if (!options.kafka) return read_data_directory();
    // A rewrite may delete the records that kcat is about to read.
    const ProcessResult kcat =
        run_process({{"kcat", "-Ceq", "-b", options.brokers, "-t", options.topic_prefix + ".journal", "-X",
                      "fetch.wait.max.ms=10", "-X", "auto.offset.reset=earliest"}});
    BOOST_TEST(kcat.exit_code == 0, kcat.err);
    return read_data_directory() + kcat.out;
  }

  bool is_stored(std::string_view text) const { return read_stored_bytes().contains(text); }
  bool wait_until_erased(std::string_view text) const {
    return wait_until([&] { return !is_stored(text); });
  }

  ProcessResult run_journal_command(Strings arguments) const {
    arguments.append_range(get_journal_arguments());
    return run_cli(arguments);
  }

  /// Returns the options that make a later `verify` check the heads.
  Strings verify(Strings arguments = {}) const {
    // A read flushes the views.
    get("/v1/tasks").ok();
    arguments.insert(arguments.begin(), {"verify", "--json"});
    const ProcessResult result = run_journal_command(arguments);
    BOOST_REQUIRE_MESSAGE(result.exit_code == 0, result.err);
    const Json verified = parse_json(result.out);
    BOOST_TEST(get_value(verified, "/views_compared") == true);
    Strings heads;
    for (const Json& head : verified.at("heads").as_array())
      heads.push_back("--head=" + std::string(head.as_string()));
    return heads;
  }

  /// Starts the server again without its views, and on Kafka without its mirror too.
  void rebuild() {
    kill();
    remove_views();
    if (options.kafka) {
      std::filesystem::remove_all(data_directory());
      options.node += "-replacement";
    }
    start();
  }
};

}  // namespace waybill::test
