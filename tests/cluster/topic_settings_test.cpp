// The first start on a broker that restricts topic settings, while two of three brokers are down.
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "events/journal/kafka/admin.hpp"
#include "tests/cluster/programs.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(topic_settings)

BOOST_AUTO_TEST_CASE(topic_settings_follow_broker_policy_and_ignore_live_broker_count) {
  const TempDirectory plugins;
  std::string classpath = run_checked({"tools/kafka", "classpath"});
  absl::StripAsciiWhitespace(&classpath);
  run_checked(
      {"javac", "-cp", classpath, "-d", plugins.path(), "tests/cluster/NoSegmentSettingsPolicy.java"});
  const ReservedPort client_port, controller_port;
  const std::string address = fmt::format("127.0.0.1:{}", client_port.number());
  DedicatedBroker broker(
      fmt::format("listeners=PLAINTEXT://{0},CONTROLLER://127.0.0.1:{1}\n"
                  "controller.quorum.voters=1@127.0.0.1:{1}\ndefault.replication.factor=3\n"
                  "create.topic.policy.class.name=NoSegmentSettingsPolicy",
                  address, controller_port.number()),
      {"env", "WAYBILL_KAFKA_PLUGINS=" + plugins.path().string()});
  broker.wait_until_ready();
  kafka::Admin admin({.brokers = address});

  Server server({.kafka = true, .topic_prefix = "waybill", .start = false, .brokers = address});
  for (const char* config : {"", "replication_factor = 2"}) {
    server.options.config = config;
    const ProcessResult result = server.launch().wait();
    BOOST_TEST(result.exit_code != 0);
    BOOST_TEST(contains(result.err, "replication factor"));
    BOOST_TEST(!admin.find_topic("waybill.journal").has_value());
  }

  server.options.config = "replication_factor = 1";
  server.start();
  BOOST_TEST(server.get_status(server.submit(R"({"service":"a"})")) == "NEW");
  BOOST_TEST(contains(server.read_log(), "is not allowed"));
  auto configuration = admin.get_topic_configuration("waybill.journal");
  BOOST_TEST(configuration["retention.ms"] == "-1");
  BOOST_TEST(configuration["min.insync.replicas"] == "1");
  BOOST_TEST(configuration["flush.messages"] == "1");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
